"""How the traffic of the busiest rank grows from run to run."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import median
from typing import Literal

import numpy as np

from peerscope.analyse import identity, laws, predictions
from peerscope.analyse.busiest import busiest
from peerscope.analyse.predictions import Prediction
from peerscope.model import KINDS, SENT_KINDS, Amount, Job, Kind, Record, Value
from peerscope.model.amounts import FLOWS, OWN_KINDS
from peerscope.model.arrays import Ints, among, compact
from peerscope.model.record import Choice
from peerscope.model.tables import Counters
from peerscope.model.traffic import VALUES

_NEARLY_ALL = 0.9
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
    prediction: Prediction | None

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

    @property
    def next_size(self) -> int | None:
        return predictions.next_size(self.sizes) if self.sizes else None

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
    for kind in KINDS:
        own = [one for p in parts if p.kind == kind for one in _series(p, repeats, target)]
        for value in VALUES:
            series += _within_whole([one for one in own if one.value == value])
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


def _series(part: Part, repeats: Mapping[int, Sequence[Loads]], target: int) -> Iterator[Series]:
    seen = {value: _counts(part, value, repeats) for value in VALUES}
    messages = seen["messages"].medians
    for value, one in seen.items():
        if one.is_typical:
            whole = _counts(Part("kind", part.kind), value, repeats).medians
            is_all = all(one.medians[size] >= _NEARLY_ALL * whole[size] for size in whole)
            fit = laws.fit(list(one.medians), list(one.medians.values()), keep=target)
            prediction = _predict(part.kind, is_all, one, messages, fit, target)
            yield Series(part, value, one.medians, fit, prediction)


def _predict(
    kind: Kind,
    is_all: bool,
    seen: _Counts,
    messages: predictions.Counts,
    fit: laws.Fit | None,
    target: int,
) -> Prediction | None:
    """`is_all` if the counts are nearly all of their kind."""
    counts, is_own = seen.medians, kind in OWN_KINDS
    scatter = max(list(seen.scatter.values())[-laws.FEWEST_SIZES :])
    exact = sum(size >= fit.from_ranks for size in counts) if fit and fit.is_exact else 0
    # Open MPI chooses a collective's algorithm by the ranks, and codes their communicators.
    is_fickle = kind == "internal" or (is_own and not is_all)
    if fit and exact >= (max if is_fickle else min)(len(counts), predictions.FEWEST_FOR_TRUST):
        if is_own and not is_all and fit.law.order[0] > 0:
            return None  # it ends when the communicator stops growing
        # Else it only seems to follow log p: more and more neighbours get less and less.
        if (
            not is_own
            or fit.law.order != (0, True)
            or predictions.keep_their_size(messages, counts)
        ):
            return predictions.by_law(fit, target, scatter, may_level_off=is_own)
    return predictions.by_trend(counts, messages, target, scatter) if is_own and is_all else None


def _within_whole(series: Sequence[Series]) -> Iterator[Series]:
    """One kind's series. The whole is never less than a part."""
    whole = next((one for one in series if one.part.by == "kind"), None)
    if not (whole and whole.prediction):
        yield from series
        return
    parts = [one.prediction for one in series if one.prediction and one is not whole]
    lowest = max((one.low for one in parts), default=0)
    low, value = max(whole.prediction.low, lowest), max(whole.prediction.value, lowest)
    high = max(whole.prediction.high, *(one.value for one in parts), value)
    for one in series:
        if one.counts == whole.counts:
            yield replace(one, prediction=Prediction(value, low, high))
        elif own := one.prediction:
            yield replace(
                one, prediction=Prediction(min(own.value, value), own.low, min(own.high, high))
            )
        else:
            yield one
