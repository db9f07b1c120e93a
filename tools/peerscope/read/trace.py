"""Read a job's trace and clock rounds. docs/trace-format.md gives the format."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from peerscope.model import Job
from peerscope.model.trace import (
    ANY,
    FOREIGN,
    IN_POLLS,
    NO_ROOT,
    PHASES,
    Access,
    Collective,
    Communicator,
    Completion,
    Details,
    Enter,
    Envelope,
    Leave,
    Region,
    Remark,
    Returned,
    Round,
    Step,
    Trace,
    Track,
)
from peerscope.read.profiler import EVENTS, Rows
from peerscope.read.trace_files import Index, index_files, numbers
from peerscope.wording import counted

_CLOCK_ROUNDS = 27
_ROUND = "began:i8 duration:i8 sent:i8 answered:i8 returned:i8 partner:i4 shared:u4"
_DEFINITIONS = -1

_LEAVE, _POLLS_BEGIN, _POLLS_END, _FLUSH, _CLOCK_ROUND, _COMMENT = range(6)
_SEND, _RECEIVE, _POST, _COLLECTIVE, _ACCESS, _REQUEST, _PERSISTENT = range(6, 13)
_START, _DONE, _CANCELLED, _CANCEL, _FREE, _TAKE, _PHASE, _LIFECYCLE = range(13, 21)
_ROUTINE, _MEMBERS, _COMMUNICATOR, _NAME = range(21, 25)
_ENTER = 32

_OWN_WORK = {
    _FLUSH: Region("peerscope: flush", "peerscope"),
    _CLOCK_ROUND: Region("peerscope: clock synchronisation", "peerscope"),
}
COMMENT = Region("comment", "comment")
CUT = Region("peerscope: trace cut off", "peerscope")


@dataclass
class _Definitions:
    """What one rank's numbers stand for."""

    routines: dict[int, Region] = field(default_factory=dict)
    # With the world ranks of this rank's peers in it.
    communicators: dict[int, tuple[Communicator, Sequence[int]]] = field(default_factory=dict)


def read_rounds(job: Job) -> list[Round]:
    """Empty if the job was not traced. This does not touch the trace files."""
    rows = Rows(job.profiler_records, _CLOCK_ROUNDS, _ROUND)
    columns = [rows[name].tolist() for name in Round._fields[1:]]
    return sorted(Round(*row) for row in zip(rows.ranks.tolist(), *columns, strict=True))


def read_trace(job: Job) -> Trace:
    index = index_files(job.folder, job.ranks) if job.folder else Index()
    groups: dict[int, list[int]] = {}
    communicators: dict[int, Communicator] = {}
    defined = {
        track.rank: _read_definitions(numbers(index.chunks[track]), groups, communicators)
        for track in sorted(index.chunks)
        if track.stream == _DEFINITIONS
    }
    cut_off = set(range(job.ranks)) - (index.finished & set(defined))
    tracks = {
        track: partial(_steps, track, index, defined[track.rank], cut_off)
        for track in sorted(index.chunks, key=lambda track: track.order)
        if track.stream != _DEFINITIONS and track.rank in defined
    }
    damage = f"{counted(index.damaged_bytes, 'damaged byte')} of the trace had to be skipped."
    return Trace(tracks, cut_off, [damage] if index.damaged_bytes else [])


def _text(stream: Iterator[int]) -> str:
    return bytes(iter(stream.__next__, 0)).decode(errors="backslashreplace")


def _read_definitions(
    stream: Iterator[int], groups: dict[int, list[int]], communicators: dict[int, Communicator]
) -> _Definitions:
    defined, take = _Definitions(), stream.__next__
    new_groups: dict[int, list[int]] = {}
    # A stream may end anywhere.
    with suppress(StopIteration, LookupError):
        for code in stream:
            number = take()
            if code == _ROUTINE:
                name, base, kind = _text(stream), _text(stream), _text(stream)
                defined.routines[number] = Region(name, kind, base)
            elif code == _MEMBERS:
                first, count, stride = take(), take(), take()
                if number not in groups:
                    run = (first + step * stride for step in range(count))
                    new_groups.setdefault(number, []).extend(r if r >= 0 else FOREIGN for r in run)
            elif code == _COMMUNICATOR:
                identity, local, remote = take(), take(), take()
                groups.update(new_groups)
                new_groups.clear()
                sides = [groups[side] for side in (local, remote) if side]
                made = Communicator(identity, sides, f"communicator {len(communicators)}")
                defined.communicators[number] = communicators.setdefault(identity, made), sides[-1]
            elif code == _NAME:
                defined.communicators[number][0].name = _text(stream)
    return defined


