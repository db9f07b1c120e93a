"""Traffic over time, from the totals that each node stored at a few samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, starmap

import numpy as np

from peerscope.model import SENT_KINDS, Amount, Job, Kind, Pairs
from peerscope.model.arrays import Floats, Ints
from peerscope.model.memo import remembered
from peerscope.model.progress import History
from peerscope.wording import counted


@dataclass(frozen=True)
class Interval:
    start: float
    stop: float
    sent: Mapping[Kind, Amount]

    @property
    def bytes_per_second(self) -> float:
        return sum(amount.bytes for amount in self.sent.values()) / (self.stop - self.start)


def times_of(job: Job) -> list[float]:
    """The times at which totals are known: the start, the coarsest node's samples, and the end."""
    end = job.launch.seconds or 0.0
    if not job.history:
        return [0.0, end]
    # A node whose history stops early must not decide for the rest of the job.
    latest = max(one.seconds[-1] for one in job.history)
    lasting = [one for one in job.history if one.seconds[-1] >= latest / 2]
    coarsest = min(lasting or job.history, key=len)
    inner = sorted({seconds for seconds in coarsest.seconds.tolist() if 0 < seconds < end})
    # A sliver at the end would show a rate that means nothing.
    if inner and end - inner[-1] < inner[0] / 4:
        inner.pop()
    return [0.0, *inner, end]


def with_matrices(job: Job) -> Job:
    """Without the samples of which a large history has kept only the sums."""
    whole = (one.take(one.length > 0) for one in job.history)
    return replace(job, history=[one for one in whole if one])


def samples_near(job: Job, seconds: float) -> list[tuple[History, int]]:
    """Of each node, the nearest sample; none of a node for which the start is nearer."""
    nearest = ((one, int(_nearest(one, np.array([seconds]))[0])) for one in job.history)
    return [(one, sample) for one, sample in nearest if sample >= 0]


def _nearest(history: History, moments: Floats) -> Ints:
    """The sample for each, or -1."""
    found: Ints = np.abs(np.append(0, history.seconds) - moments[:, None]).argmin(axis=1) - 1
    return found


def _totals_at(job: Job, moments: Floats) -> list[dict[Kind, Amount]]:
    sums = np.zeros((len(moments), len(SENT_KINDS), 2), np.int64)
    for history in job.history:
        sample = _nearest(history, moments)
        sums += history.sent[sample] * (sample >= 0)[:, None, None]
    return [dict(zip(SENT_KINDS, starmap(Amount, one), strict=True)) for one in sums.tolist()]


@remembered(1)
def intervals(job: Job) -> Sequence[Interval]:
    """They add up to the job's totals. None if it has no history."""
    times = times_of(job)
    if len(times) <= 2:
        return []
    totals = {kind: job.total(kind) for kind in SENT_KINDS}
    before = dict.fromkeys(SENT_KINDS, Amount())
    found = []
    known = [*_totals_at(job, np.array(times[1:-1])), totals]
    for (start, stop), sums in zip(pairwise(times), known, strict=True):
        after = {kind: _between(before[kind], sums[kind], totals[kind]) for kind in SENT_KINDS}
        sent = {
            kind: Amount(now.bytes - before[kind].bytes, now.messages - before[kind].messages)
            for kind, now in after.items()
        }
        found.append(Interval(start, stop, sent))
        before = after
    return found


def _between(low: Amount, amount: Amount, high: Amount) -> Amount:
    """A running job's history may be newer than the totals that were read just before it."""
    return Amount(
        min(max(low.bytes, amount.bytes), high.bytes),
        min(max(low.messages, amount.messages), high.messages),
    )


def growth(before: Pairs, after: Pairs) -> Pairs:
    """What was added to each cell."""
    taken = replace(before, bytes=-before.bytes, messages=-before.messages)
    cells = Pairs.join([after, taken]).merged()
    return replace(cells, bytes=cells.bytes.clip(0), messages=cells.messages.clip(0)).filled()


def caveats(job: Job) -> list[str]:
    """Why some traffic may stand in the wrong interval."""
    times = times_of(job)
    if len(times) <= 2:
        return []
    lagging = sum(int(one.seconds[-1] < times[-2] - 1.5 * times[1]) for one in job.history)
    lagging += max(len(job.nodes) - len(job.history), 0)
    if not lagging:
        return []
    return [
        f"The history of {counted(lagging, 'node')} is missing or stops early: "
        "what it lacks is counted at the end of the job."
    ]
