"""Decode a track's numbers into events, many at a time. docs/trace-format.md has the records."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from peerscope.model.arrays import Ints, Mask
from peerscope.model.trace import (
    ANY,
    COMMENT,
    NO_ROOT,
    NONBLOCKING,
    PERSISTENT,
    Batch,
    Event,
    Events,
    Region,
)
from peerscope.read.profiler import EVENTS
from peerscope.spec.stored import NUMBERS, STORED

_CODE = NUMBERS["TraceCode"]
_ENTER = _CODE["enter"]  # and all above it

# Records of these two sorts are few, and are decoded one by one. The second ends in a text.
_RARE, _WITH_TEXT = -1, -2
# The other records have the name of their event.
_EVENTS_OF_OTHER_NAMES = {
    "polls_begin": Event.ENTER,
    "polls_end": Event.LEAVE,
    "collective": Event.COLLECTIVE_BEGIN,
    "persistent": Event.REQUEST,
    "cancelled": Event.DONE_CANCELLED,
}
_DEFINITIONS = ("routine", "members", "communicator", "name")

# For each code: its event, and the numbers that follow it, not counting a text.
_EVENT_OF, _LENGTH_OF = np.full(_ENTER + 1, _RARE), np.zeros(_ENTER + 1, np.int64)
for _name, (_, _fields) in STORED.meanings["TraceCode"].items():
    if _name not in _DEFINITIONS:
        _numbers, _text, _ = _fields.partition(", text")
        _event = getattr(Event, _name.upper(), _WITH_TEXT if _text else _RARE)
        _EVENT_OF[_CODE[_name]] = _EVENTS_OF_OTHER_NAMES.get(_name, _event)
        _LENGTH_OF[_CODE[_name]] = len(_numbers.split(", "))
_HAS_HANDLE = np.isin(
    _EVENT_OF, [*range(Event.START, Event.REQUEST + 1), Event.DONE, Event.DONE_CANCELLED]
)
_DOUBLINGS = 4
_FIELDS = np.arange(1, 5)[:, None]

_OWN_WORK = {
    _CODE["flush"]: Region("peerscope: flush", "peerscope"),
    _CODE["clock_round"]: Region("peerscope: clock synchronisation", "peerscope"),
}
_CUT = Region("peerscope: trace cut off", "peerscope")


def text_of(numbers: Iterable[int]) -> str:
    return bytes(number & 0xFF for number in numbers).decode(errors="backslashreplace")


class Regions:
    """Those of all tracks."""

    def __init__(self) -> None:
        self.listed: list[Region] = []
        self._positions: dict[Region, int] = {}

    def position(self, region: Region) -> int:
        if self._positions.setdefault(region, len(self.listed)) == len(self.listed):
            self.listed.append(region)
        return self._positions[region]


class _Table:
    """A mapping from numbers to rows of integers, for many at once. What it lacks gives -1."""

    def __init__(self, rows: Mapping[int, tuple[int, ...]], width: int) -> None:
        self._keys = np.array([*sorted(rows), np.iinfo(np.int64).max])
        self._columns = np.array([*(rows[key] for key in sorted(rows)), (-1,) * width]).T

    def __getitem__(self, keys: Ints) -> Ints:
        found = np.searchsorted(self._keys, keys)
        return self._columns.take(np.where(self._keys[found] == keys, found, -1), axis=1)


class Definitions:
    """What one rank's numbers stand for."""

    def __init__(
        self,
        regions: Regions,
        routines: Mapping[int, int],
        communicators: Mapping[int, tuple[int, int, int]],
    ) -> None:
        """A communicator has its position, and the start and number of its peers among members."""

        def polls(routine: int) -> int:
            name = regions.listed[routine].name
            return regions.position(Region(f"{name} (empty polls)", "polling"))

        self.regions = regions
        self.routines = _Table({key: (one, polls(one)) for key, one in routines.items()}, 2)
        self.communicators = _Table(communicators, 3)


