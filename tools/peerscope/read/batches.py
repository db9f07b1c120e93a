"""Find and check the snapshots of a few megabytes of files, and their sections, all at once."""

import struct
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from peerscope.model.arrays import Ints, ramps, rows_of
from peerscope.read.sources import HELD_BYTES, Source
from peerscope.snapshots import (
    FORMAT_VERSION,
    LONGEST_SNAPSHOT,
    MAX_RANKS,
    RECORD_BYTES,
    SECTION_HEADER,
    TooLargeError,
    whole_snapshots,
)
from peerscope.spec.stored import HEADERS, SECTIONS

Bytes = NDArray[np.uint8]

_LAYOUT = HEADERS["snapshot"]
_HEADER = np.dtype(_LAYOUT.dtype)
_START = _LAYOUT.magic + struct.pack("<I", FORMAT_VERSION)
_LENGTH = struct.Struct(f"<{_LAYOUT.offset('length')}xI")
_CHECKED_FROM = _LAYOUT.offset("type")
_BATCH_BYTES = 12 << 20
_SEARCHED_BYTES = 1 << 16
REPEATED = -1  # the place of a section that a snapshot has more than once


class Piece(NamedTuple):
    source: int
    start: int
    stop: int


@dataclass(frozen=True, eq=False)
class Batch:
    """The arrays have an entry for each whole snapshot."""

    data: Bytes
    at: Ints  # in `data`
    source: Ints
    offset: Ints  # in its source
    headers: NDArray[Any]
    sections: dict[int, tuple[Ints, Ints]]  # by number: the place in its snapshot, and the bytes


def plan(sources: Sequence[Source]) -> list[list[Piece]]:
    """The pieces of each batch. A small job has one."""
    if sum(one.size for one in sources) <= HELD_BYTES:
        return [[Piece(number, 0, one.size) for number, one in enumerate(sources)]]
    batches: list[list[Piece]] = []
    room = 0
    for piece in (piece for number, one in enumerate(sources) for piece in _pieces(number, one)):
        if (size := piece.stop - piece.start) > room or not batches:
            batches.append([])
            room = _BATCH_BYTES
        batches[-1].append(piece)
        room -= size
    return batches


def _pieces(number: int, source: Source) -> Iterator[Piece]:
    start = 0
    while start < source.size:
        stop = start + _BATCH_BYTES
        while stop < source.size:
            if (found := source.read(stop, _SEARCHED_BYTES).find(_START)) >= 0:
                stop += found
                break
            if (stop := stop + _SEARCHED_BYTES - len(_START)) - start > LONGEST_SNAPSHOT:
                raise TooLargeError(f"{source.path} has no snapshot in {LONGEST_SNAPSHOT:,} bytes")
        yield Piece(number, start, min(stop, source.size))
        start = stop


def read_batch(sources: Sequence[Source], pieces: Sequence[Piece]) -> Batch:
    data = np.empty(sum(one.stop - one.start for one in pieces), np.uint8)
    view, starts = data.data, [0]
    for source, start, stop in pieces:
        target = view[starts[-1] : starts[-1] + stop - start]
        starts.append(starts[-1] + sources[source].read_into(target, start))
    data = data[: starts[-1]]
    places = at = _chain(data, starts)
    if at is None or places is None or (sections := _sections(data, at)) is None:
        data, at, places = _without_damage(sources, pieces, data, starts)
        sections = _sections(data, at) or {}
    piece = np.searchsorted(starts, places, side="right") - 1
    source_of, start_of = np.array([one[:2] for one in pieces], np.int64).reshape(-1, 2).T
    offset = start_of[piece] + places - np.array(starts)[piece]
    return Batch(data, at, source_of[piece], offset, rows_at(data, at, _HEADER), sections)


def rows_at(data: Bytes, places: Ints, layout: np.dtype[Any]) -> NDArray[Any]:
    """A copy of the row that begins at each place."""
    count = max(len(data) - layout.itemsize + 1, 0)
    everywhere: NDArray[Any] = np.ndarray((count,), f"V{layout.itemsize}", data, strides=(1,))
    rows: NDArray[Any] = everywhere[places].view(layout)
    return rows


