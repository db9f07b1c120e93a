"""Write one location's event file of an OTF2 archive, many events at a time.

A call of the library's Python binding costs more than all the rest of an export, so these files are
encoded here. After its type, and in most types its length, a record has bytes and *integers*: a
byte that says how many follow, and those, lowest first. All bits set is the one byte 0xFF.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

import numpy as np

from peerscope.model.arrays import Ints, Mask

CHUNK_BYTES = 2**18

# Its type, the mark of little-endian numbers, and the numbers of its first and last event.
_CHUNK_HEADER = struct.Struct("<BBQQ")
_TIMESTAMP = struct.Struct("<BQ")
_CHUNK_TYPE, _LITTLE_ENDIAN, _TIMESTAMP_TYPE = 3, 0x42, 5
_END_OF_FILE = b"\2\1"
_ALL_BITS = 0xFF
_LEAST_OF_LENGTH = np.array([256**length for length in range(8)], np.uint64)
_KEPT = np.arange(9) <= np.arange(9)[:, None]


class Type(Enum):
    """In the fields, b is a byte, i an integer of 32 bits, q one of 64, and - the length."""

    # Of the next record, and no event itself: their number, then name, type and value of each.
    ATTRIBUTES = 6, "-iibqibq"
    ENTER = 12, "i"
    LEAVE = 13, "i"
    SEND = 14, "-iiiq"
    ISEND = 15, "-iiiqq"
    ISEND_COMPLETE = 16, "q"
    IRECV_REQUEST = 17, "q"
    RECV = 18, "-iiiq"
    IRECV = 19, "-iiiqq"
    REQUEST_CANCELLED = 21, "q"
    COLLECTIVE_BEGIN = 22, "-"
    COLLECTIVE_END = 23, "-biiqq"
    PARAMETER_STRING = 32, "-ii"
    RMA_WIN_CREATE = 35, "-i"
    RMA_WIN_DESTROY = 36, "-i"
    RMA_COLLECTIVE_BEGIN = 37, "-"
    RMA_COLLECTIVE_END = 38, "-biiiqq"
    RMA_GROUP_SYNC = 39, "-iii"
    RMA_REQUEST_LOCK = 40, "-iiqb"
    RMA_RELEASE_LOCK = 43, "-iiq"
    RMA_SYNC = 44, "-iib"
    RMA_PUT = 46, "-iiqq"
    RMA_GET = 47, "-iiqq"
    RMA_ATOMIC = 48, "-iibqqq"
    RMA_COMPLETE = 50, "-iq"  # of a nonblocking operation, as all of MPI's are
    NONBLOCKING_COLLECTIVE_REQUEST = 85, "-q"
    NONBLOCKING_COLLECTIVE_COMPLETE = 86, "-biiqqq"

    def __init__(self, number: int, fields: str) -> None:
        self.number, self.fields = number, fields


@dataclass(frozen=True)
class Records:
    """Some of one type. Those of the same row are written in the order in which they are given."""

    type: Type
    rows: Ints  # in the batch
    fields: Sequence[Ints | int]  # in the order of the library's OTF2_EvtWriter_* functions


class EventFile:
    """It is open only while it is written: there may be more than a process may have open."""

    def __init__(self, path: Path) -> None:
        self.events = 0
        self._path = path
        self._chunk = 0  # where the last one starts
        self._first = 1  # the number of its first event
        self._end = _CHUNK_HEADER.size
        self._time = -1
        path.write_bytes(self._header() + _END_OF_FILE)

    def append(self, parts: Sequence[Records], time_of_row: Ints) -> None:
        """The file is whole after each call."""
        rows = np.concatenate([part.rows for part in parts])
        order = np.argsort(rows, kind="stable")
        time = time_of_row[rows[order]]
        stamped = np.diff(time, prepend=self._time) != 0
        self._time = int(time[-1])
        data, starts = _encoded(parts, order, time, stamped)
        are_events = [part.type != Type.ATTRIBUTES for part in parts]
        is_event = np.repeat(are_events, [len(part.rows) for part in parts])[order]
        counts = np.append(0, np.cumsum(is_event))

        with self._path.open("r+b") as file:
            done = 0
            while True:
                room = self._chunk + CHUNK_BYTES - len(_END_OF_FILE) - self._end
                stop = int(np.searchsorted(starts, starts[done] + room, "right")) - 1
                stop -= stop > done and not is_event[stop - 1]
                self.events += int(counts[stop] - counts[done])
                file.seek(self._chunk)
                file.write(self._header())
                file.seek(self._end)
                self._end += file.write(data[starts[done] : starts[stop]])
                if (done := stop) == len(time):
                    file.write(_END_OF_FILE)
                    return
                # Zeros end a chunk. The next must be readable alone, so it starts with the time.
                self._chunk, self._first = self._chunk + CHUNK_BYTES, self.events + 1
                file.write(bytes(self._chunk - self._end) + self._header())
                file.write(b"" if stamped[done] else _TIMESTAMP.pack(_TIMESTAMP_TYPE, time[done]))
                self._end = file.tell()

    def _header(self) -> bytes:
        return _CHUNK_HEADER.pack(_CHUNK_TYPE, _LITTLE_ENDIAN, self._first, self.events)


def _encoded(
    parts: Sequence[Records], order: Ints, time: Ints, stamped: Mask
) -> tuple[bytes, Ints]:
    """The records in this order, and where each starts and the last ends.

    Everything in a file is a *token*: one byte, and then some of the bytes of a value.
    """
    widths = [1 + len(part.fields) for part in parts]
    tokens = np.repeat(widths, [len(part.rows) for part in parts])[order] + stamped
    firsts = np.append(0, np.cumsum(tokens))
    table = np.zeros(firsts[-1], [("byte", "u1"), ("value", "<u8")])
    lengths = np.zeros(len(table), np.int64)
    byte, value = table["byte"], table["value"]
    stamps = firsts[:-1][stamped]
    byte[stamps], value[stamps], lengths[stamps] = _TIMESTAMP_TYPE, time[stamped], 8

    heads = np.zeros(len(order), np.int64)
    heads[order] = firsts[:-1] + stamped
    for part in parts:
        head, heads = heads[: len(part.rows)], heads[len(part.rows) :]
        form, length = part.type.fields, np.full(len(head), len(part.fields))
        for offset, (sort, field) in enumerate(zip(form.lstrip("-"), part.fields, strict=False), 1):
            at = head + offset
            if sort == "b":
                byte[at] = field
                continue
            full = np.uint64(2**32 - 1 if sort == "i" else 2**64 - 1)
            value[at] = numbers = np.asarray(field).astype(np.uint64) & full
            used = np.searchsorted(_LEAST_OF_LENGTH, numbers, "right") * (numbers != full)
            byte[at], lengths[at] = np.where(numbers == full, _ALL_BITS, used), used
            length += used
        byte[head], value[head], lengths[head] = part.type.number, length, form.startswith("-")
    data = table.view(np.uint8).reshape(-1, 9)[_KEPT.take(lengths, axis=0)]
    return data.tobytes(), np.append(0, np.cumsum(lengths + 1))[firsts]
