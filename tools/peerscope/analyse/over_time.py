"""Traffic over time, from the totals that each node stored at a few samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from peerscope.model import SENT_KINDS, Amount, Job, Kind, Pairs
from peerscope.model.progress import Sample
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
    latest = max(samples[-1].seconds for samples in job.history)
    lasting = [samples for samples in job.history if samples[-1].seconds >= latest / 2]
    coarsest = min(lasting or job.history, key=len)
    inner = sorted({sample.seconds for sample in coarsest if 0 < sample.seconds < end})
    # A sliver at the end would show a rate that means nothing.
    if inner and end - inner[-1] < inner[0] / 4:
        inner.pop()
    return [0.0, *inner, end]


def with_matrices(job: Job) -> Job:
    """Without the samples of which a large history has kept only the sums."""
    whole = ([sample for sample in samples if sample.length] for samples in job.history)
    return replace(job, history=[samples for samples in whole if samples])


def samples_near(job: Job, seconds: float) -> list[Sample]:
    """Of each node, the nearest sample; none of a node for which the start is nearer."""
    nearest = (min(samples, key=lambda m: abs(m.seconds - seconds)) for samples in job.history)
    return [sample for sample in nearest if abs(sample.seconds - seconds) < seconds]


def intervals(job: Job) -> Sequence[Interval]:
    """They add up to the job's totals. None if it has no history."""
    times = times_of(job)
    if len(times) <= 2:
        return []
    totals = {kind: job.total(kind) for kind in SENT_KINDS}
    before = dict.fromkeys(SENT_KINDS, Amount())
    found = []
    for start, stop in pairwise(times):
        after = totals
        if stop != times[-1]:
            near = samples_near(job, stop)
            sums = {kind: sum((m.sent[kind] for m in near), Amount()) for kind in SENT_KINDS}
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
    cells = replace(cells, bytes=cells.bytes.clip(0), messages=cells.messages.clip(0))
    return cells.take((cells.bytes > 0) | (cells.messages > 0))


def caveats(job: Job) -> list[str]:
    """Why some traffic may stand in the wrong interval."""
    times = times_of(job)
    if len(times) <= 2:
        return []
    lagging = sum(samples[-1].seconds < times[-2] - 1.5 * times[1] for samples in job.history)
    lagging += max(len(job.nodes) - len(job.history), 0)
    if not lagging:
        return []
    return [
        f"The history of {counted(lagging, 'node')} is missing or stops early: "
        "what it lacks is counted at the end of the job."
    ]
