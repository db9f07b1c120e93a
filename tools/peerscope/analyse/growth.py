"""How the traffic of the busiest rank grows from run to run."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from math import log2
from statistics import median
from typing import Literal

import numpy as np

from peerscope.analyse import identity, laws
from peerscope.analyse.busiest import busiest
from peerscope.model import KINDS, SENT_KINDS, Amount, Job, Kind, Record, Value
from peerscope.model.amounts import FLOWS
from peerscope.model.arrays import Ints, among, compact
from peerscope.model.record import Choice
from peerscope.model.tables import Counters
from peerscope.model.traffic import VALUES

_WITH_CAUSES: tuple[Kind, ...] = ("internal", "collective")


@dataclass(frozen=True)
class Part:
    """Some of a job's traffic that can be found again at another size."""

    by: Literal["kind", "cause", "communicator"]
    kind: Kind
    key: str = ""
    name: str = field(default="", compare=False)  # if it differs between runs, the key is shown


Loads = Mapping[Part, Amount]


@dataclass(frozen=True)
class Series:
    """The busiest rank's bytes or messages in one part."""

    part: Part
    value: Value
    counts: Mapping[int, int]  # by rising rank count; the median of repeats
    fit: laws.Fit | None
    prediction: laws.Prediction | None

    @property
    def last(self) -> int:
        return self.counts[max(self.counts)]

    @property
    def expected(self) -> int:
        """The prediction, or for want of one the count in the largest run."""
        return self.prediction.value if self.prediction else self.last

    @property
    def title(self) -> str:
        part = self.part
        titles = {"kind": part.kind, "cause": f"{part.name} ({part.kind})"}
        return titles.get(part.by, f"{part.kind} on {part.name}")


@dataclass(frozen=True)
class Growth:
    sizes: Sequence[int]  # the rank counts that have peers
    target: int  # the rank count of the predictions
    series: Sequence[Series]  # largest first

    @property
    def has_enough_runs(self) -> bool:
        return laws.are_enough(self.sizes)

    def sources(self, value: Value) -> list[Series]:
        """All that really travels, each message once: internal traffic by cause, and the rest."""
        split = {one.part.kind for one in self.series if one.part.by == "cause"}
        return [
            one
            for one in self.series
            if one.value == value
            and one.part.kind in SENT_KINDS
            and one.part.by == ("cause" if one.part.kind in split else "kind")
        ]


def loads(job: Job) -> Loads:
    """The busiest rank of each kind, cause and communicator."""
    found = {Part("kind", kind, name=kind): busiest(job.traffic(kind)) for kind in job.kinds}
    if job.splits_communicators:
        found |= _causes(job.totals)
        found |= _communicators(job.totals)
    return {part: amount for part, amount in found.items() if amount}


def _causes(record: Record) -> Iterator[tuple[Part, Amount]]:
    names = [name or "(unknown cause)" for name in record.names]
    for kind in _WITH_CAUSES:
        parts = [Part("cause", kind, name, name) for name in names]
        yield from _split(record, kind, lambda counters: counters.cause, parts)


def _communicators(record: Record) -> Iterator[tuple[Part, Amount]]:
    roles, of_membership = identity.roles(record)
    for kind in SENT_KINDS:
        parts = [Part("communicator", kind, role.family, role.name) for role in roles]
        yield from _split(record, kind, lambda counters: of_membership[counters.membership], parts)


def _split(
    record: Record, kind: Kind, label: Callable[[Counters], Ints], parts: Sequence[Part]
) -> Iterator[tuple[Part, Amount]]:
    def present(counters: Counters, _: object) -> Ints:
        return compact(label(counters)[among(counters.flow, FLOWS[kind])])[0]

    def only(wanted: int) -> Choice:
        return lambda counters: among(label(counters), [wanted])

    for one in np.unique(np.concatenate(list(record.each_part(present)))).tolist():
        yield parts[one], busiest(record.traffic([kind], only=only(one)))


def of_runs(runs: Sequence[tuple[int, Loads]], target: int) -> Growth:
    """Each run is its rank count and its loads."""
    repeats: dict[int, list[Loads]] = defaultdict(list)
    names: dict[Part, set[str]] = defaultdict(set)
    for ranks, found in sorted(runs, key=lambda run: run[0]):
        if ranks > 1:
            repeats[ranks].append(found)
            for part in found:
                names[part].add(part.name)
    parts = [
        part if len(seen) == 1 else replace(part, name=part.key) for part, seen in names.items()
    ]
    series: list[Series] = []
    for kind, value in product(KINDS, VALUES):
        seen = {part: _counts(part, value, repeats) for part in parts if part.kind == kind}
        series += _of_kind({p: c for p, c in seen.items() if c.is_typical}, value, target)
    return Growth(list(repeats), target, sorted(series, key=lambda one: -one.expected))


@dataclass(frozen=True)
class _Counts:
    medians: dict[int, int]  # by rising rank count
    scatter: dict[int, float]  # the share by which the repeats differ

    @property
    def is_typical(self) -> bool:
        """Whether most repeats of some size have any."""
        return any(self.medians.values())


def _counts(part: Part, value: Value, repeats: Mapping[int, Sequence[Loads]]) -> _Counts:
    counts = _Counts({}, {})
    for ranks, runs in repeats.items():
        values = [getattr(run.get(part, Amount()), value) for run in runs]
        counts.medians[ranks] = round(median(values))
        counts.scatter[ranks] = (max(values) - min(values)) / max(counts.medians[ranks], 1)
    return counts


def _of_kind(seen: Mapping[Part, _Counts], value: Value, target: int) -> Iterator[Series]:
    """One kind's series. Several laws together seldom follow one, so a whole may take their sum."""
    fits = {part: _fit(part, one.medians, target) for part, one in seen.items()}
    if whole := next((part for part in seen if part.by == "kind"), None):
        by = "cause" if any(part.by == "cause" for part in seen) else "communicator"
        counts = seen[whole].medians
        parts = [fit for part, fit in fits.items() if fit and part.by == by]
        best = _of_whole(counts, fits[whole], parts, target)
        fits |= {part: best for part, one in seen.items() if one.medians == counts}
    for part, fit in fits.items():
        counts, prediction = seen[part].medians, None
        if fit:
            scatter = max(s for ranks, s in seen[part].scatter.items() if ranks >= fit.from_ranks)
            prediction = fit.predict(target, scatter)
        yield Series(part, value, counts, fit, prediction)


def _of_whole(
    counts: Mapping[int, int], own: laws.Fit | None, parts: Sequence[laws.Fit], target: int
) -> laws.Fit | None:
    if own and own.is_exact and own.from_ranks == min(counts):
        return own
    if summed := laws.of_parts(list(counts), list(counts.values()), parts, target):
        return summed
    outgrown = own and any(part.predict(target).low > own.predict(target).value for part in parts)
    return None if outgrown else own


def _fit(part: Part, counts: Mapping[int, int], target: int) -> laws.Fit | None:
    fit = laws.fit(list(counts), list(counts.values()), keep=target)
    if not fit or part.kind != "internal" or (fit.is_exact and fit.from_ranks == min(counts)):
        return fit
    # Open MPI chooses a collective's algorithm by the ranks. It seems to have changed one, and may
    # again. The factor is that between the roots of a binomial and a binary tree.
    return replace(fit, leap=max(log2(target) / 2, 2))
