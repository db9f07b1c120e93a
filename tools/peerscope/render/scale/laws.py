"""Growth laws, as tables and in words."""

from collections.abc import Iterator
from dataclasses import asdict

from peerscope.analyse.growth import Growth, Series
from peerscope.analyse.laws import FEWEST_SIZES, LEAST_SPAN, Fit
from peerscope.model import SENT_KINDS, Value
from peerscope.model.traffic import VALUES
from peerscope.render.blocks import Block, Cell, Note, Number, Sentences, Table, known
from peerscope.wording import counted, size

_TEXT_ROWS = 10
_LEAST_SHOWN = 0.001
_NO_LAW = "none fits"


def amount(count: float, value: Value) -> str:
    return size(count) if value == "bytes" else f"{count:,.0f}"


def parts(growth: Growth) -> Iterator[tuple[str, list[Block]]]:
    blocks: list[Block] = [Sentences(list(verdict(growth)), "finding")]
    if any(one.fit for one in growth.series):
        blocks.append(
            Note(
                "Ranges suppose that the code and Open MPI keep the algorithms of the largest "
                "runs. Collective traffic is what the calls meant; internal traffic carried it."
            )
        )
    yield "Growth of the busiest rank's traffic", blocks
    for value in VALUES if growth.has_enough_runs else ():
        if chosen := [one for one in _listed(growth) if one.value == value]:
            ends = (f"on {ranks:,}" for ranks in (growth.sizes[-1], growth.target))
            columns = ["traffic", "law", "error", *ends, "range"]
            rows = [_row(one, growth) for one in chosen]
            # Text leaves out the collectives' own laws, which say least.
            sent = sum(one.part.kind in SENT_KINDS for one in chosen)
            yield f"Its {value}", [Table(columns, rows, min(sent + 1, _TEXT_ROWS))]


def _listed(growth: Growth) -> Iterator[Series]:
    """What travels, then what collectives meant. No communicator that just repeats its kind."""
    kinds = {(s.part.kind, s.value): s.counts for s in growth.series if s.part.by == "kind"}
    for one in sorted(growth.series, key=lambda one: one.part.kind not in SENT_KINDS):
        if one.part.by != "communicator" or one.counts != kinds[one.part.kind, one.value]:
            yield one


def _row(one: Series, growth: Growth) -> list[Cell]:
    last = Number(amount(one.last, one.value))
    if not (one.fit and one.prediction):
        return [one.title, _NO_LAW, "", last, "", ""]
    start = f" from {one.fit.from_ranks:,}" * (one.fit.from_ranks > growth.sizes[0])
    return [
        one.title,
        name_of(one.fit) + start,
        Number(_error(one.fit), one.fit.law.formula),
        last,
        Number(amount(one.prediction.value, one.value)),
        Number(_range(one)),
    ]


def name_of(fit: Fit) -> str:
    return "rising to a limit" if fit.law.rises_to_a_limit else fit.law.name


def _error(fit: Fit) -> str:
    if fit.is_exact:
        return "exact"
    return f"{fit.error:.1%}" if fit.error >= _LEAST_SHOWN else f"<{_LEAST_SHOWN:.1%}"


def _range(one: Series) -> str:
    assert one.prediction is not None
    ends = (amount(end, one.value) for end in (one.prediction.low, one.prediction.high))
    return " to ".join(dict.fromkeys(ends))


def _dominant(growth: Growth, value: Value) -> Series | None:
    return next(iter(growth.sources(value)), None)


def verdict(growth: Growth) -> Iterator[str]:
    if not growth.has_enough_runs:
        have = ", ".join(f"{ranks:,}" for ranks in growth.sizes)
        yield (
            f"Too few runs for growth laws. They need {FEWEST_SIZES} rank counts above 1, the "
            f"largest at least {LEAST_SPAN} times the smallest. "
            f"The counts here: {have or 'none with traffic'}."
        )
        return
    if not growth.series:
        yield "The runs have no traffic."
    for value in VALUES:
        yield from _verdict_on(growth, value)


def _verdict_on(growth: Growth, value: Value) -> Iterator[str]:
    sources, largest = growth.sources(value), growth.sizes[-1]
    top = next((one for one in sources if one.fit), None)
    # What has no law could grow as fast as the ranks do.
    ratio = min(largest / growth.target, 1)
    bar = top.expected * ratio if top else 0
    lawless = [one for one in sources if not one.fit and one.last >= bar]
    # It could also fall as fast, and if it is still the most then, no law has anything to say.
    least_lawless = max((one.last for one in lawless), default=0) * ratio
    if top and top.fit and top.prediction and top.prediction.high >= least_lawless:
        close = [
            one.title
            for one in sources
            if one is not top and one.prediction and one.prediction.high > top.prediction.low
        ]
        name, ranged, expected = top.fit.law.name, _range(top), amount(top.expected, value)
        yield (
            f"On {counted(growth.target, 'rank')}, {top.title} "
            f"{'may' if close or lawless else 'will'} dominate the {value}: "
            f"{expected}{f' ({ranged})' * (ranged != expected)}, "
            f"{name_of(top.fit) if name == 'constant' else f'going as {name}'}."
            + (f" The range of {close[0]} reaches as far." if close else "")
            + _overtaker(growth, top)
        )
    if lawless:
        yield (
            f"No law fits the {value} of {lawless[0].title}, which may be the most: "
            f"{amount(lawless[0].last, value)} on {largest:,} ranks. More runs may show one."
        )


def _overtaker(growth: Growth, top: Series) -> str:
    """What passes the dominant part soonest, if within a hundred times the ranks predicted."""
    assert top.fit is not None
    for doublings in range(1, 8):
        ranks = growth.target << doublings
        for one in growth.sources(top.value):
            if one.fit and one.fit.law.at(ranks) > top.fit.law.at(ranks):
                law = one.fit.law.name
                return (
                    f" If the laws hold, {one.title}, going as {law}, passes it by {ranks:,} ranks."
                )
    return ""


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
