"""How the traffic of the busiest rank grows from run to run."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import median
from typing import Literal

import numpy as np

from peerscope.analyse import identity, laws
from peerscope.analyse.busiest import busiest
from peerscope.model import SENT_KINDS, Amount, Job, Kind, Record, Value
from peerscope.model.arrays import Ints, run_starts
from peerscope.model.record import FLOWS
from peerscope.model.traffic import VALUES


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
    def part(cause: int) -> Part:
        name = record.names[cause] or "(unknown cause)"
        return Part("cause", "internal", name, name)

    return _split(record, "internal", record.counters.cause, part)


def _communicators(record: Record) -> Iterator[tuple[Part, Amount]]:
    roles, of_membership = identity.roles(record)
    of_counter = of_membership[record.counters.membership]
    for kind in SENT_KINDS:
        parts = [Part("communicator", kind, role.family, role.name) for role in roles]
        yield from _split(record, kind, of_counter, parts.__getitem__)


def _split(
    record: Record, kind: Kind, label: Ints, part: Callable[[int], Part]
) -> Iterator[tuple[Part, Amount]]:
    rows = np.flatnonzero(np.isin(record.counters.flow, FLOWS[kind]))
    rows = rows[np.argsort(label[rows], kind="stable")]
    for chosen in np.split(rows, run_starts(label[rows]))[1:]:
        narrowed = replace(record, counters=record.counters.take(chosen))
        yield part(int(label[chosen[0]])), busiest(narrowed.traffic([kind]))


def of_runs(runs: Sequence[tuple[int, Loads]], target: int) -> Growth:
    """Each run is its rank count and its loads."""
    repeats: dict[int, list[Loads]] = defaultdict(list)
    names: dict[Part, set[str]] = defaultdict(set)
    for ranks, found in sorted(runs, key=lambda run: run[0]):
        if ranks > 1:
            repeats[ranks].append(found)
            for part in found:
                names[part].add(part.name)
    series = [
        one
        for part, seen in names.items()
        for value in VALUES
        if (one := _series(part if len(seen) == 1 else replace(part, name=part.key), value, repeats, target))
    ]
    return Growth(list(repeats), target, sorted(series, key=lambda one: -one.expected))


def _series(
    part: Part, value: Value, repeats: Mapping[int, Sequence[Loads]], target: int
) -> Series | None:
    seen = {
        ranks: [getattr(run.get(part, Amount()), value) for run in runs]
        for ranks, runs in repeats.items()
    }
    counts = {ranks: round(median(values)) for ranks, values in seen.items()}
    if not any(counts.values()):
        return None
    if not (fit := laws.fit(list(counts), list(counts.values()))):
        return Series(part, value, counts, None, None)
    scatter = max(
        (max(values) - min(values)) / counts[ranks]
        for ranks, values in seen.items()
        if ranks >= fit.from_ranks
    )
    return Series(part, value, counts, fit, fit.predict(target, scatter))
