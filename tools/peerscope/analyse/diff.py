"""What changed between two runs.

A topic of comparison is a function from `Runs` to a `Comparison`, listed in TOPICS.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from peerscope.analyse import identity, summary
from peerscope.analyse.busiest import busiest
from peerscope.model import SENT_KINDS, Amount, Job, Kind, Pairs, Traffic
from peerscope.model.arrays import Mask, largest, sum_by
from peerscope.model.tables import COLLECTIVE_FLOWS
from peerscope.model.traffic import VALUES, Spreads, side_by_side

R = TypeVar("R")

LISTED_PAIRS = 1000

# Beyond this many cells, uniform collectives are compared rank by rank.
_EXPANDED_CELLS = 2048 * 2048

Labels = tuple[str | int, ...]
# Named quantities, such as {"bytes": 8, "messages": 1}.
Measures = Mapping[str, float]


@dataclass(frozen=True)
class Change:
    labels: Labels
    before: Measures
    after: Measures

    def grew(self, tolerance: float) -> list[str]:
        """The quantities that rose by more than this percentage."""
        return [
            q for q, old in self.before.items() if (self.after[q] - old) * 100 > tolerance * old
        ]


@dataclass(frozen=True)
class Comparison:
    """The items of one topic that changed by more than the tolerance."""

    key: str  # in the JSON
    title: str
    columns: Sequence[str]  # what the labels of a change are
    changes: Sequence[Change]  # largest first
    changed: int  # may exceed len(changes)
    compared: int
    tolerance: float  # percent
    decides: bool = True  # False if its changes are shown, but do not make the runs differ
    # The items whose growth makes the second run worse. A part's does not: it may only have moved.
    is_cost: Callable[[Labels], bool] = lambda _: False

    @property
    def worse(self) -> list[Change]:
        judged = self.changes if self.decides else ()
        return [one for one in judged if self.is_cost(one.labels) and one.grew(self.tolerance)]

    def as_costs(self) -> "Comparison":
        return replace(self, is_cost=lambda _: True)


@dataclass(frozen=True)
class Runs:
    """What to compare, and how closely."""

    before: Job
    after: Job
    kinds: Sequence[Kind]
    tolerance: float  # percent of the value before

    @property
    def same_ranks(self) -> bool:
        return self.before.ranks == self.after.ranks

    def compare(
        self,
        key: str,
        title: str,
        columns: Sequence[str],
        measure: Callable[[Job], Mapping[Labels, Measures]],
    ) -> Comparison:
        """Measure both runs, and keep the items that differ."""
        before, after = measure(self.before), measure(self.after)
        changes = []
        for labels in (items := {**before, **after}):
            zeros: Measures = dict.fromkeys(items[labels], 0)
            old, new = before.get(labels, zeros), after.get(labels, zeros)
            if any(abs(new[q] - old[q]) * 100 > self.tolerance * old[q] for q in zeros):
                changes.append(Change(labels, old, new))
        changes.sort(key=lambda one: [-abs(one.after[q] - one.before[q]) for q in one.before])
        return Comparison(key, title, columns, changes, len(changes), len(items), self.tolerance)

    def changed_pairs(self, kind: Kind, work: Callable[[Pairs, Pairs, int], R]) -> Iterator[R]:
        """Part by part: the pairs that differ, as they were and are, and how many were compared."""
        traffics = [self.traffic(job, kind) for job in (self.before, self.after)]
        traffics = [_by_rank(one) if self.by_rank(kind) else one.in_cells() for one in traffics]

        def of_part(first: int, stop: int) -> R:
            old, new = (one.between(first, stop) for one in traffics)
            if not all(map(np.array_equal, old.columns()[:2], new.columns()[:2])):
                old, new = _with_cells(old, new), _with_cells(new, old)
            changed: Mask = np.zeros(len(old), np.bool_)
            for value in VALUES:
                was = old.values(value)
                changed |= np.abs(new.values(value) - was) * 100.0 > self.tolerance * was
            return work(old.take(changed), new.take(changed), len(old))

        return side_by_side(traffics, of_part)

    def traffic(self, job: Job, kind: Kind) -> Traffic:
        # .prof files keep gathers at the root, so a run folder compared with them must too.
        if kind == "collective" and not (self.before.folder and self.after.folder):
            return job.totals.as_recorded(COLLECTIVE_FLOWS)
        return job.traffic(kind)

    @property
    def has_folded(self) -> bool:
        return identity.has_folded(self.before.totals) or identity.has_folded(self.after.totals)

    def by_rank(self, kind: Kind) -> bool:
        jobs = (self.before, self.after)
        return any(job.traffic(kind).spread_cells > _EXPANDED_CELLS for job in jobs)


def _with_cells(pairs: Pairs, of: Pairs) -> Pairs:
    zeros = np.zeros(len(of), np.int64)
    return Pairs.join([pairs, replace(of, bytes=zeros, messages=zeros)]).merged()


def _by_rank(traffic: Traffic) -> Traffic:
    """The single pairs, and each rank's uniform collectives as one pair with all its peers."""
    spreads = traffic.spreads
    length = (spreads.stop - spreads.start).astype(np.int64)
    rank, peers = np.arange(traffic.size), np.full(traffic.size, traffic.size)
    sums = (
        sum_by(spreads.rank, c * length, traffic.size) for c in (spreads.bytes, spreads.messages)
    )
    uniform, single = Pairs(rank, peers, *sums), traffic.between

    def between(first: int, stop: int) -> Pairs:
        return Pairs.join([single(first, stop), uniform.between(first, stop)]).merged()

    return replace(traffic, between=between, spreads=Spreads.empty())


