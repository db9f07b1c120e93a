"""The events of single ranks as steps of the whole job."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from peerscope.model.profile import LifecycleEvent


@dataclass(frozen=True)
class Step:
    """One init, checkpoint or other event, on all the ranks that took part."""

    name: str
    number: int  # among the steps of this name, from 1
    ranks: int
    first: LifecycleEvent  # on the lowest rank
    began: int  # there, in nanoseconds since MPI_Init returned
    slowest_rank: int
    seconds: float | None  # on the slowest rank, if the event lasts
    mean_seconds: float | None


def steps(events: Sequence[LifecycleEvent]) -> list[Step]:
    """In the order they began."""
    found = []
    zeros = {event.rank: event.time for event in events if event.name == "init"}
    for name in dict.fromkeys(event.name for event in events):
        groups = _together([event for event in events if event.name == name])
        found += [_step(group, number, zeros) for number, group in enumerate(groups, 1)]
    return sorted(found, key=lambda step: step.first.time)


def _together(events: Sequence[LifecycleEvent]) -> Iterator[Sequence[LifecycleEvent]]:
    by_rank: dict[int, list[LifecycleEvent]] = {}
    for event in events:
        by_rank.setdefault(event.rank, []).append(event)
    if len({len(own) for own in by_rank.values()}) == 1:
        yield from zip(*by_rank.values(), strict=True)
        return
    # Some ranks have more than others, as when one also writes an index. The rest keep step, so
    # the extra events join the step that is nearest in time.
    groups = [[event] for event in min(by_rank.values(), key=len)]
    leader = groups[0][0].rank
    for event in events:
        if event.rank != leader:
            min(groups, key=lambda group: abs(group[0].time - event.time)).append(event)
    yield from groups


def _step(group: Sequence[LifecycleEvent], number: int, zeros: Mapping[int, int]) -> Step:
    first = min(group, key=lambda event: (event.rank, event.time))
    began = first.elapsed - (first.duration or 0) * (first.name == "init")
    if first.origin != "init" and first.rank in zeros:
        began = first.time - zeros[first.rank]
    spent: dict[int, float] = {}
    for event in group:
        spent[event.rank] = spent.get(event.rank, 0) + (event.duration or 0) / 1e9
    if first.duration is None:
        last = max(group, key=lambda event: event.time)
        return Step(first.name, number, len(spent), first, began, last.rank, None, None)
    slowest = max(spent, key=spent.__getitem__)
    mean = sum(spent.values()) / len(spent)
    return Step(first.name, number, len(spent), first, began, slowest, spent[slowest], mean)
