"""What the ranks of an unfinished job were last seen doing."""

from collections.abc import Iterator

from peerscope.model import Job
from peerscope.render.blocks import Block, Section
from peerscope.render.calls import call_table


def _blocks(job: Job) -> Iterator[Block]:
    if (table := call_table(job.unfinished, text_rows=10)).rows:
        yield table


SECTION = Section("Last calls", _blocks)
