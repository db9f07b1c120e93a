"""The OTF2 records of windows: their making and freeing, epochs, and the completion of accesses."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import _otf2 as otf2
import numpy as np

from peerscope.external.otf2_definitions import Definitions, each
from peerscope.external.otf2_events import Records, Type
from peerscope.model.arrays import Columns, Ints, run_starts
from peerscope.model.trace import Event, Events

_NO_SYNC, _PROCESSES = otf2.RMA_SYNC_LEVEL_NONE.value, otf2.RMA_SYNC_LEVEL_PROCESS.value
_MEMORY_TOO = _PROCESSES | otf2.RMA_SYNC_LEVEL_MEMORY.value
_NO_RANK = otf2.UNDEFINED_UINT32.value
_EVERY_TARGET = -1

_ALLOCATING = ("allocate", "allocate_shared")
_MAKING = ("create", "create_dynamic", *_ALLOCATING)
# The call that opened the epoch, and so named the group, for each that closes one.
_OPENED_BY = {"complete": "start", "wait": "post", "test": "post"}
_COMPLETING_ONE = ("unlock", "flush", "flush_local")
_COMPLETING_ALL = ("fence", "complete", "unlock_all", "flush_all", "flush_local_all")


@dataclass(frozen=True, eq=False)
class _Accesses(Columns):
    row: Ints
    window: Ints
    target: Ints
    number: Ints

    def earlier(self) -> "_Accesses":
        """As the next batch sees them."""
        return replace(self, row=np.full(len(self), -1))


class Windows:
    """Of one thread. Its accesses complete in its own next call that ends or flushes the epoch."""

    def __init__(self, definitions: Definitions, rank: int) -> None:
        self._defined = definitions
        self._rank = rank
        # Only accesses to these are kept: on any other window no call would ever complete them.
        self._synchronised: set[int] = set()
        self._open: list[_Accesses] = []
        self._groups: dict[tuple[int, str], int] = {}

    def records(self, events: Events) -> Iterator[Records]:
        rows = np.flatnonzero(events.what == Event.WINDOW)
        self._synchronised.update(np.unique(events.comm[rows]).tolist())
        if not self._synchronised:
            return
        accessed = (events.what == Event.ACCESS) & (events.peer >= 0)
        new = np.flatnonzero(accessed & np.isin(events.comm, list(self._synchronised)))
        accesses = _Accesses(new, events.comm[new], events.peer[new], events.message[new])
        leaves = np.flatnonzero(events.what == Event.LEAVE)
        calls = events.take(rows)
        ends = leaves[np.searchsorted(leaves, rows)]
        regions, which = np.unique(calls.region, return_inverse=True)
        verbs = [self._defined.regions[one].base.removeprefix("MPI_Win_") for one in regions]
        verb = np.array(verbs, str)[which]

        for_all = np.isin(verb, _COMPLETING_ALL)
        completing = for_all | (np.isin(verb, _COMPLETING_ONE) & (calls.peer >= 0))
        targets = np.where(for_all, _EVERY_TARGET, calls.peer)
        closing = _Accesses(ends, calls.comm, targets, ends).take(completing)
        yield from self._completions(accesses, closing)
        of_groups = np.isin(verb, [*_OPENED_BY, *_OPENED_BY.values()])
        yield from self._group_epochs(
            calls.take(of_groups), verb[of_groups].tolist(), ends[of_groups]
        )
        for one in verbs:
            own = verb == one
            yield from self._calls(one, calls.take(own), rows[own], ends[own])

    def _completions(self, new: _Accesses, closing: _Accesses) -> Iterator[Records]:
        if not len(closing):
            self._open += [new.earlier()] if len(new) else []
            return
        accesses = _Accesses.join([*self._open, new])
        every = np.full(len(accesses), _EVERY_TARGET)
        rows = np.minimum(*(_next(closing, accesses, one) for one in (accesses.target, every)))
        done = rows <= closing.row[-1]
        self._open = [accesses.take(~done).earlier()]
        windows = each(self._defined.window, accesses.window[done])
        yield Records(Type.RMA_COMPLETE, rows[done], [windows, accesses.number[done]])

    def _group_epochs(self, calls: Events, verbs: list[str], ends: Ints) -> Iterator[Records]:
        """A call that opens one has a row for each member of its group."""
        found = []
        starts, peers, windows = run_starts(ends).tolist(), calls.peer.tolist(), calls.comm.tolist()
        for first, stop in zip(starts, [*starts[1:], len(ends)], strict=False):
            verb, window = verbs[first], windows[first]
            if verb not in _OPENED_BY:
                self._groups[window, verb] = self._defined.group_of(tuple(peers[first:stop]))
            if (group := self._groups.get((window, _OPENED_BY.get(verb, verb)))) is not None:
                level = _MEMORY_TOO if verb in _OPENED_BY else _NO_SYNC
                found.append((ends[first], level, self._defined.window(window), group))
        rows, *fields = np.array(found, np.int64).reshape(-1, 4).T
        yield Records(Type.RMA_GROUP_SYNC, rows, fields)

    def _calls(self, verb: str, calls: Events, starts: Ints, ends: Ints) -> Iterator[Records]:
        defined = self._defined
        if verb in ("lock", "unlock"):
            ours = calls.peer >= 0
            calls, starts, ends = calls.take(ours), starts[ours], ends[ours]
        window = each(defined.window, calls.comm)
        if verb in ("lock", "unlock", "lock_all", "unlock_all"):
            target = _NO_RANK if "all" in verb else each(defined.position, calls.comm, calls.peer)
            if verb.startswith("un"):
                yield Records(Type.RMA_RELEASE_LOCK, ends, [window, target, 0])
            else:
                sort = np.where(calls.sent, otf2.LOCK_EXCLUSIVE.value, otf2.LOCK_SHARED.value)
                yield Records(Type.RMA_REQUEST_LOCK, starts, [window, target, 0, sort])
        elif verb == "sync":
            own = each(lambda comm: defined.position(comm, self._rank), calls.comm)
            yield Records(Type.RMA_SYNC, ends, [window, own, otf2.RMA_SYNC_TYPE_MEMORY.value])
        elif verb in (*_MAKING, "free", "fence"):
            operation = each(lambda comm: self._operation(verb, comm), calls.comm)
            level = _MEMORY_TOO if verb == "fence" else _PROCESSES
            yield Records(Type.RMA_COLLECTIVE_BEGIN, starts, [])
            if verb != "fence":
                life = Type.RMA_WIN_DESTROY if verb == "free" else Type.RMA_WIN_CREATE
                yield Records(life, ends, [window])
            yield Records(Type.RMA_COLLECTIVE_END, ends, [operation, level, window, _NO_RANK, 0, 0])

    def _operation(self, verb: str, window: int) -> int:
        made = self._defined.made_windows
        name = "BARRIER"
        if verb in _MAKING:
            made[window] = verb in _ALLOCATING
            name = "CREATE_HANDLE" + "_AND_ALLOCATE" * made[window]
        elif verb == "free":
            name = "DESTROY_HANDLE" + "_AND_DEALLOCATE" * made.get(window, False)
        return int(getattr(otf2, f"COLLECTIVE_OP_{name}").value)


def _next(closing: _Accesses, accesses: _Accesses, targets: Ints) -> Ints:
    """For each access, the first later row that closes its window for this target, or 2**32."""
    both = np.append(closing.window, accesses.window), np.append(closing.target, targets)
    keys = np.unique(both[0] << 32 | both[1] + 1, return_inverse=True)[1]
    places = keys << 32 | np.append(closing.row, accesses.row) + 1
    closes, asked = np.sort(places[: len(closing)]), places[len(closing) :]
    found = np.append(closes, -1)[np.searchsorted(closes, asked)]
    return np.where(found >> 32 == asked >> 32, found % 2**32 - 1, 2**32)
