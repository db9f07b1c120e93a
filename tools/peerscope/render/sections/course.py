"""The uses of the time, and the memory, as the run went on."""

from collections.abc import Iterator

from peerscope.analyse.course import steps_of
from peerscope.model import Job
from peerscope.model.accounting import breakdown_of
from peerscope.render.blocks import Block, Note, Section
from peerscope.render.charts import Series, chart
from peerscope.render.uses import LEAST_SHARE, LOOKS
from peerscope.wording import percent, size

_NOTABLE_SHARE = 0.1


def _mpi_blocks(job: Job) -> Iterator[Block]:
    if (steps := steps_of(job)) and (breakdown := breakdown_of(job)):
        shares = steps.mpi_share.tolist()
        series = Series("in MPI, the mean over ranks", LOOKS["mpi"].colour, shares)
        yield chart([0, *steps.ends.tolist()], [series], 1, lambda share: percent(share, 1))
        low, high = percent(min(shares), 1), percent(max(shares), 1)
        course = f"stays at {low}" if low == high else f"lies between {low} and {high}"
        waited = breakdown.processor_wait_in_mpi.mean() >= LEAST_SHARE * breakdown.run_seconds
        waits = ", with the waiting for a processor within MPI calls" * bool(waited)
        yield Note(f"It {course}{waits}.")


def _other_blocks(job: Job) -> Iterator[Block]:
    if (steps := steps_of(job)) is None:
        return
    series = [
        Series(LOOKS[use].name, LOOKS[use].colour, shares.tolist())
        for use, shares in steps.shares.items()
        if use not in ("computing", "mpi", "mpi_io") and shares.max() >= _NOTABLE_SHARE
    ]
    if series:
        yield chart([0, *steps.ends.tolist()], series, 1, lambda share: percent(share, 1))
        peaks = (f"up to {percent(max(one.values), 1)} {one.name}" for one in series)
        yield Note(f"The mean over ranks: {', '.join(peaks)}.")


def _memory_blocks(job: Job) -> Iterator[Block]:
    steps = steps_of(job)
    if steps and steps.most_resident is not None and steps.most_resident.any():
        sizes = steps.most_resident.tolist()
        series = Series("memory of the largest rank", "#8b6bb1", sizes)
        yield chart([0, *steps.ends.tolist()], [series], max(sizes), size)
        yield Note(f"The largest rank has {size(sizes[0])} early on, and up to {size(max(sizes))}.")


IN_MPI = Section("Share in MPI over time", _mpi_blocks)
OTHER_USES = Section("Other uses over time", _other_blocks)
MEMORY = Section("Memory over time", _memory_blocks)
