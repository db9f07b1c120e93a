"""Time in which MPI itself computes."""

from collections.abc import Iterator

from peerscope.analyse.activities import MpiWork
from peerscope.analyse.diagnosis.entry import Diagnosis, listed
from peerscope.analyse.diagnosis.places import in_place, located, place_of, stretch_of_rows
from peerscope.analyse.loss_tree import LossTree
from peerscope.model import Job
from peerscope.wording import duration

# What it does, the cure, and whether some of the work remains after that.
_KINDS: dict[MpiWork, tuple[str, str, bool]] = {
    "matching": (
        "searching long queues of messages or receives for a match",
        "Receive every message soon and in the order of sending, or give those that wait long a "
        "communicator of their own.",
        False,
    ),
    "packing": (
        "packing and unpacking datatypes that are not contiguous",
        "Lay the data out so that a message is one block, or copy it into a buffer with a plain "
        "loop.",
        True,
    ),
    "constructors": (
        "making and freeing communicators or windows",
        "Make them once, outside the loop, and use them again.",
        False,
    ),
    "local": (
        "in local routines, such as those that make datatypes or pack them",
        "Make each datatype and group once, and pack with a plain loop.",
        True,
    ),
}


def mpi_overhead(job: Job, tree: LossTree) -> Iterator[Diagnosis]:
    work = tree.activities.mpi_work
    if tree.losses["mpi_work"] <= 0:
        return
    kind = max(work, key=lambda one: float(work[one].max()))
    (what, advice, remains), seconds = _KINDS[kind], work[kind]
    ranks = listed(tree.breakdown.ranks[seconds >= seconds.max() / 2])
    rows = tree.activities.mpi_work_rows.get(kind)
    place = place_of(job, rows, ranks)
    evidence = (
        f"On rank {tree.breakdown.ranks[seconds.argmax()]} MPI spends {duration(seconds.max())} "
        f"{what}{in_place(job, place, ', {} of it called from')}."
    )
    found = Diagnosis(
        "mpi-overhead",
        "MPI overhead",
        ranks,
        evidence,
        advice,
        is_upper_bound=remains,
        charges={"mpi_work": tree.losses["mpi_work"]},
    )
    yield located(found, place, stretch_of_rows(job, rows))
