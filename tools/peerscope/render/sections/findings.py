"""What to do."""

from collections.abc import Iterator

from peerscope.analyse.findings import findings
from peerscope.model import Job
from peerscope.render.blocks import Block, Note, Section, Sentences


def _blocks(job: Job) -> Iterator[Block]:
    found = findings(job)
    if found:
        yield Sentences(found, "finding")
    elif job.missing:
        yield Note("None, but what was asked for is partly missing: see the caveats.")
    else:
        yield Note("Nothing stands out.")


SECTION = Section("Findings", _blocks, lambda job: {"findings": findings(job)})