def gathered(data: Bytes, starts: Ints, sizes: Ints, unit: int) -> Bytes:
    """These stretches end to end, in whole rows of `unit` bytes."""
    counts = sizes // unit
    if (most := int(counts.max(initial=0))) and counts[counts > 0].min() == most:
        return rows_at(data, starts[counts > 0], np.dtype(f"V{most * unit}")).view(np.uint8)
    if len(counts) * 100 < counts.sum():
        return np.concatenate([data[a:b] for a, b in rows_of(starts, starts + counts * unit)])
    places = ramps(starts.astype(np.int64), counts, unit)
    return rows_at(data, places, np.dtype(f"V{unit}")).view(np.uint8)


def _chain(data: Bytes, starts: Sequence[int]) -> Ints | None:
    """Where each snapshot begins, if the pieces hold whole ones and nothing else."""
    view, found, at = data.data, [], 0
    for end in starts[1:]:
        while at <= end - _HEADER.itemsize:
            found.append(at)
            at += max(_LENGTH.unpack_from(view, at)[0], _HEADER.itemsize)
        if at != end:
            return None
    places = np.array(found, np.int64)
    headers = rows_at(data, places, _HEADER)
    is_sound = (rows_at(data, places, np.dtype(f"V{len(_START)}")) == np.void(_START)) & (
        (headers["length"] % 8 == 0) & (headers["length"] >= _HEADER.itemsize)
    )
    is_sound &= (headers["rank"] >= 0) & (headers["rank"] < headers["ranks"])
    is_sound &= headers["ranks"] <= MAX_RANKS
    return places if is_sound.all() and _checksums_hold(data, places, headers["checksum"]) else None


def _checksums_hold(data: Bytes, places: Ints, checksums: NDArray[Any]) -> bool:
    """In one call, since threads would lose more in taking turns between short ones than they gain.

    A checksum's complement after its bytes clears the register of CRC-32, zeros keep it clear, and
    complementing the next word starts it afresh. That takes the place of each header for a moment.
    """
    if not len(places):
        return True
    words = data.view("<u4")
    cells = places[1:, None] // 4 + np.arange(_CHECKED_FROM // 4 + 1)
    saved = words[cells]
    joints = np.zeros_like(saved)
    joints[:, 0], joints[:, -1] = ~checksums[:-1], ~saved[:, -1]
    words[cells] = joints
    found = zlib.crc32(data[_CHECKED_FROM:].data)
    words[cells] = saved
    return found == int(checksums[-1])


def _without_damage(
    sources: Sequence[Source], pieces: Sequence[Piece], data: Bytes, starts: Sequence[int]
) -> tuple[Bytes, Ints, Ints]:
    """The whole snapshots end to end, where each is now, and where it was."""
    places, lengths = [], []
    for piece, start, stop in zip(pieces, starts, starts[1:], strict=False):
        for at, length, _ in whole_snapshots(
            sources[piece.source].path, data[start:stop].tobytes()
        ):
            places.append(start + at)
            lengths.append(length)
    was, sizes = np.array(places, np.int64), np.array(lengths, np.int64)
    return gathered(data, was, sizes, 8), np.cumsum(sizes) - sizes, was


_KNOWN = max(one.number for one in SECTIONS.values()) + 1
_UNITS = np.array([RECORD_BYTES.get(number, 1) for number in range(_KNOWN + 1)])


def _sections(data: Bytes, at: Ints) -> dict[int, tuple[Ints, Ints]] | None:
    """None if one runs past its snapshot, or has half a row that a record needs."""
    headings, ends = data.view("<i8"), np.append(at[1:], len(data))
    places, sizes = np.zeros((2, _KNOWN + 1, len(at)), np.int32)
    row, start, here = np.arange(len(at)), at, at + _HEADER.itemsize
    while True:
        if not (is_left := here < ends).all():
            row, start, here, ends = (one[is_left] for one in (row, start, here, ends))
        if not len(row):
            break
        heading = headings[here >> 3]
        number, size = np.minimum(heading & 0xFFFFFFFF, _KNOWN), heading >> 32 & 0xFFFFFFFF
        here = here + SECTION_HEADER.size
        if (here + size > ends).any() or (size % _UNITS[number]).any():
            return None
        cell = number * len(at) + row
        is_again = places.ravel()[cell] != 0
        places.ravel()[cell] = here - start
        if is_again.any():
            places.ravel()[cell[is_again]] = REPEATED
        sizes.ravel()[cell] += size
        here += size + 7 & ~7
    present = np.flatnonzero(places[:_KNOWN].any(axis=1)).tolist()
    return {number: (places[number], sizes[number]) for number in present}
