"""The ranks and the code that waits go back to."""

from collections.abc import Iterator

from peerscope.model import Job
from peerscope.render.blocks import Block, Note, Section, Sentences, known
from peerscope.wording import duration, rank_list


def blocks(job: Job, most: int = 3) -> Iterator[Block]:
    path = job.critical_path
    if path is None or not path.delays:
        return
    yield Sentences(
        [
            f"Rank {delay.rank}, {delay.place}: {duration(delay.seconds)} of waiting on "
            f"{rank_list(delay.waiters)}."
            for delay in path.delays[:most]
        ]
    )
    explained = sum(delay.seconds for delay in path.delays)
    yield Note(
        f"Of {duration(int(path.waits.time.sum()) / 1e9)} of waiting on all ranks, about "
        f"{duration(explained)} goes back to other ranks' code."
    )


def _json(job: Job) -> dict[str, object]:
    if (path := job.critical_path) is None:
        return {}
    return {
        "delays": [
            vars(one) | {"after": known(**vars(one.after)), "before": known(**vars(one.before))}
            for one in path.delays
        ]
    }


SECTION = Section("Where the waiting begins", blocks, _json)
