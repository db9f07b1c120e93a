"""All whole snapshots of a job as columns, with their facts and their small sections.

The bulky sections of a large run stay on disk.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count, pairwise, starmap
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from peerscope import parallel
from peerscope.model.arrays import Columns, Ints, Mask, float_sums, ramps, rows_of, run_starts
from peerscope.read.batches import REPEATED, Batch, Bytes, gathered, plan, read_batch
from peerscope.read.facts import Facts
from peerscope.read.sources import Source, changed
from peerscope.snapshots import Snapshot, State, split_snapshots, strings_in
from peerscope.spec.stored import SECTIONS

R = TypeVar("R")

# The last row of `uses`, which has the totals.
LAST_USES = "last_uses"
_KEPT = (
    *("groups", "communicators", "time", "usage", "life", "process", "stops", "long_waits"),
    *("last_calls", "pending", LAST_USES),
)
_ON_DISK = ("traffic", "sizes", "uses", "course", "algorithms", "stacks", "last_stacks")
# Reading on over a gap of up to this size is quicker than another call.
_GAP_BYTES, _READ_BYTES = 1 << 15, 1 << 23


@dataclass(frozen=True, eq=False)
class Headers(Columns):
    source: Ints
    offset: Ints
    length: Ints
    checksum: Ints
    state: Ints
    rank: Ints
    ranks: Ints
    started: Ints
    taken: Ints
    names: Ints  # a position in `Index.name_lists`


@dataclass(eq=False)
class Index:
    sources: Sequence[Source]
    headers: Headers
    facts: Facts
    name_lists: Sequence[Sequence[str]]
    sizes: dict[str, Ints]  # the bytes of each section that some snapshot has
    places: dict[str, Ints]  # where it begins in its snapshot
    kept: dict[str, Bytes] = field(default_factory=dict)  # all snapshots' end to end
    batch: Batch | None = None  # if all of it is in memory

    @property
    def all(self) -> "Snapshots":
        return Snapshots(self, np.arange(len(self.headers), dtype=np.int32))

    def damage(self) -> Iterator[tuple[Source, int]]:
        """The files with bytes that belong to no whole snapshot."""
        whole = float_sums(self.headers.source, self.headers.length, len(self.sources))
        for source, size in zip(self.sources, whole.tolist(), strict=True):
            if source.size > size:
                yield source, source.size - int(size)

    def forget(self, *sections: str) -> None:
        """A large run has no room for both a section and its table."""
        for name in sections if self.batch is None else ():
            self.kept.pop(name, None)
            self.sizes.pop(name, None)


@dataclass(frozen=True, eq=False)
class Snapshots:
    """Some of an index's, in any order. Arrays have an entry for each."""

    index: Index
    rows: Ints

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Snapshot]:
        return (self.parsed(at) for at in range(len(self)))

    def take(self, which: Ints | Mask | slice) -> "Snapshots":
        return Snapshots(self.index, self.rows[which])

    def __add__(self, other: "Snapshots") -> "Snapshots":
        return Snapshots(self.index, np.concatenate([self.rows, other.rows]))

    def only(self, *sections: str) -> "Snapshots":
        """They can read these sections, and keep nothing else of the index in memory."""
        index = self.index
        unread = np.broadcast_to(np.int8(0), len(index.headers))
        headers = replace(
            index.headers, checksum=unread, ranks=unread, started=unread, taken=unread
        )
        sizes, places = (
            {name: of[name] for name in sections if name in of}
            for of in (index.sizes, index.places)
        )
        lean = Index(
            index.sources,
            headers,
            Facts.of_sections([]),
            index.name_lists,
            sizes,
            places,
            batch=index.batch,
        )
        return Snapshots(lean, self.rows)

    def header(self, column: str) -> Ints:
        found: Ints = getattr(self.index.headers, column)[self.rows]
        return found

    @cached_property
    def rank(self) -> Ints:
        return self.header("rank")

    def of_type(self, state: int) -> Mask:
        found: Mask = self.header("state") == int(state)
        return found

    def path(self, at: int) -> Path:
        return self.index.sources[int(self.index.headers.source[self.rows[at]])].path

    def fact(self, key: str) -> tuple[Sequence[str], Ints]:
        """The distinct values, and which is each snapshot's last; -1 if it has none."""
        return self.index.facts.last(key, self.rows)

    def has_fact(self, key: str, value: str | None = None) -> Mask:
        values, which = self.fact(key)
        return np.array([*(value in (None, one) for one in values), False])[which]

    def said(self, key: str) -> dict[str, Ints]:
        """For each value of a fact that may be repeated, the positions of those that have it."""
        return self.index.facts.every(key, self.rows)

    def facts_of(self, at: int) -> Mapping[str, Sequence[str]]:
        return self.index.facts.of(int(self.rows[at]))

    def names(self) -> tuple[Sequence[Sequence[str]], Ints]:
        """Lists of names, and which each snapshot has."""
        return self.index.name_lists, self.header("names")

    def sizes(self, section: str) -> Ints:
        sizes = self.index.sizes.get(section)
        return np.zeros(len(self), np.int32) if sizes is None else sizes[self.rows]

    def has(self, section: str) -> Mask:
        return self.sizes(section) > 0

    def parsed(self, at: int) -> Snapshot:
        headers, row, batch = self.index.headers, self.rows[at], self.index.batch
        source, length = self.index.sources[headers.source[row]], int(headers.length[row])
        if batch:
            data = batch.data[batch.at[row] : batch.at[row] + length].tobytes()
        else:
            data = source.read(int(headers.offset[row]), length)
        if not (found := split_snapshots(source.path, data)[0]):
            raise changed(source.path)
        return found[0]

    def sections(self, *names: str) -> list[Bytes]:
        """Of each, all these snapshots' rows end to end. Several take one reading of the files."""
        found = {name: self._in_memory(name) for name in names}
        if stored := [name for name, data in found.items() if data is None]:
            found |= zip(stored, self._from_files(stored), strict=True)
        return [data for data in found.values() if data is not None]

    def _in_memory(self, name: str) -> Bytes | None:
        index, sizes = self.index, self.sizes(name)
        if not sizes.any():
            return np.zeros(0, np.uint8)
        if (kept := index.kept.get(name)) is not None:
            having = self.rows[sizes > 0]
            whole = index.sizes[name] // _unit(name) * _unit(name)
            if np.array_equal(having, np.flatnonzero(index.sizes[name])):
                return kept
            return gathered(kept, (np.cumsum(whole) - whole)[self.rows], sizes, _unit(name))
        if ((places := index.places[name][self.rows]) == REPEATED).any():
            parts = (one.take("uses" if name == LAST_USES else name) for one in self)
            tails = (
                part[len(part) - size :] for part, size in zip(parts, sizes.tolist(), strict=True)
            )
            whole_rows = (one[: len(one) - len(one) % _unit(name)] for one in tails)
            return np.frombuffer(bytearray().join(whole_rows), np.uint8)
        if index.batch is None:
            return None
        return gathered(index.batch.data, index.batch.at[self.rows] + places, sizes, _unit(name))

    def _one_by_one(self, name: str) -> Bytes:
        """Long sections are read straight to their places."""
        sizes, start = self.sizes(name), self.header("offset") + self.index.places[name][self.rows]
        sizes = (sizes - sizes % _unit(name)).astype(np.int64)
        data = np.empty(sizes.sum(), np.uint8)
        for source, at, stop, size in rows_of(self.header("source"), start, sizes.cumsum(), sizes):
            self.index.sources[source].read_all(data.data[stop - size : stop], at)
        return data

    def _from_files(self, names: Sequence[str]) -> list[Bytes]:
        index, source, offset = self.index, self.header("source"), self.header("offset")
        if sum(int(self.sizes(name).sum()) for name in names) > _GAP_BYTES * len(self):
            return list(map(self._one_by_one, names))
        order = np.lexsort((offset, source))
        rows, source, offset = self.rows[order], source[order], offset[order]
        sizes = np.array([index.sizes[name][rows] for name in names], np.int64)
        starts = np.array([index.places[name][rows] for name in names]) + offset
        stop = (starts + sizes).max(axis=0)
        start = np.where(sizes > 0, starts, stop).min(axis=0)
        is_apart = np.append(False, start[1:] - stop[:-1] > _GAP_BYTES)
        firsts = run_starts(source, np.cumsum(is_apart), offset // _READ_BYTES)
        lasts = np.append(firsts[1:], len(rows)) - 1
        lengths = stop[lasts] - start[firsts]
        before = np.cumsum(lengths) - lengths
        fills = np.append(run_starts(before // _READ_BYTES), len(firsts))
        buffer = np.empty(int(np.add.reduceat(lengths, fills[:-1]).max()), np.uint8)
        parts: list[list[Bytes]] = [[] for _ in names]
        for reads in starmap(slice, pairwise(fills.tolist())):
            place = before[reads] - before[reads.start]
            for file, at, to, length in rows_of(
                source[firsts[reads]], start[firsts[reads]], place, lengths[reads]
            ):
                index.sources[file].read_all(buffer.data[to : to + length], at)
            some = slice(firsts[reads][0], lasts[reads][-1] + 1)
            shift = ramps(place - start[firsts[reads]], lasts[reads] - firsts[reads] + 1)
            for name, of_name, begin, size in zip(names, parts, starts, sizes, strict=True):
                of_name.append(gathered(buffer, begin[some] + shift, size[some], _unit(name)))
        joined = [np.concatenate(one) if len(one) > 1 else one[0] for one in parts]
        if np.array_equal(rows, self.rows):
            return joined
        back = np.argsort(order)
        return [
            gathered(data, (np.cumsum(whole) - whole)[back], whole[back], _unit(name))
            for name, data, size in zip(names, joined, sizes, strict=True)
            for whole in [size - size % _unit(name)]
        ]


def read_index(sources: Sequence[Source], visit: Callable[[Snapshots], R]) -> tuple[Index, list[R]]:
    """Also what `visit` makes of each batch, while all its sections are at hand."""

    def index_of(pieces: Any) -> tuple[Index, R]:
        index = _of_batch(sources, read_batch(sources, pieces))
        visited = visit(index.all)
        if len(batches) > 1:
            names = [name for name in _KEPT if name in index.sizes]
            index.kept, index.batch = (
                dict(zip(names, index.all.sections(*names), strict=True)),
                None,
            )
        return index, visited

    batches = plan(sources)
    joined, results = _Joined(len(batches)), []
    for index, visited in parallel.in_order(index_of, batches, "reading"):
        results.append(visited)
        if len(batches) == 1:
            return index, results
        joined.add(index)
    return joined.index(sources), results


def _unit(section: str) -> int:
    return SECTIONS["uses" if section == LAST_USES else section].struct.size


def _of_batch(sources: Sequence[Source], batch: Batch) -> Index:
    sections = {name: batch.sections.get(one.number) for name, one in SECTIONS.items()}
    places = {name: one[0] for name, one in sections.items() if one}
    sizes = {name: one[1] for name, one in sections.items() if one}
    if "uses" in sizes:
        sizes[LAST_USES] = np.minimum(sizes["uses"], _unit("uses"))
        last = places["uses"] + sizes["uses"] - sizes[LAST_USES]
        places[LAST_USES] = np.where(places["uses"] == REPEATED, REPEATED, last)
    stored = batch.headers
    state = np.minimum(stored["type"], 100).astype(np.int8)

    def texts(section: str, is_wanted: Mask | bool) -> list[bytes]:
        if section not in sizes:
            return [b""] * len(state)
        view, start = batch.data.data, batch.at + places[section]
        found = [view[a:b].tobytes() for a, b in rows_of(start, start + sizes[section] * is_wanted)]
        for row in np.flatnonzero((places[section] == REPEATED) & is_wanted).tolist():
            data = view[batch.at[row] :][: stored["length"][row]].tobytes()
            one = split_snapshots(Path(), data)[0][0]
            found[row] = one.sections[SECTIONS[section].number]
        return found

    # The other types are parsed one by one, if at all, and may have very many names.
    lists = defaultdict[bytes, int](count().__next__)
    names = list(map(lists.__getitem__, texts("names", state <= State.PHASE.value)))
    columns = [
        batch.source.astype(np.int32),
        batch.offset,
        stored["length"].astype(np.int64),
        stored["checksum"].view(np.int32).copy(),
        state,
        *(stored[one].copy() for one in ("rank", "ranks", "started", "taken")),
        np.array(names, np.int32),
    ]
    headers = Headers(*columns)
    facts = Facts.of_sections(texts("facts", True))
    return Index(sources, headers, facts, list(map(strings_in, lists)), sizes, places, batch=batch)


class _Column:
    """Joining a list of arrays would need the memory twice. Room that is not used takes none."""

    def __init__(self, like: NDArray[Any], batches: int) -> None:
        self._values, self._filled = np.zeros(2 * len(like) * batches, like.dtype), 0

    def put(self, values: NDArray[Any], at: int | None = None) -> None:
        at = self._filled if at is None else at
        if (stop := at + len(values)) > len(self._values):
            earlier, self._values = self.values, np.zeros(2 * stop, values.dtype)
            self._values[: len(earlier)] = earlier
        self._values[at:stop], self._filled = values, stop

    @property
    def values(self) -> NDArray[Any]:
        return self._values[: self._filled]


class _Joined:
    def __init__(self, batches: int) -> None:
        self._batches = batches
        self._columns: dict[tuple[str, str], _Column] = {}
        self._lists = defaultdict[Sequence[str], int](count().__next__)
        self._facts = defaultdict[bytes, int](count().__next__)
        self._count = 0

    def add(self, index: Index) -> None:
        lists = np.array([self._lists[one] for one in index.name_lists], np.int32)
        facts = np.array(list(map(self._facts.__getitem__, index.facts.texts)), np.int32)
        for name, column in vars(index.headers).items():
            self._append("headers", name, lists[column] if name == "names" else column)
        self._append("facts", "counts", index.facts.counts)
        self._append("facts", "which", facts[index.facts.which], is_by_snapshot=False)
        for name in (one for one in (*_KEPT, *_ON_DISK) if one in index.sizes):
            self._append("sizes", name, index.sizes[name])
            if name in _KEPT:
                self._append("kept", name, index.kept[name], is_by_snapshot=False)
            else:
                self._append("places", name, index.places[name])
        self._count += len(index.headers)

    def index(self, sources: Sequence[Source]) -> Index:
        tables: defaultdict[str, dict[str, NDArray[Any]]] = defaultdict(dict)
        for (table, name), column in self._columns.items():
            if table in ("sizes", "places"):
                column.put(column.values[:0], self._count)
            tables[table][name] = column.values
        facts = Facts(list(self._facts), **tables["facts"])
        headers, lists = Headers(**tables["headers"]), list(self._lists)
        return Index(
            sources, headers, facts, lists, tables["sizes"], tables["places"], tables["kept"]
        )

    def _append(
        self, table: str, name: str, values: NDArray[Any], is_by_snapshot: bool = True
    ) -> None:
        if (table, name) not in self._columns:
            self._columns[table, name] = _Column(values, self._batches)
        # Earlier batches may have lacked the section.
        self._columns[table, name].put(values, self._count if is_by_snapshot else None)
