"""The share of time in MPI, and the memory, as the run went on."""

from collections.abc import Iterator

from peerscope.analyse.course import steps_of
from peerscope.model import Job
from peerscope.render.blocks import Block, Note, Section
from peerscope.render.charts import Series, chart
from peerscope.render.shown_times import with_processor_wait
from peerscope.render.uses import LOOKS
from peerscope.wording import percent, size


def _mpi_blocks(job: Job) -> Iterator[Block]:
    if job.timing and (steps := steps_of(job.timing)):
        shares = steps.mpi_share.tolist()
        series = Series("in MPI, the mean over ranks", LOOKS["mpi"].colour, shares)
        yield chart([0, *steps.ends.tolist()], [series], 1, lambda share: percent(share, 1))
        low, high = percent(min(shares), 1), percent(max(shares), 1)
        course = f"stays at {low}" if low == high else f"lies between {low} and {high}"
        waits = (
            ", with the waiting for a processor within MPI calls"
            if with_processor_wait(job)
            else ""
        )
        yield Note(f"It {course}{waits}.")


def _memory_blocks(job: Job) -> Iterator[Block]:
    steps = steps_of(job.timing) if job.timing else None
    if steps and steps.most_resident is not None and steps.most_resident.any():
        sizes = steps.most_resident.tolist()
        series = Series("memory of the largest rank", "#8b6bb1", sizes)
        yield chart([0, *steps.ends.tolist()], [series], max(sizes), size)
        yield Note(f"The largest rank has {size(sizes[0])} early on, and up to {size(max(sizes))}.")


IN_MPI = Section("Share in MPI over time", _mpi_blocks)
MEMORY = Section("Memory over time", _memory_blocks)
