"""A trace as an OTF2 archive. The OTF2 library writes all but the event files."""

import ctypes
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import _otf2 as otf2
import numpy as np

from peerscope import progress
from peerscope.analyse.replay import Replay
from peerscope.errors import PeerscopeError
from peerscope.external.otf2_definitions import Definitions, each
from peerscope.external.otf2_events import CHUNK_BYTES, EventFile, Records, Type
from peerscope.external.otf2_windows import Windows
from peerscope.model.arrays import Ints
from peerscope.model.trace import (
    FIGURES,
    FOREIGN,
    NO_ROOT,
    ROOT_IN_OWN_GROUP,
    ROOT_IS_SELF,
    Batch,
    Event,
    Events,
    Track,
)

_DEFINITION_CHUNK = 2**22
_OF_REQUEST = {
    Event.POST: Type.IRECV_REQUEST,
    Event.SEND_COMPLETE: Type.ISEND_COMPLETE,
    Event.CANCELLED: Type.REQUEST_CANCELLED,
}
_ROOTS = {
    FOREIGN: otf2.COLLECTIVE_ROOT_NONE.value,
    NO_ROOT: otf2.COLLECTIVE_ROOT_NONE.value,
    ROOT_IS_SELF: otf2.COLLECTIVE_ROOT_SELF.value,
    ROOT_IN_OWN_GROUP: otf2.COLLECTIVE_ROOT_THIS_GROUP.value,
}
_ATOMICS = {
    "MPI_Accumulate": otf2.RMA_ATOMIC_TYPE_ACCUMULATE.value,
    "MPI_Get_accumulate": otf2.RMA_ATOMIC_TYPE_FETCH_AND_ACCUMULATE.value,
    "MPI_Fetch_and_op": otf2.RMA_ATOMIC_TYPE_FETCH_AND_ACCUMULATE.value,
    "MPI_Compare_and_swap": otf2.RMA_ATOMIC_TYPE_COMPARE_AND_SWAP.value,
}


def write_archive(replay: Replay, nodes: Sequence[str], folder: Path, name: str) -> None:
    """Writes folder/NAME.otf2 and what belongs to it. `nodes` has each rank's."""
    try:
        archive = otf2.Archive_Open(
            str(folder),
            name,
            otf2.FILEMODE_WRITE,
            CHUNK_BYTES,
            _DEFINITION_CHUNK,
            otf2.SUBSTRATE_POSIX,
            otf2.COMPRESSION_NONE,
        )
        flushing = otf2.FlushCallbacks(pre_flush=_always_flush, post_flush=None)
        otf2.Archive_SetFlushCallbacks(archive, flushing, None)
        memory = _OneChunkEach()
        otf2.Archive_SetMemoryCallbacks(archive, memory.callbacks, None)
        otf2.Archive_SetSerialCollectiveCallbacks(archive)
        otf2.Archive_SetCreator(archive, "peerscope")
        _fill(archive, replay, nodes, folder / name)
        otf2.Archive_SetDescription(archive, " ".join(replay.notes()))
        otf2.Archive_Close(archive)
    except otf2.Error as error:
        raise PeerscopeError(f"the OTF2 library could not write to {folder}: {error}") from error


def _always_flush(*_: object) -> Any:
    return otf2.FLUSH


class _OneChunkEach:
    """Left to itself, the library fills 128 MB before it writes anything."""

    def __init__(self) -> None:
        self._chunks: dict[tuple[int, int], ctypes.Array[ctypes.c_char]] = {}
        # The binding's own types for these two lack the first parameter.
        common = ctypes.c_void_p, ctypes.c_uint8, ctypes.c_uint64, ctypes.c_void_p
        self._functions = (
            ctypes.CFUNCTYPE(ctypes.c_void_p, *common, ctypes.c_uint64)(self._allocate),
            ctypes.CFUNCTYPE(None, *common, ctypes.c_bool)(self._free),
        )
        fields = zip(self._functions, otf2.MemoryCallbacks._fields_, strict=True)
        self.callbacks = otf2.MemoryCallbacks(*(ctypes.cast(f, kind) for f, (_, kind) in fields))

    def _allocate(self, _: int, file: int, location: int, __: int, size: int) -> int | None:
        if (file, location) in self._chunks:
            return None
        self._chunks[file, location] = ctypes.create_string_buffer(size)
        return ctypes.addressof(self._chunks[file, location])

    def _free(self, _: int, file: int, location: int, *__: object) -> None:
        self._chunks.pop((file, location), None)


def _fill(archive: Any, replay: Replay, nodes: Sequence[str], folder: Path) -> None:
    writer = otf2.Archive_GetGlobalDefWriter(archive)
    definitions = Definitions(writer, nodes, replay.regions, replay.communicators)
    # A rank's first thread has the rank as its number.
    tracks = [Track(rank, 0) for rank in range(len(nodes))]
    tracks += [track for track in replay.tracks if track.stream != 0]
    files = {track: EventFile(folder / f"{number}.evt") for number, track in enumerate(tracks)}
    windows = {track: Windows(definitions, track.rank) for track in tracks}
    length = 0
    for track, batch in replay:
        length = max(length, int(batch.events.time[-1]))
        records = *windows[track].records(batch.events), *_records(batch, definitions)
        if parts := [part for part in records if len(part.rows)]:
            files[track].append(parts, batch.events.time)
    otf2.GlobalDefWriter_WriteClockProperties(writer, 10**9, 0, length, otf2.UNDEFINED_TIMESTAMP)
    definitions.write_locations({track: file.events for track, file in files.items()})

    otf2.Archive_OpenDefFiles(archive)
    for number in progress.track(range(len(tracks)), "writing"):
        otf2.Archive_CloseDefWriter(archive, otf2.Archive_GetDefWriter(archive, number))
    otf2.Archive_CloseDefFiles(archive)


