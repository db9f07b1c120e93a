"""What the ranks of an unfinished job were last seen doing."""

from collections.abc import Iterator

from peerscope.analyse.last_stacks import groups_of
from peerscope.model import Job
from peerscope.render.blocks import Block, Note, Section
from peerscope.render.calls import call_table
from peerscope.render.stacks import group_table, groups_json, merged_stacks
from peerscope.wording import rank_list


def _blocks(job: Job) -> Iterator[Block]:
    if (table := call_table(job.unfinished, text_rows=10)).rows:
        yield table
        if len(unseen := job.unfinished.without_calls()):
            yield Note(f"No call was recorded for {rank_list(unseen)}.")


def _place_blocks(job: Job) -> Iterator[Block]:
    if (table := group_table(groups_of(job), text_rows=4)).rows:
        yield table


SECTION = Section("Last calls", _blocks)
PLACES = Section("Last seen", _place_blocks)
STACKS = Section(
    "Last stacks",
    lambda job: merged_stacks(job, in_full=False),
    lambda job: {"stacks": groups_json(job)} if groups_of(job) else {},
)
