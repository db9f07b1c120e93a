"""Growth laws, as tables and in words."""

from collections.abc import Iterator
from dataclasses import asdict

from peerscope.analyse.growth import Growth, Series
from peerscope.analyse.laws import FEWEST_SIZES, LEAST_SPAN
from peerscope.model import Value
from peerscope.model.traffic import VALUES
from peerscope.render.blocks import Block, Cell, Note, Number, Sentences, Table, known
from peerscope.wording import counted, size

_TEXT_ROWS = 8
_NO_LAW = "none fits"


def amount(count: float, value: Value) -> str:
    return size(count) if value == "bytes" else f"{count:,.0f}"


def parts(growth: Growth) -> Iterator[tuple[str, list[Block]]]:
    blocks: list[Block] = [Sentences(list(verdict(growth)), "finding")]
    if any(one.fit for one in growth.series):
        blocks.append(
            Note("Ranges hold while the code and Open MPI keep the algorithms of the largest runs.")
        )
    yield "Growth of the busiest rank's traffic", blocks
    for value in VALUES if growth.has_enough_runs else ():
        if chosen := [one for one in _listed(growth) if one.value == value]:
            ends = (f"on {ranks:,}" for ranks in (growth.sizes[-1], growth.target))
            columns = ["traffic", "law", "error", *ends, "range"]
            rows = [_row(one, growth) for one in chosen]
            yield f"Its {value}", [Table(columns, rows, _TEXT_ROWS)]


def _listed(growth: Growth) -> Iterator[Series]:
    """Kinds, causes, and the communicators that do not just repeat their kind."""
    kinds = {(s.part.kind, s.value): s.counts for s in growth.series if s.part.by == "kind"}
    for one in growth.series:
        if one.part.by != "communicator" or one.counts != kinds[one.part.kind, one.value]:
            yield one


def _row(one: Series, growth: Growth) -> list[Cell]:
    last = Number(amount(one.last, one.value))
    if not (one.fit and one.prediction):
        return [one.title, _NO_LAW, "", last, "", ""]
    start = f" from {one.fit.from_ranks:,}" * (one.fit.from_ranks > growth.sizes[0])
    return [
        one.title,
        one.fit.law.name + start,
        Number("exact" if one.fit.is_exact else f"{one.fit.error:.1%}", one.fit.law.formula),
        last,
        Number(amount(one.prediction.value, one.value)),
        Number(_range(one)),
    ]


def _range(one: Series) -> str:
    assert one.prediction is not None
    ends = (amount(end, one.value) for end in (one.prediction.low, one.prediction.high))
    return " to ".join(dict.fromkeys(ends))


def _dominant(growth: Growth, value: Value) -> Series | None:
    return next(iter(growth.sources(value)), None)


def verdict(growth: Growth) -> Iterator[str]:
    if not growth.has_enough_runs:
        have = ", ".join(f"{ranks:,}" for ranks in growth.sizes) or "none"
        yield (
            f"Too few runs for growth laws. They need {FEWEST_SIZES} rank counts above 1, the "
            f"largest at least {LEAST_SPAN} times the smallest; these runs have {have}."
        )
        return
    if not growth.series:
        yield "The runs have no traffic."
    for value in VALUES:
        if (top := _dominant(growth, value)) is None:
            continue
        if not (top.fit and top.prediction):
            yield (
                f"No law fits the {value} of {top.title}, which are the most on "
                f"{growth.sizes[-1]:,} ranks. Runs of more or larger sizes may show one."
            )
            continue
        name, ranged = top.fit.law.name, _range(top)
        value_text = amount(top.prediction.value, value)
        yield (
            f"On {counted(growth.target, 'rank')}, {top.title} will dominate the {value}"
            f"{' of those with a law' * any(not one.fit for one in growth.sources(value))}: "
            f"{value_text}{f' ({ranged})' * (ranged != value_text)}, "
            f"{'constant' if name == 'constant' else f'going as {name}'}."
        )
        if rising := _overtaker(growth, top):
            yield rising


def _overtaker(growth: Growth, top: Series) -> str | None:
    """What passes the dominant part soonest, if within a hundred times the ranks predicted."""
    assert top.fit is not None
    for doublings in range(1, 8):
        ranks = growth.target << doublings
        for one in growth.sources(top.value):
            if one.fit and one.fit.law.at(ranks) > top.fit.law.at(ranks):
                law = one.fit.law.name
                return f"If the laws hold, {one.title} ({law}) passes it by {ranks:,} ranks."
    return None


def as_json(growth: Growth) -> dict[str, object]:
    tops = {value: _dominant(growth, value) for value in VALUES}
    return {
        "enough_runs": growth.has_enough_runs,
        "predicted_ranks": growth.target,
        "verdict": " ".join(verdict(growth)),
        "dominant": {value: top.part.name for value, top in tops.items() if top and top.fit},
        "laws": list(map(_series_json, growth.series)),
    }


def _series_json(one: Series) -> dict[str, object]:
    fit = one.fit
    return known(
        by=one.part.by,
        name=one.part.name,
        kind=one.part.kind,
        value=one.value,
        measured=[{"ranks": ranks, "count": count} for ranks, count in one.counts.items()],
        law=fit and fit.law.name,
        exponent=fit and fit.law.order[0],
        formula=fit and fit.law.formula,
        error=fit and (0 if fit.is_exact else fit.error),
        from_ranks=fit and fit.from_ranks,
        prediction=one.prediction and asdict(one.prediction),
    )