class Decoder:
    """Of one track. `members` are the world ranks of all groups, end to end."""

    def __init__(self, defined: Definitions, members: Ints) -> None:
        self.time = 0
        self.open: Ints = np.zeros(0, np.int64)  # regions, outermost first
        self.damaged = False
        self._defined = defined
        self._members = members
        self._handles = [0, 0]
        self._in_phase = False
        self._rest: Ints = np.zeros(0, np.int64)

    def batches(self, pieces: Iterable[Ints]) -> Iterator[Batch]:
        """Up to the first record that makes no sense, which sets `damaged`."""
        for piece in pieces:
            if len((batch := self._decode(np.concatenate([self._rest, piece]))).events):
                yield batch
            if self.damaged:
                return

    def cut(self, time: int, marked: bool) -> Batch:
        """Ends the open regions, and if `marked`, says that the rest is missing."""
        ends = [(what, one) for one in self.open[::-1] for what in (Event.UNFINISHED, Event.LEAVE)]
        ends += [(Event.REMARK, self._defined.regions.position(_CUT))] * marked
        events = _regional([(what, max(time, self.time), region) for what, region in ends])
        texts = ["Later events of this rank are missing."] * marked
        return Batch(replace(events, sent=np.ones(len(events), np.int64)), texts)

    def _decode(self, numbers: Ints) -> Batch:
        bounds = _record_bounds(numbers)
        code, fields = numbers[bounds[:-1]], numbers.take(bounds[:-1] + _FIELDS, mode="clip")
        events, impossible = self._events(code, fields)
        self.damaged = bool(impossible.any())
        count = _whole_calls(code[: int(impossible.argmax())] if self.damaged else code)
        self._rest = numbers[bounds[count] :].copy()
        code, fields, events = code[:count], fields[:, :count], events.take(slice(count))
        if not count:
            return Batch(events, [])

        detail = (events.what >= 0) & (events.what < Event.LEAVE)
        events.time[:] = self.time + np.cumsum(np.where(detail, 0, fields[0]))
        self.time = int(events.time[-1])
        self._read_handles(events, code, fields)
        # An event's slot is twice the record at which it stands, which leaves room between two.
        slots = 2 * np.arange(count)
        slots[detail] = 2 * _attach_details(events, code, np.flatnonzero(detail))

        polls = np.flatnonzero(code == _CODE["polls_end"])
        blocking = np.flatnonzero((code == _CODE["collective"]) & (events.request == 0))
        figures, ends = events.take(polls), events.take(blocking)
        figures.what[:], figures.sent[:], figures.received[:] = Event.POLLS, *fields[1:3, polls]
        ends.what[:], ends.time[:] = Event.COLLECTIVE_END, events.time[slots[blocking] // 2]
        rare, rare_slots, texts = self._rare_events(events, numbers, bounds)

        events = Events.join([events, figures, ends, rare])
        slots = np.concatenate([slots, slots[polls], slots[blocking], rare_slots])
        order = np.argsort(slots * (Event.REMARK + 1) + events.what, kind="stable")
        events = events.take(order[events.what[order] >= 0])
        self._name_regions(events)
        return Batch(events, texts)

    def _events(self, code: Ints, fields: Ints) -> tuple[Events, Mask]:
        """An event for each record, still without time and handle; and the impossible records."""
        first, second, third, fourth = fields
        known = np.clip(code, 0, _ENTER)
        what = _EVENT_OF[known]
        routine, polls = self._defined.routines[np.where(code >= _ENTER, code - _ENTER, second)]
        region = np.where(code == _CODE["polls_begin"], polls, routine)

        comm, start, size = self._defined.communicators[first]
        addressed = (what >= Event.SEND) & (what <= Event.ACCESS) | (what == Event.RECEIVE)
        rooted = what == Event.COLLECTIVE_BEGIN
        position = second - np.where(rooted, 3, 1)
        member = self._members.take(start + position, mode="clip")
        peer = np.where(position >= 0, member, np.where(rooted, NO_ROOT + second, ANY))
        sent = np.where(code == _CODE["send"], fourth, third)
        time, request, message = np.zeros((3, len(code)), np.int64)
        peer = np.where(addressed, peer, position)
        events = Events(what, time, region, comm, peer, third - 1, sent, fourth, request, message)

        opened = np.cumsum((what == Event.ENTER) * 1 - (what == Event.LEAVE))
        impossible = (code < 0) | (_LENGTH_OF[known] == 0)
        impossible |= opened < self._in_phase - len(self.open)
        impossible |= (what == Event.ENTER) & (region < 0)
        impossible |= addressed & ((comm < 0) | (second < 0) | (position >= size))
        impossible |= (what == Event.WINDOW) & (comm < 0)
        impossible |= (code == _CODE["lifecycle"]) & ((third < 0) | (third >= len(EVENTS)))
        return events, impossible

    def _read_handles(self, events: Events, code: Ints, fields: Ints) -> None:
        rows = np.flatnonzero(_HAS_HANDLE[code.clip(0, _ENTER)])
        stored = fields[:2, rows].T.copy()
        stored[code[rows] != _CODE["start"], 1] = 0
        steps = (stored >> 2) ^ -(stored >> 1 & 1)
        handles = np.zeros_like(stored)
        for which, last in enumerate(self._handles):
            own = stored & 1 == which
            handles[own] = last + np.cumsum(steps[own])
            self._handles[which] = int(handles[own][-1]) if own.any() else last
        events.request[rows], events.message[rows] = handles.T

    def _rare_events(
        self, events: Events, numbers: Ints, bounds: Ints
    ) -> tuple[Events, Ints, list[str]]:
        """With their slots, and the texts of the remarks."""
        found: list[tuple[int, int, int]] = []
        slots, texts = [], []

        def add(slot: int, what: int, time: int, region: Region) -> None:
            found.append((what, time, self._defined.regions.position(region)))
            slots.append(slot)

        for row in np.flatnonzero(events.what < 0).tolist():
            code, _, *rest = numbers[bounds[row] : bounds[row + 1]].tolist()
            time = int(events.time[row])
            if code == _CODE["phase"]:
                phase = Region(text_of(rest[:-1]), "phase")
                for what in [Event.LEAVE] * self._in_phase + [Event.ENTER] * bool(phase.name):
                    add(2 * row, what, time, phase)
                self._in_phase = bool(phase.name)
                continue
            region = _OWN_WORK.get(code, COMMENT)
            if code == _CODE["lifecycle"]:
                region = Region(f"{EVENTS[rest[1]]} {text_of(rest[2:-1])}".strip(), "lifecycle")
            if code == _CODE["comment"] or (code == _CODE["lifecycle"] and not rest[0]):
                add(2 * row, Event.REMARK, time, region)
                texts.append(text_of(rest[:-1]) if code == _CODE["comment"] else "")
            else:
                add(2 * row, Event.ENTER, time, region)
                add(2 * row + 1, Event.LEAVE, min(time + rest[0], 2**63 - 1), region)
        return _regional(found), np.array(slots, np.int64), texts

    def _name_regions(self, events: Events) -> None:
        """Give each LEAVE, and the events that describe its call, the region of its ENTER."""
        rows = np.flatnonzero((events.what == Event.ENTER) | (events.what == Event.LEAVE))
        leaves = np.append(np.zeros(len(self.open), np.bool_), events.what[rows] == Event.LEAVE)
        regions = np.append(self.open, events.region[rows])
        # Among those of one depth, a LEAVE comes right after its ENTER.
        order = np.argsort(np.cumsum(1 - 2 * leaves) + leaves, kind="stable")
        closing = np.flatnonzero(leaves[order])
        regions[order[closing]] = regions[order[closing - 1]]
        events.region[rows] = regions[len(self.open) :]
        self.open = regions[np.delete(order, np.append(closing, closing - 1))]
        details = np.flatnonzero(events.what < Event.LEAVE)
        events.region[details] = events.region[rows[np.searchsorted(rows, details)]]


def _record_bounds(numbers: Ints) -> Ints:
    """Where each whole record starts, and where the last one ends."""
    count, code = len(numbers), np.clip(numbers, 0, _ENTER)
    # Where a record would end if it started at each number; only following them tells which do.
    # All that reach beyond the numbers end at count + 1, and stay there.
    ends = np.append(np.arange(1, count + 1) + _LENGTH_OF[code], [count + 1] * 2)
    texts = np.flatnonzero(_EVENT_OF[code] == _WITH_TEXT)
    zeros = np.append(np.flatnonzero(numbers == 0), count)
    ends[texts] = zeros[np.searchsorted(zeros, np.minimum(ends[texts], count))] + 1
    leaps = ends = np.minimum(ends, count + 1)
    # Python follows them in leaps of many records, and NumPy fills in those between.
    for _ in range(_DOUBLINGS):
        leaps = leaps.take(leaps)
    leap_from, starts, at = leaps.data, [], 0
    while at <= count:
        starts.append(at)
        at = leap_from[at]
    steps = [np.array(starts)]
    for _ in range(2**_DOUBLINGS - 1):
        steps.append(ends.take(steps[-1]))
    bounds: Ints = np.column_stack(steps).ravel()
    return bounds[bounds <= count]


def _whole_calls(code: Ints) -> int:
    """How many records there are before the details of a call whose end is still to come."""
    after = int(np.flatnonzero(code == _CODE["leave"]).max(initial=-1)) + 1
    what = _EVENT_OF[code[after:].clip(0, _ENTER)]
    return after + int(np.append((what >= 0) & (what < Event.LEAVE), True).argmax())


def _attach_details(events: Events, code: Ints, rows: Ints) -> Ints:
    """Set the times and sorts of request in these rows, and return the row that ends each call."""
    leaves = np.flatnonzero(code == _CODE["leave"])
    ends = leaves[np.searchsorted(leaves, rows)]
    events.time[rows] = events.time[ends - (events.what[rows] < Event.TAKE)]
    sorts = np.zeros(len(code), np.int64)
    sorts[ends[code[rows] == _CODE["request"]]] = NONBLOCKING
    sorts[ends[code[rows] == _CODE["persistent"]]] = PERSISTENT
    operations = events.what[rows] <= Event.POST
    events.request[rows[operations]] = sorts[ends[operations]]
    return ends


def _regional(rows: list[tuple[int, int, int]]) -> Events:
    """Events that have only a sort, a time and a region."""
    return Events(*np.array(rows, np.int64).reshape(-1, 3).T, *np.zeros((7, len(rows)), np.int64))