def _steps(
    track: Track, index: Index, defined: _Definitions, cut_off: set[int]
) -> Iterator[tuple[int, Step]]:
    """Regions that are still open where the stream ends last until the cut."""
    decoder = _Decoder(numbers(index.chunks[track]), defined)
    try:
        yield from decoder.steps()
    except LookupError:
        cut_off.add(track.rank)
    if decoder.open and track.stream != PHASES:
        cut_off.add(track.rank)
    end = max(decoder.time, index.whole_until.get(track.rank, decoder.time))
    for region in reversed(decoder.open):
        yield end, Leave(region, {"unfinished": 1})
    if track.rank in cut_off and track.stream == 0:
        yield end, Remark(CUT, "Later events of this rank are missing.")


class _Decoder:
    def __init__(self, stream: Iterator[int], defined: _Definitions) -> None:
        self.time = 0
        self.open: list[Region] = []
        self._stream = stream
        self._take = stream.__next__
        self._defined = defined
        self._handles = [0, 0]

    def steps(self) -> Iterator[tuple[int, Step]]:
        details = None
        with suppress(StopIteration):
            for code in self._stream:
                if _SEND <= code <= _TAKE:
                    details = details or Details()
                    self._add_detail(code, details)
                    continue
                before = self.time
                self.time += self._take()
                if code >= _ENTER:
                    self.open.append(self._defined.routines[code - _ENTER])
                    yield self.time, Enter(self.open[-1])
                elif code == _LEAVE:
                    if details:
                        yield before, details
                        yield self.time, Returned(details)
                        details = None
                    yield self.time, Leave(self.open.pop())
                else:
                    yield from self._rare_steps(code)

    def _rare_steps(self, code: int) -> Sequence[tuple[int, Step]]:
        time, take = self.time, self._take
        steps: list[tuple[int, Step]] = []
        if code == _POLLS_BEGIN:
            name = self._defined.routines[take()].name
            self.open.append(Region(f"{name} (empty polls)", "polling"))
            steps.append((time, Enter(self.open[-1])))
        elif code == _POLLS_END:
            figures = {"polls": take(), IN_POLLS: take()}
            steps.append((time, Leave(self.open.pop(), figures)))
        elif code == _COMMENT:
            steps.append((time, Remark(COMMENT, _text(self._stream))))
        elif code == _PHASE:
            name = _text(self._stream)
            if self.open:
                steps.append((time, Leave(self.open.pop())))
            if name:
                self.open.append(Region(name, "phase"))
                steps.append((time, Enter(self.open[-1])))
        elif code == _LIFECYCLE:
            duration, what, file = take(), EVENTS[take()], _text(self._stream)
            region = Region(f"{what} {file}".strip(), "lifecycle")
            lasting: list[tuple[int, Step]] = [
                (time, Enter(region)),
                (time + duration, Leave(region)),
            ]
            steps += lasting if duration else [(time, Remark(region, ""))]
        else:
            steps += [(time, Enter(_OWN_WORK[code])), (time + take(), Leave(_OWN_WORK[code]))]
        return steps

    def _next_handle(self) -> int:
        step, which = divmod(self._take(), 2)
        self._handles[which] += (step >> 1) ^ -(step & 1)
        return self._handles[which]

    def _add_detail(self, code: int, details: Details) -> None:
        take = self._take
        if code <= _ACCESS:
            comm, peers = self._defined.communicators[take()]
            if code == _COLLECTIVE:
                root = NO_ROOT + stored if (stored := take()) < 3 else peers[stored - 3]
                details.collective = Collective(comm, self.open[-1].base, root, take(), take())
                return
            peer = peers[position - 1] if (position := take()) else ANY
            if code == _SEND:
                details.send = Envelope(comm, peer, take() - 1, take())
            elif code == _RECEIVE:
                details.received = Envelope(comm, peer, take() - 1, take())
            elif code == _POST:
                details.wanted, details.senders = Envelope(comm, peer, take() - 1, 0), peers
            else:
                details.access = Access(comm, self.open[-1].base, peer, take(), take())
            return
        handle = self._next_handle()
        if code == _DONE:
            details.completions.append(Completion(handle, False, take() - 1, take() - 1, take()))
        elif code in (_REQUEST, _PERSISTENT):
            details.handle, details.persistent = handle, code == _PERSISTENT
        elif code == _START:
            details.starts.append((handle, self._next_handle()))
        elif code == _CANCELLED:
            details.completions.append(Completion(handle, cancelled=True))
        elif code == _CANCEL:
            details.cancelled = handle
        elif code == _FREE:
            details.freed = handle
        else:
            details.taken = handle
