"""Time in file operations, through MPI-IO or not, with the formatting of output."""

from collections.abc import Iterator

import numpy as np

from peerscope.analyse.code import code_of
from peerscope.analyse.diagnosis.entry import Diagnosis, listed
from peerscope.analyse.diagnosis.places import in_place, located, place_of, stretch_of_use
from peerscope.analyse.diagnosis.spelling import Spelling
from peerscope.analyse.loss_tree import LossTree
from peerscope.analyse.network import uses_tcp
from peerscope.model import Job
from peerscope.model.change import Change
from peerscope.model.stacks import StackState
from peerscope.wording import counted, duration, rank_list, size

_SMALL_CALL_BYTES = 4000


def file_io(job: Job, tree: LossTree) -> Iterator[Diagnosis]:
    if job.timing is None or tree.losses["files"] <= 0:
        return
    usage, doing, code = job.timing.usage, tree.activities, code_of(job)
    seconds, row = doing.files, int(doing.files.argmax())
    ranks, rank = listed(usage.rank[seconds >= seconds[row] / 2]), int(usage.rank[row])
    through_mpi = bool(tree.breakdown.of("mpi_io")[row] >= seconds[row] / 2)
    evidence = (
        f"Rank {rank} spent {duration(seconds[row])} "
        f"{'in MPI-IO' if through_mpi else 'on input and output'}"
    )
    if (formatting := doing.formatting[row]) >= seconds[row] / 4:
        evidence += f", {duration(formatting)} of that in preparing it"
    # Over TCP the kernel's counts are mostly of messages.
    volume, calls = (
        usage.bytes_read[row] + usage.bytes_written[row],
        usage.reads[row] + usage.writes[row],
    )
    if has_counts := calls >= 1 and not any(uses_tcp(job)):
        evidence += f": {size(volume)} in {counted(int(calls), 'call')}"
    if name := job.set_up.files.get(rank):
        evidence += f", mostly on {name.removesuffix(' (deleted)')}"
    place, routines = None, {entry.cause for entry in job.totals.ledger}
    if code:
        in_mpi_io = code.rows_in(lambda routine: routine.startswith("MPI_File_"))
        rows = (doing.output_rows | code.has_state(StackState.ON_FILE) | in_mpi_io) & code.rows_of(
            ranks
        )
        place = place_of(job, rows, places=doing.output_places)
        routines |= {
            code.routine(stack) for stack in np.unique(code.times.stack[in_mpi_io]).tolist()
        }
    evidence += in_place(job, place, ", from")
    if len(ranks) > 1:
        evidence += f"; {rank_list(ranks)} all spent at least half as long"
    is_small = bool(has_counts and volume < _SMALL_CALL_BYTES * calls)
    if doing.syncing[row] + doing.for_syncing[row] >= seconds[row] / 3:
        advice = "Most of it is in fsync: call that only for what must outlast a crash, and seldom."
    elif through_mpi:
        advice = _for_mpi_io(
            job, is_small, any(one.startswith("MPI_File_") and "_all" in one for one in routines)
        )
    elif formatting >= seconds[row] / 2:
        advice = (
            "Write less often, by the program's setting for that, or in a binary form without "
            "compression."
        )
    elif is_small:
        advice = (
            f"The calls move {size(volume / calls)} each: gather them in a buffer, as fwrite does, "
            "and flush less."
        )
    else:
        shares = ", let all ranks share it" * (len(ranks) < job.ranks)
        advice = f"Write or read less or less often{shares}, or use a faster file system."
    found = Diagnosis(
        "file-io",
        "File I/O",
        ranks,
        f"{evidence}.",
        advice,
        changes=_other_mpi_io(job) * through_mpi,
        charges={"files": tree.losses["files"]},
    )
    yield located(found, place, stretch_of_use(job, tree, ranks, "files", "mpi_io"))


def _other_mpi_io(job: Job) -> list[Change]:
    other = "ompio" if (job.set_up.io or "").startswith("romio") else Spelling.of(job).romio
    return [Change(f"MPI-IO by {other}", {"io": other})] if other else []


def _for_mpi_io(job: Job, is_small: bool, is_collective: bool) -> str:
    if is_collective and not _other_mpi_io(job):
        return "Write less, in larger pieces; or use a faster file system."
    if is_collective:
        other = Spelling.of(job).parameters(_other_mpi_io(job)[0].parameters)
        return f"Try Open MPI's other MPI-IO, with {other}; or write less, in larger pieces."
    if is_small:
        return "The calls are small: gather them into one MPI_File_write_all or read_all."
    return "Write or read less or less often, or use a faster file system."
