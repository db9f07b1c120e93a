"""The ranks and the code that waits go back to."""

from collections.abc import Iterator

from peerscope.analyse.delays import delays_of
from peerscope.analyse.efficiency import whole_run
from peerscope.model import Job
from peerscope.model.critical_path import Delay
from peerscope.render.blocks import Block, Note, Section, Sentences, known
from peerscope.render.uses import LEAST_SHARE
from peerscope.wording import duration, rank_list


def blocks(job: Job, most: int = 3) -> Iterator[Block]:
    path, delays = job.critical_path, delays_of(job)
    if path is None or not delays or (whole := whole_run(path)) is None:
        return
    least = LEAST_SHARE * whole.elapsed_seconds
    notable = [delay for delay in delays[:most] if delay.seconds >= least]
    yield Sentences([_sentence(delay) for delay in notable])
    explained = sum(delay.seconds for delay in delays)
    yield Note(
        f"Of {duration(int(path.waits.time.sum()) / 1e9)} of waiting on all ranks, about "
        f"{duration(explained)} goes back to other ranks' code."
        + ("" if notable else f" No piece of code causes as much as {LEAST_SHARE:.1%} of the run.")
    )


def _sentence(delay: Delay) -> str:
    in_all = " in all" if len(delay.waiters) > 1 else ""
    return (
        f"Rank {delay.rank} made {rank_list(delay.waiters)} wait for {duration(delay.seconds)}"
        f"{in_all}, by its work {delay.place}."
    )


def _json(job: Job) -> dict[str, object]:
    if job.critical_path is None:
        return {}
    return {
        "delays": [
            vars(one) | {"after": known(**vars(one.after)), "before": known(**vars(one.before))}
            for one in delays_of(job)
        ]
    }


SECTION = Section("Where the waiting begins", blocks, _json)
