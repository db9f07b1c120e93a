"""What is missing or inexact."""

from collections.abc import Iterator

from peerscope.model import Job
from peerscope.render.blocks import Block, Section, Sentences


def _blocks(job: Job) -> Iterator[Block]:
    if job.caveats:
        yield Sentences(job.caveats, "caveat")


SECTION = Section("Caveats", _blocks, lambda job: {"caveats": list(job.caveats)})
