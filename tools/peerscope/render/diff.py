"""The differences between two runs as text and as JSON."""

from collections.abc import Iterator, Sequence

from peerscope.analyse.diff import Change, Comparison
from peerscope.render.blocks import Block, Cell, Note, Number, Sentences, Table
from peerscope.render.report import SCHEMA, dump_json
from peerscope.render.text import render_text
from peerscope.wording import duration, size

_TEXT_ROWS = 8


def differs(comparisons: Sequence[Comparison]) -> bool:
    return any(comparison.changed and comparison.decides for comparison in comparisons)


def as_text(comparisons: Sequence[Comparison], caveats: Sequence[str], tolerance: float) -> str:
    margin = f" by more than {tolerance:g}%" if tolerance else ""
    same = f"The runs are the same{f', within {tolerance:g}%' if tolerance else ''}."
    verdict = f"The runs differ{margin}." if differs(comparisons) else same
    parts: list[tuple[str, list[Block]]] = [
        (
            f"{one.title}: {one.changed:,} of {one.compared:,} changed{_aside(one)}",
            list(_blocks(one)),
        )
        for one in comparisons
        if one.changed
    ]
    details = render_text([*parts, ("Caveats", [Sentences(caveats)])])
    return f"{verdict}\n\n{details}".rstrip() + "\n"


def as_json(comparisons: Sequence[Comparison], caveats: Sequence[str], tolerance: float) -> str:
    document = {"schema": SCHEMA, "differs": differs(comparisons), "tolerance_percent": tolerance}
    topics = {
        one.key: {
            "compared": one.compared,
            "changed": one.changed,
            **({} if one.decides else {"decides": False}),
            "changes": [
                dict(zip(one.columns, change.labels, strict=True))
                | {"before": change.before, "after": change.after}
                for change in one.changes
            ],
        }
        for one in comparisons
    }
    return dump_json({**document, **topics, "caveats": list(caveats)})


def _aside(comparison: Comparison) -> str:
    return "" if comparison.decides else " (for information)"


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
