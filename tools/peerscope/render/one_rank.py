"""The report on one rank: `report --rank N`."""

from dataclasses import replace

from peerscope.errors import PeerscopeError
from peerscope.model import Job
from peerscope.render.blocks import Note, Section
from peerscope.render.sections import PROFILER_SECTIONS, caveats, phase_times
from peerscope.render.sections import job as job_section


def narrowed(job: Job, rank: int) -> tuple[Job, tuple[Section, ...]]:
    """The job with only this rank's times, and the sections that show them."""
    if not 0 <= rank < job.ranks:
        raise PeerscopeError(f"the job has ranks 0 to {job.ranks - 1}; there is no rank {rank}")
    events = [event for event in job.lifecycle if event.rank == rank]
    profile = job.profile.of_rank(rank) if job.profile and rank in job.profile.spans.rank else None
    if not (profile or events):
        cure = " ".join(job.missing) or "Record one with: run --profile"
        raise PeerscopeError(f"rank {rank} has no time profile. {cure}")
    one = replace(job, profile=profile, lifecycle=events, segments=(), timing=None)

    phases = list(phase_times.entries(one).values())
    heading = Section(
        f"Rank {rank}",
        lambda _: iter([Note(f"On {job.node_labels[job.node_of_rank[rank]]}.")]),
        lambda _: {"rank": rank, "phases": phases},
    )
    return one, (job_section.SECTION, heading, caveats.SECTION, *PROFILER_SECTIONS)