def _records(batch: Batch, definitions: Definitions) -> Iterator[Records]:
    events = batch.events
    for what in np.flatnonzero(np.bincount(events.what)).tolist():
        rows = np.flatnonzero(events.what == what)
        if what in (Event.ENTER, Event.LEAVE):
            region = each(definitions.region, events.region[rows])
            yield Records(Type.ENTER if what == Event.ENTER else Type.LEAVE, rows, [region])
        elif what in (Event.SEND, Event.RECEIVE):
            yield from _messages(what, events, rows[events.peer[rows] >= 0], definitions)
        elif what in (Event.COLLECTIVE_BEGIN, Event.COLLECTIVE_END):
            yield from _collectives(what, events, rows, definitions)
        elif what == Event.ACCESS:
            yield from _accesses(events, rows[events.peer[rows] >= 0], definitions)
        elif what == Event.REMARK:
            yield from _remarks(batch, rows, definitions)
        elif what in FIGURES:
            fields: list[Ints | int] = [len(FIGURES[what])]
            for name, values in zip(FIGURES[what], (events.sent, events.received), strict=False):
                fields += definitions.attribute(name), otf2.TYPE_UINT64.value, values[rows]
            yield Records(Type.ATTRIBUTES, rows, fields)
        elif what in _OF_REQUEST:
            rows = rows[events.peer[rows] != FOREIGN]
            yield Records(_OF_REQUEST[what], rows, [events.request[rows]])


def _by_request(
    blocking: Type, nonblocking: Type, events: Events, rows: Ints, *fields: Ints
) -> Iterator[Records]:
    request = events.request[rows]
    yield Records(blocking, rows[request == 0], [field[request == 0] for field in fields])
    yield Records(nonblocking, rows[request > 0], [one[request > 0] for one in (*fields, request)])


def _messages(what: int, events: Events, rows: Ints, definitions: Definitions) -> Iterator[Records]:
    comm = events.comm[rows]
    peer = each(definitions.position, comm, events.peer[rows])
    fields = peer, each(definitions.communicator, comm), events.tag[rows]
    if what == Event.SEND:
        return _by_request(Type.SEND, Type.ISEND, events, rows, *fields, events.sent[rows])
    return _by_request(Type.RECV, Type.IRECV, events, rows, *fields, events.received[rows])


def _collectives(
    what: int, events: Events, rows: Ints, definitions: Definitions
) -> Iterator[Records]:
    def operation_of(region: int) -> int:
        """OTF2 has none for the neighbour collectives, which are then plain regions."""
        name = definitions.regions[region].base.removeprefix("MPI_").upper()
        known = getattr(otf2, f"COLLECTIVE_OP_{name}", None)
        return -1 if known is None else int(known.value)

    def root_of(comm: int, root: int) -> int:
        return int(_ROOTS[root]) if root < 0 else definitions.position(comm, root)

    operation = each(operation_of, events.region[rows])
    rows, operation = rows[operation >= 0], operation[operation >= 0]
    if what == Event.COLLECTIVE_BEGIN:
        return _by_request(Type.COLLECTIVE_BEGIN, Type.NONBLOCKING_COLLECTIVE_REQUEST, events, rows)
    one = events.take(rows)
    where = each(definitions.communicator, one.comm), each(root_of, one.comm, one.peer)
    types = Type.COLLECTIVE_END, Type.NONBLOCKING_COLLECTIVE_COMPLETE
    return _by_request(*types, events, rows, operation, *where, one.sent, one.received)


def _accesses(events: Events, rows: Ints, definitions: Definitions) -> Iterator[Records]:
    for region in np.unique(events.region[rows]).tolist():
        routine, own = definitions.regions[region].base, rows[events.region[rows] == region]
        one = events.take(own)
        where = each(definitions.window, one.comm), each(definitions.position, one.comm, one.peer)
        if routine == "MPI_Put":
            yield Records(Type.RMA_PUT, own, [*where, one.sent, one.message])
        elif routine == "MPI_Get":
            yield Records(Type.RMA_GET, own, [*where, one.received, one.message])
        elif routine in _ATOMICS:
            sizes = one.sent, one.received
            yield Records(Type.RMA_ATOMIC, own, [*where, _ATOMICS[routine], *sizes, one.message])


def _remarks(batch: Batch, rows: Ints, definitions: Definitions) -> Iterator[Records]:
    region = each(definitions.region, batch.events.region[rows])
    strings = np.array([definitions.string(text) for text in batch.texts if text], np.int64)
    worded = rows[[bool(text) for text in batch.texts]]
    yield Records(Type.ENTER, rows, [region])
    yield Records(Type.PARAMETER_STRING, worded, [definitions.text_parameter, strings])
    yield Records(Type.LEAVE, rows, [region])