def _measures(amount: Amount) -> Measures:
    return {"bytes": amount.bytes, "messages": amount.messages}


def _named(runs: Runs, traffics: Mapping[str, Mapping[Kind, Amount]]) -> dict[Labels, Measures]:
    return {
        (name, kind): _measures(amounts[kind])
        for name, amounts in traffics.items()
        for kind in runs.kinds
        if amounts.get(kind)
    }


def kinds(runs: Runs) -> Comparison:
    def measure(job: Job) -> dict[Labels, Measures]:
        return {(kind,): _measures(job.total(kind)) for kind in runs.kinds}

    return runs.compare("kinds", "Totals", ["kind"], measure).as_costs()


def busiest_ranks(runs: Runs) -> Comparison | None:
    def measure(job: Job) -> dict[Labels, Measures]:
        return {(kind,): _measures(busiest(runs.traffic(job, kind))) for kind in runs.kinds}

    if not runs.same_ranks:
        return None
    return runs.compare("busiest_rank", "Busiest rank", ["kind"], measure).as_costs()


def _most_changed(old: Pairs, new: Pairs) -> tuple[Pairs, Pairs]:
    rows = largest(np.abs(new.bytes - old.bytes), LISTED_PAIRS)
    return old.take(rows), new.take(rows)


def _of_part(old: Pairs, new: Pairs, compared: int) -> tuple[tuple[Pairs, Pairs], int, int]:
    return _most_changed(old, new), len(old), compared


def pairs(runs: Runs) -> Comparison | None:
    if not runs.same_ranks:
        return None
    changes, changed, compared = [], 0, 0
    for kind in runs.kinds:
        old, new = Pairs.empty(), Pairs.empty()
        for some, count, of_all in runs.changed_pairs(kind, _of_part):
            old, new = _most_changed(Pairs.join([old, some[0]]), Pairs.join([new, some[1]]))
            changed, compared = changed + count, compared + of_all
        for row in range(len(old)):
            destination = int(old.destination[row])
            ends: Labels = (
                int(old.source[row]),
                destination if destination < runs.after.ranks else "all",
            )
            was, now = ({str(v): int(p.values(v)[row]) for v in VALUES} for p in (old, new))
            changes.append(Change((kind, *ends), was, now))
    changes.sort(key=lambda one: -abs(one.after["bytes"] - one.before["bytes"]))
    columns = ["kind", "source", "destination"]
    listed = changes[:LISTED_PAIRS]
    return Comparison("pairs", "Pairs", columns, listed, changed, compared, runs.tolerance)


def communicators(runs: Runs) -> Comparison | None:
    def matched(job: Job) -> list[summary.Communicator]:
        # Which are folded depends on how many came before, so fold all that might have been.
        renamed = identity.by_members(job.totals, fold_freed=runs.has_folded)
        return summary.communicators(replace(job, totals=renamed))

    def traffic(job: Job) -> dict[Labels, Measures]:
        return _named(runs, {one.name: one.traffic for one in matched(job)})

    def collectives(job: Job) -> dict[Labels, Measures]:
        return {
            (one.name, "collective"): {"bytes": one.collective_bytes, "calls": one.collective_calls}
            for one in matched(job)
            if one.collective_calls and "collective" in runs.kinds
        }

    jobs = (runs.before, runs.after)
    if not runs.same_ranks or not all(len(job.totals.memberships) for job in jobs):
        return None
    measure = traffic if all(job.splits_communicators for job in jobs) else collectives
    return runs.compare("communicators", "Communicators", ["name", "kind"], measure)


def phases(runs: Runs) -> Comparison | None:
    def measure(job: Job) -> dict[Labels, Measures]:
        return _named(runs, {name: summary.traffic(job, name) for name in job.phases})

    if not (runs.same_ranks and runs.before.folder and runs.after.folder):
        return None
    return runs.compare("phases", "Phases", ["name", "kind"], measure)


TOPICS: tuple[Callable[[Runs], Comparison | None], ...] = (
    kinds,
    busiest_ranks,
    pairs,
    communicators,
    phases,
)


def comparisons(runs: Runs) -> list[Comparison]:
    return [found for topic in TOPICS if (found := topic(runs)) is not None]


def caveats(runs: Runs) -> Iterator[str]:
    first, second = runs.before.launch.executable, runs.after.launch.executable
    if first and second and first != second:
        yield f"The runs are of different programs, {first} and {second}."
    if not runs.same_ranks:
        yield (
            f"The runs have different rank counts, {runs.before.ranks:,} and "
            f"{runs.after.ranks:,}, so only totals are compared."
        )
    elif "collective" in runs.kinds and runs.by_rank("collective"):
        yield "At this size, uniform collectives are compared for each rank and not for each pair."
    if runs.same_ranks and runs.has_folded:
        yield f"Freed communicators are too many to match, and are compared as {identity.FOLDED}."
    of_first, of_second = (job.caveats_on(SENT_KINDS) for job in (runs.before, runs.after))
    shared = [caveat for caveat in of_first if caveat in of_second]
    yield from (f"In both runs: {caveat}" for caveat in shared)
    for name, job, other, own in (
        ("first", runs.before, runs.after, of_first),
        ("second", runs.after, runs.before, of_second),
    ):
        for kind in job.kinds:
            if kind not in other.kinds:
                yield f"Only the {name} run records {kind} traffic, so it is not compared."
        if job.phases and not other.folder:
            yield f"Only the {name} run can hold phases, so they are not compared."
        yield from (f"In the {name} run: {caveat}" for caveat in own if caveat not in shared)
