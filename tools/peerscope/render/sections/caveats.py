"""What is missing or inexact."""

from collections.abc import Iterator

from peerscope.analyse.findings import unchecked
from peerscope.model import Job
from peerscope.render.blocks import Block, Section, Sentences
from peerscope.render.sections import efficiency
from peerscope.render.sections.clocks import trace_caveats


def _caveats(job: Job) -> list[str]:
    return [*job.caveats, *efficiency.caveats(job), *unchecked(job), *trace_caveats(job)]


def _blocks(job: Job) -> Iterator[Block]:
    if caveats := _caveats(job):
        yield Sentences(caveats, "caveat")


SECTION = Section("Caveats", _blocks, lambda job: {"caveats": _caveats(job)})
