"""A trace as an OTF2 archive, through the Python binding of the OTF2 library.

The library keeps megabytes and an open file for each location that it is writing. So the events go
to a scratch file first, and from there into the archive one location at a time.
"""

import ctypes
import marshal
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import IO, Any

import _otf2 as otf2

from peerscope import progress
from peerscope.analyse.replay import Replay
from peerscope.errors import PeerscopeError
from peerscope.model.trace import (
    FOREIGN,
    NO_ROOT,
    ROOT_IN_OWN_GROUP,
    ROOT_IS_SELF,
    Access,
    Collective,
    Enter,
    Event,
    Leave,
    Progress,
    Receive,
    Remark,
    Send,
    Track,
)
from peerscope.render.otf2_definitions import Definitions

_EVENT_CHUNK, _DEFINITION_CHUNK = 2**18, 2**22
_BATCH = 256
_STEPS = {
    "receive posted": "MpiIrecvRequest",
    "send complete": "MpiIsendComplete",
    "cancelled": "MpiRequestCancelled",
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

# The name of an OTF2 event and its arguments after the time.
_Record = tuple[str, tuple[int, ...]]
# The same, with the time and the attributes.
_Row = tuple[str, tuple[int, ...], int, dict[int, int] | None]


def write_archive(replay: Replay, nodes: Sequence[str], folder: Path, name: str) -> None:
    """Writes folder/NAME.otf2 and what belongs to it. `nodes` has each rank's."""
    try:
        archive = otf2.Archive_Open(
            str(folder),
            name,
            otf2.FILEMODE_WRITE,
            _EVENT_CHUNK,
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
        with tempfile.TemporaryFile(dir=folder) as scratch:
            _fill(archive, replay, nodes, _Spool(scratch))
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


class _Spool:
    def __init__(self, file: IO[bytes]) -> None:
        self.counts: Counter[Track] = Counter()
        self._file = file
        self._batches: defaultdict[Track, list[_Row]] = defaultdict(list)
        self._places: defaultdict[Track, list[tuple[int, int]]] = defaultdict(list)

    def add(self, track: Track, row: _Row) -> None:
        self.counts[track] += 1
        (batch := self._batches[track]).append(row)
        if len(batch) == _BATCH:
            self._places[track].append((self._file.tell(), self._file.write(marshal.dumps(batch))))
            batch.clear()

    def rows(self, track: Track) -> Iterator[_Row]:
        for offset, length in self._places[track]:
            self._file.seek(offset)
            yield from marshal.loads(self._file.read(length))
        yield from self._batches[track]


def _fill(archive: Any, replay: Replay, nodes: Sequence[str], spool: _Spool) -> None:
    writer = otf2.Archive_GetGlobalDefWriter(archive)
    definitions = Definitions(writer, nodes)
    translator = _Translator(definitions)
    spool.counts.update({Track(rank, 0): 0 for rank in range(len(nodes))})
    length = 0
    for track, time, event in replay:
        length = max(length, time)
        figures = event.figures if isinstance(event, Leave) else None
        attributes = {definitions.attribute(k): v for k, v in figures.items()} if figures else None
        for name, arguments in translator.records(event):
            spool.add(track, (name, arguments, time, attributes))
    otf2.GlobalDefWriter_WriteClockProperties(writer, 10**9, 0, length, otf2.UNDEFINED_TIMESTAMP)
    locations = definitions.write_locations(spool.counts)

    otf2.Archive_OpenEvtFiles(archive)
    otf2.Archive_OpenDefFiles(archive)
    for track in progress.track(list(locations), "writing"):
        events = otf2.Archive_GetEvtWriter(archive, locations[track])
        _write_events(events, spool.rows(track))
        otf2.Archive_CloseEvtWriter(archive, events)
        otf2.Archive_CloseDefWriter(archive, otf2.Archive_GetDefWriter(archive, locations[track]))
    otf2.Archive_CloseEvtFiles(archive)
    otf2.Archive_CloseDefFiles(archive)


def _write_events(writer: Any, rows: Iterator[_Row]) -> None:
    attribute_list = otf2.AttributeList_New()
    for name, arguments, time, attributes in rows:
        for attribute, value in (attributes or {}).items():
            otf2.AttributeList_AddUint64(attribute_list, attribute, value)
        getattr(otf2, f"EvtWriter_{name}")(writer, attribute_list, time, *arguments)
    otf2.AttributeList_Delete(attribute_list)


def _operation(routine: str) -> int | None:
    """OTF2 has none for the neighbour collectives, which are then plain regions."""
    known = getattr(otf2, f"COLLECTIVE_OP_{routine.removeprefix('MPI_').upper()}", None)
    return None if known is None else int(known.value)


class _Translator:
    def __init__(self, definitions: Definitions) -> None:
        self._definitions = definitions
        self._accesses = count()

    def records(self, event: Event) -> Sequence[_Record]:
        definitions = self._definitions
        if isinstance(event, Enter | Leave):
            return [(type(event).__name__, (definitions.region(event.region),))]
        if isinstance(event, Send | Receive):
            return self._message(event)
        if isinstance(event, Progress):
            return [(_STEPS[event.step], (event.request,))]
        if isinstance(event, Remark):
            region = (definitions.region(event.region),)
            text = [(definitions.text_parameter, definitions.string(t)) for t in [event.text] if t]
            return [("Enter", region), *(("ParameterString", t) for t in text), ("Leave", region)]
        if isinstance(event, Access):
            return self._access(event)
        if isinstance(event, Collective):
            return self._collective(event)
        if _operation(event.collective.routine) is None:
            return []
        if event.collective.request is None:
            return [("MpiCollectiveBegin", ())]
        return [("NonBlockingCollectiveRequest", (event.collective.request,))]

    def _message(self, event: Send | Receive) -> Sequence[_Record]:
        comm, peer, tag, size = event.envelope
        if peer < 0:
            return []
        definitions = self._definitions
        arguments = definitions.position(comm, peer), definitions.communicator(comm), tag, size
        if event.request is None:
            return [("MpiSend" if isinstance(event, Send) else "MpiRecv", arguments)]
        return [
            ("MpiIsend" if isinstance(event, Send) else "MpiIrecv", (*arguments, event.request))
        ]

    def _collective(self, event: Collective) -> Sequence[_Record]:
        if (operation := _operation(event.routine)) is None:
            return []
        root = _ROOTS.get(event.root)
        if root is None:
            root = self._definitions.position(event.comm, event.root)
        comm = self._definitions.communicator(event.comm)
        arguments = operation, comm, root, event.sent, event.received
        if event.request is None:
            return [("MpiCollectiveEnd", arguments)]
        return [("NonBlockingCollectiveComplete", (*arguments, event.request))]

    def _access(self, event: Access) -> Sequence[_Record]:
        if event.target < 0:
            return []
        definitions, number = self._definitions, next(self._accesses)
        where = definitions.window(event.window), definitions.position(event.window, event.target)
        if event.routine == "MPI_Put":
            return [("RmaPut", (*where, event.sent, number))]
        if event.routine == "MPI_Get":
            return [("RmaGet", (*where, event.fetched, number))]
        return [("RmaAtomic", (*where, _ATOMICS[event.routine], event.sent, event.fetched, number))]
