"""What a section of a report is made of. The text and HTML renderers each draw every block."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Literal

from peerscope import wording
from peerscope.model import Amount, Job, Kind


@dataclass(frozen=True)
class Number:
    """A table cell that is set to the right. HTML shows `exact` on hover, and `share` as a bar."""

    text: str
    exact: str = ""
    share: float | None = None


Cell = str | Number


@dataclass(frozen=True)
class Table:
    """Rows, most important first: text shows `text_rows` of them, and HTML a few hundred."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    text_rows: int = 5
    complete: bool = True  # if not, counting the rows left out would mislead


@dataclass(frozen=True)
class Note:
    """A paragraph."""

    text: str


@dataclass(frozen=True)
class Sentences:
    """A bulleted list. HTML colours it by its tone."""

    items: Sequence[str]
    tone: Literal["plain", "finding", "caveat"] = "plain"


@dataclass(frozen=True)
class Widget:
    """HTML only: a template in render/templates, which gets `data`."""

    template: str
    data: Mapping[str, object] = field(default_factory=dict)


Block = Table | Note | Sentences | Widget


@dataclass(frozen=True)
class Section:
    """One topic of the report. It yields no blocks, and no keys, if it was not measured."""

    title: str
    blocks: Callable[[Job], Iterator[Block]] = lambda job: iter(())
    json: Callable[[Job], Mapping[str, object]] = lambda job: {}  # top-level keys of the report
    in_text: bool = True  # False keeps it to HTML, so that the text fits one screen


def size_cell(count: int, whole: int | None = None) -> Number:
    """Bytes, with a bar if `whole` is given."""
    return Number(wording.size(count), f"{count:,} bytes", count / whole if whole else None)


def count_cell(count: int, whole: int | None = None) -> Number:
    return Number(f"{count:,}", share=count / whole if whole else None)


def known(**fields: object) -> dict[str, object]:
    """For JSON, which leaves out what is not known."""
    return {key: value for key, value in fields.items() if value is not None}


def amounts_json(amounts: Mapping[Kind, Amount]) -> dict[str, object]:
    return {kind: asdict(amount) for kind, amount in amounts.items()}


def amount_cells(amounts: Mapping[Kind, Amount]) -> list[Cell]:
    """A column for each kind."""
    return [
        Number(
            wording.size(amount.bytes) if amount else "-",
            f"{amount.bytes:,} bytes in {wording.counted(amount.messages, 'message')}",
        )
        for amount in amounts.values()
    ]
