"""What a section of a report is made of. The text and HTML renderers each draw every block."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from peerscope import wording
from peerscope.model import Amount, Job, Kind


@dataclass(frozen=True)
class OnTimeline:
    """A call, event or comment that the page's timeline can show. Times are in nanoseconds."""

    rank: int
    name: str
    start: int | None  # since the rank's MPI_Init returned; if None, the length must tell
    length: int = 0  # with no start either, the rank's longest call of that name is meant
    thread: int = 0


@dataclass(frozen=True)
class Number:
    """A table cell that is set to the right. HTML shows `exact` on hover, and `share` as a bar."""

    text: str
    exact: str = ""
    share: float | None = None
    call: OnTimeline | None = None  # it becomes a link, if the page's timeline has this


class Routine(str):
    """A table cell with a routine's name, which leads to one rank's longest call of it."""

    call: OnTimeline

    def __new__(cls, name: str, rank: int) -> "Routine":
        cell = super().__new__(cls, name)
        cell.call = OnTimeline(rank, name, None)
        return cell


class Within(str):
    """A table cell that names a part of the nearest row above that is not one."""


Cell = str | Number


@dataclass(frozen=True)
class RowsOnDemand(Sequence[Sequence[Cell]]):
    """For a table that may have a row for each rank. Only those that are shown are made."""

    length: int
    make: Callable[[int], Sequence[Cell]]

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, at: Any) -> Any:
        chosen = range(self.length)[at]
        return list(map(self.make, chosen)) if isinstance(at, slice) else self.make(chosen)


@dataclass(frozen=True)
class Table:
    """Rows, most important first: text shows `text_rows` of them, and HTML a few hundred."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    text_rows: int = 5
    complete: bool = True  # if not, counting the rows left out would mislead
    folds: bool = True  # False if the last rows matter as much as the first
    wide: bool = False  # text does not shorten its last column
    opens_to: Sequence[Sequence["Block"]] = ()  # on a page, for each of the first rows


@dataclass(frozen=True)
class Note:
    """A paragraph."""

    text: str


@dataclass(frozen=True)
class Sentences:
    """A bulleted list. HTML colours it by its tone."""

    items: Sequence[str]
    tone: Literal["plain", "finding", "caveat"] = "plain"
    evidence: Sequence[Sequence[str]] = ()  # for each item, the titles of sections to lead to


@dataclass(frozen=True)
class Widget:
    """In HTML a template in render/templates, which gets `data`. In text, `lines` as they are."""

    template: str
    data: Mapping[str, object] = field(default_factory=dict)
    lines: Sequence[str] = ()


Block = Table | Note | Sentences | Widget
Part = tuple[str, Sequence[Block]]  # a title, and what stands under it


@dataclass(frozen=True)
class Section:
    """One topic of the report. It yields no blocks, and no keys, if it was not measured."""

    title: str
    blocks: Callable[[Job], Iterator[Block]] = lambda job: iter(())
    json: Callable[[Job], Mapping[str, object]] = lambda job: {}  # top-level keys of the report
    in_text: bool = True  # False if it is only a picture, which text need not work out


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
