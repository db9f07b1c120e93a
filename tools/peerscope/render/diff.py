"""The differences between two runs as text, Markdown and JSON."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass

from peerscope.analyse.diff import Change, Comparison
from peerscope.analyse.diff_set_up import Causes, Setting
from peerscope.render.blocks import Block, Cell, Note, Number, Sentences, Table, known
from peerscope.render.json import SCHEMA, dump_json
from peerscope.render.markdown import render_markdown
from peerscope.render.text import render_text
from peerscope.wording import duration, size

_TEXT_ROWS = 8
_ASIDE = " (for information)"


@dataclass(frozen=True)
class Outcome:
    comparisons: Sequence[Comparison]
    settings: Sequence[Setting]
    causes: Causes
    caveats: Sequence[str]
    tolerance: float
    only_worse: bool  # the question is whether the second run is worse, not whether it differs

    @property
    def differs(self) -> bool:
        return any(one.changed and one.decides for one in self.comparisons)

    @property
    def worse(self) -> bool:
        return any(one.worse for one in self.comparisons)

    @property
    def fails(self) -> bool:
        return self.worse if self.only_worse else self.differs


def as_text(outcome: Outcome) -> str:
    return f"{_verdict(outcome)}\n\n{render_text(_parts(outcome))}".rstrip() + "\n"


def as_markdown(outcome: Outcome) -> str:
    return f"**{_verdict(outcome)}**\n\n{render_markdown(_parts(outcome))}".rstrip() + "\n"


def as_json(outcome: Outcome) -> str:
    document = {
        "schema": SCHEMA,
        "differs": outcome.differs,
        "worse": outcome.worse,
        "tolerance_percent": outcome.tolerance,
    }
    topics = {
        one.key: {
            "compared": one.compared,
            "changed": one.changed,
            **({} if one.decides else {"decides": False}),
            **({"worse": len(one.worse)} if one.worse else {}),
            "changes": [
                dict(zip(one.columns, change.labels, strict=True))
                | {"before": change.before, "after": change.after}
                for change in one.changes
            ],
        }
        for one in outcome.comparisons
    }
    context = {
        "set_up": list(map(asdict, outcome.settings)),
        "diagnosis": {
            side: [
                known(code=c.code, seconds_lost=c.seconds_lost, evidence=c.evidence) for c in found
            ]
            for side, found in vars(outcome.causes).items()
        },
    }
    return dump_json({**document, **topics, **context, "caveats": list(outcome.caveats)})


FORMATS: dict[str, Callable[[Outcome], str]] = {
    "text": as_text,
    "json": as_json,
    "markdown": as_markdown,
}


def _verdict(outcome: Outcome) -> str:
    tolerance = outcome.tolerance
    if not outcome.differs:
        within = f", within {tolerance:g}%" if tolerance else ""
        if outcome.settings:
            return f"The runs differ in set-up. Their counts are equal{within}."
        changed = {
            "times": any(one.changed for one in outcome.comparisons if one.key == "time"),
            "diagnosis": bool(outcome.causes.new or outcome.causes.gone),
        }
        if aside := " and ".join(filter(changed.get, changed)):
            return f"The runs are the same in their counts{within}, but not in their {aside}."
        return f"The runs are the same{within}."
    differ = f"The runs differ{f' by more than {tolerance:g}%' if tolerance else ''}"
    if not outcome.only_worse:
        return f"{differ}."
    return f"{differ}, {'and the second is' if outcome.worse else 'but the second is not'} worse."


def _parts(outcome: Outcome) -> Iterator[tuple[str, list[Block]]]:
    if outcome.only_worse:
        reasons = [sentence for one in outcome.comparisons for sentence in _reasons(one)]
        yield "Worse", [Sentences(reasons[:_TEXT_ROWS])]
    rows = [[one.name, *map(_setting, (one.before, one.after))] for one in outcome.settings]
    yield f"Set-up{_ASIDE}", [Table(["setting", "before", "now"], rows, len(rows))]
    yield f"Diagnosis{_ASIDE}", [Sentences(list(_causes(outcome.causes)))]
    for one in outcome.comparisons:
        if one.changed:
            title = f"{one.title}: {one.changed:,} of {one.compared:,} changed{_aside(one)}"
            yield title, list(_blocks(one))
    yield "Caveats", [Sentences(outcome.caveats)]


def _setting(text: str | None) -> str:
    return "(not set)" if text is None else text


def _causes(causes: Causes) -> Iterator[str]:
    for one in causes.new:
        cost = "" if one.seconds_lost is None else f", about {duration(one.seconds_lost)}"
        yield f"New: {one.code}{cost}. {one.evidence} {one.advice}"
    yield from (f"Gone: {one.code}. {one.evidence}" for one in causes.gone)


def _reasons(comparison: Comparison) -> Iterator[str]:
    for change in comparison.worse:
        growths = (
            f"{name} {_growth(change.before[name], change.after[name])}"
            for name in change.grew(comparison.tolerance)
        )
        yield f"{comparison.title}, {' '.join(map(str, change.labels))}: {', '.join(growths)}"


def _aside(comparison: Comparison) -> str:
    return "" if comparison.decides else _ASIDE


def _blocks(comparison: Comparison) -> Iterator[Block]:
    shown = comparison.changes[:_TEXT_ROWS]
    quantities = list(shown[0].before)
    headings = [text for name in quantities for text in (name, "now", "change")]
    rows = [
        [
            *map(_label, change.labels),
            *(cell for name in quantities for cell in _cells(change, name)),
        ]
        for change in shown
    ]
    yield Table([*comparison.columns, *headings], rows, text_rows=_TEXT_ROWS)
    if comparison.changed > len(shown):
        yield Note(f"... and {comparison.changed - len(shown):,} more")


def _label(label: str | int) -> Cell:
    return label if isinstance(label, str) else Number(str(label))


def _cells(change: Change, quantity: str) -> list[Cell]:
    old, new = change.before[quantity], change.after[quantity]
    if quantity == "bytes":
        texts = [size(old), size(new)]
    elif quantity == "seconds":
        texts = [duration(old), duration(new)]
    else:
        texts = [
            f"{value:,}" if isinstance(value, int) else f"{value:,.3f}" for value in (old, new)
        ]
    return [*map(Number, texts), Number(_growth(old, new))]


def _growth(old: float, new: float) -> str:
    if old == new:
        return "same"
    if not old or not new:
        return "new" if new else "gone"
    percent = 100 * (new - old) / old
    return f"{percent:+,.1f}%" if abs(percent) >= 0.1 else f"{percent:+.1g}%"
