"""What another run could add to the page."""

from collections.abc import Iterator

from peerscope.model import Job
from peerscope.render.blocks import Block, Section, Sentences


def _blocks(job: Job) -> Iterator[Block]:
    # If times were asked for and are missing, the caveats have the cure.
    if job.missing or not job.launch.completed:
        return
    offers = {
        "Functions need pml_monitoring_stacks, a collector that is a process of its own, and a "
        "peerscope built with libdw. `peerscope doctor` checks the installation.": job.stacks,
        "`peerscope run --profile` times each MPI routine.": job.profile,
        "`peerscope run --critical-path` shows who waits for whom, and where.": job.critical_path,
        "`peerscope run --trace` draws a timeline of the calls.": job.trace,
    }
    if lacking := [offer for offer, measured in offers.items() if measured is None]:
        yield Sentences(lacking)


SECTION = Section("Not measured in this run", _blocks, in_text=False)
