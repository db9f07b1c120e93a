"""Growth laws, as tables and in words."""

from collections.abc import Iterator
from dataclasses import asdict

from peerscope.analyse.growth import Growth, Series
from peerscope.analyse.laws import FEWEST_SIZES, LEAST_SPAN, Fit
from peerscope.analyse.predictions import REACH
from peerscope.model import SENT_KINDS, Kind, Value
from peerscope.model.traffic import VALUES
from peerscope.render.blocks import Block, Cell, Note, Number, Sentences, Table, Within, known
from peerscope.wording import counted, size

_TEXT_ROWS = 10
_LEAST_SHOWN = 0.001
_NO_LAW = "none fits"
_ORDER: tuple[Kind, ...] = ("user", "rma", "internal", "collective")


def amount(count: float, value: Value) -> str:
    return size(count) if value == "bytes" else f"{count:,.0f}"


def parts(growth: Growth) -> Iterator[tuple[str, list[Block]]]:
    blocks: list[Block] = [Sentences(list(verdict(growth)), "finding")]
    if any(one.prediction for one in growth.series):
        blocks.append(
            Note(
                f"Up to {REACH} times the largest run, a range holds the truth 9 times in 10. "
                "Beyond "
                "that it is untested. Collective traffic is what the calls meant; internal traffic "
                "carried it, and is predicted only while Open MPI keeps one algorithm."
            )
        )
    yield "Growth of the busiest rank's traffic", blocks
    for value in VALUES if growth.has_enough_runs else ():
        if chosen := [one for one in _listed(growth) if one.value == value]:
            ends = (f"on {ranks:,}" for ranks in (growth.sizes[-1], growth.target))
            columns = ["traffic", "law", "fits within", *ends, "range"]
            rows = [_row(one, growth) for one in chosen]
            # Text leaves out the collectives' own laws, which say least.
            sent = sum(one.part.kind in SENT_KINDS for one in chosen)
            yield f"Its {value}", [Table(columns, rows, min(sent + 1, _TEXT_ROWS))]


def _listed(growth: Growth) -> Iterator[Series]:
    """Each kind and then its parts. No communicator that just repeats its kind."""
    kinds = {(s.part.kind, s.value): s.counts for s in growth.series if s.part.by == "kind"}
    levels = ("kind", "cause", "communicator")
    for one in sorted(
        growth.series, key=lambda one: (_ORDER.index(one.part.kind), levels.index(one.part.by))
    ):
        if one.part.by != "communicator" or one.counts != kinds.get((one.part.kind, one.value)):
            yield one


def _row(one: Series, growth: Growth) -> list[Cell]:
    part, fit, predicted = one.part, one.fit, one.prediction
    start = f" from {fit.from_ranks:,}" if fit and fit.from_ranks > growth.sizes[0] else ""
    return [
        part.name if part.by == "kind" else Within("on " * (part.by != "cause") + part.name),
        name_of(fit) + start if fit else _NO_LAW,
        Number(_error(fit), fit.law.formula) if fit else "",
        Number(amount(one.last, one.value)),
        Number(amount(predicted.value, one.value) if predicted else "-"),
        Number(_range(one) if predicted else ""),
    ]


def name_of(fit: Fit) -> str:
    return "rising to a limit" if fit.law.rises_to_a_limit else fit.law.name


def _error(fit: Fit) -> str:
    if fit.is_exact:
        return "0%"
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
    elif not growth.series:
        yield "The runs have no traffic."
        return
    else:
        for value in VALUES:
            yield from _verdict_on(growth, value)
    if growth.next_size:
        yield _next_run(growth, growth.next_size)


def _next_run(growth: Growth, ranks: int) -> str:
    if growth.target <= REACH * growth.sizes[-1]:
        return f"Run {ranks:,} ranks next."
    return (
        f"Run {ranks:,} ranks next. Traffic without an exact law is predicted on {growth.target:,} "
        f"only from a run of {-(-growth.target // REACH):,} or more."
    )


def _verdict_on(growth: Growth, value: Value) -> Iterator[str]:
    sources, largest = growth.sources(value), growth.sizes[-1]
    top = next((one for one in sources if one.prediction), None)
    # What has no prediction could grow as fast as the ranks do.
    ratio = min(largest / growth.target, 1)
    bar = top.expected * ratio if top else 0
    unknown = [one for one in sources if not one.prediction and one.last >= bar]
    # It could also fall as fast, and if it is still the most then, the others say nothing.
    least_unknown = max((one.last for one in unknown), default=0) * ratio
    if top and top.prediction and top.prediction.high >= least_unknown:
        close = [
            one.title
            for one in sources
            if one is not top and one.prediction and one.prediction.high > top.prediction.low
        ]
        yield (
            f"On {counted(growth.target, 'rank')}, {top.title} "
            f"{'may' if close or unknown else 'should'} dominate the {value}: "
            f"about {amount(top.expected, value)} ({_range(top)}){_so_far(top.fit)}."
            + (f" The range of {close[0]} reaches as far." if close else "")
            + _overtaker(growth, top)
        )
    if unknown:
        yield (
            f"The {value} of {unknown[0].title} cannot be predicted, and may be the most: "
            f"{amount(unknown[0].last, value)} on {largest:,} ranks."
        )


def _so_far(fit: Fit | None) -> str:
    if not fit:
        return ""
    return f", so far {name_of(fit) if fit.law.name == 'constant' else f'going as {fit.law.name}'}"


def _overtaker(growth: Growth, top: Series) -> str:
    """What passes the dominant part soonest, if within a hundred times the ranks predicted."""
    if not (top.fit and top.fit.is_exact):
        return ""
    for doublings in range(1, 8):
        ranks = growth.target << doublings
        for one in growth.sources(top.value):
            fit = one.fit if one.prediction else None
            if fit and fit.is_exact and fit.law.at(ranks) > top.fit.law.at(ranks):
                law = fit.law.name
                return (
                    f" If the laws hold, {one.title}, going as {law}, passes it by {ranks:,} ranks."
                )
    return ""


def as_json(growth: Growth) -> dict[str, object]:
    tops = {value: _dominant(growth, value) for value in VALUES}
    return known(next_ranks=growth.next_size) | {
        "enough_runs": growth.has_enough_runs,
        "predicted_ranks": growth.target,
        "verdict": " ".join(verdict(growth)),
        "dominant": {value: top.part.name for value, top in tops.items() if top and top.prediction},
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
