"""What the ranks of an unfinished job were last seen doing."""

from collections.abc import Iterator

from peerscope.model import Job
from peerscope.render.blocks import Block, Note, Section
from peerscope.render.calls import call_table
from peerscope.wording import rank_list


def _blocks(job: Job) -> Iterator[Block]:
    if (table := call_table(job.unfinished, text_rows=10)).rows:
        yield table
        if unseen := sorted(rank for rank, seen in job.unfinished.items() if not seen.calls):
            yield Note(f"No call was recorded for {rank_list(unseen)}.")


SECTION = Section("Last calls", _blocks)
