"""Read a job's clock rounds, and its trace when asked. docs/trace-format.md gives the format."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from peerscope.model.arrays import Ints, Mask
from peerscope.model.clocks import UNMEASURED_DRIFT, Round, fit_clocks
from peerscope.model.job import UNKNOWN_NODE
from peerscope.model.trace import FOREIGN, PHASES, Batch, Communicator, Region, Trace, Track, Tracks
from peerscope.read.rows import Rows
from peerscope.read.trace_files import Index, index_files, numbers
from peerscope.read.trace_records import Decoder, Definitions, Regions, text_of
from peerscope.snapshots import Snapshot
from peerscope.spec.stored import NUMBERS
from peerscope.wording import counted, duration, rank_list

_DEFINITIONS, _CODE = NUMBERS["TraceStream"]["definitions"], NUMBERS["TraceCode"]

# All tracks are read side by side, and a decoded piece is thirty times its size. Smaller pieces
# than the least would spend their time in NumPy's fixed costs.
_BYTES_IN_HAND, _LEAST_PIECE, _LARGEST_PIECE = 2**21, 2**12, 2**15


def read_trace(records: Sequence[Snapshot], folder: Path, ranks: int) -> Trace | None:
    """None if the job was not traced."""
    rows = Rows(records, "clock_rounds")
    rounds = sorted(map(Round._make, rows.tuples(rows.ranks(), *Round._fields[1:])))
    if not rounds:
        return None
    known = {one.rank: one.facts["node"][0] for one in records if "node" in one.facts}
    nodes = [known.get(rank, UNKNOWN_NODE) for rank in range(ranks)]
    return Trace(rounds, fit_clocks(rounds), nodes, partial(read_tracks, folder, ranks))


def trace_caveats(trace: Trace, completed: Mask) -> Iterator[str]:
    if not completed.all():
        yield f"The trace is cut off on {rank_list(np.flatnonzero(~completed))}."
    if once := [rank for rank, clock in trace.clocks.items() if clock.drift is None]:
        yield (
            f"The clock of {rank_list(once)} was measured only once, so its drift is not corrected "
            f"and the error may grow by {duration(UNMEASURED_DRIFT)} each second."
        )


def read_tracks(folder: Path, ranks: int) -> Tracks:
    index, shared = index_files(folder, ranks), _Shared()
    defined = {
        track.rank: shared.read(numbers(index.chunks[track], _LARGEST_PIECE))
        for track in sorted(index.chunks)
        if track.stream == _DEFINITIONS
    }
    cut_off = set(range(ranks)) - (index.finished & set(defined))
    tracks = [one for one in index.chunks if one.stream != _DEFINITIONS and one.rank in defined]
    threads = sum(track.stream >= 0 for track in tracks) or 1
    piece = min(max(_BYTES_IN_HAND // threads, _LEAST_PIECE), _LARGEST_PIECE)
    members = np.array(shared.members, np.int64)

    def batches(track: Track) -> Iterator[Batch]:
        return _batches(track, Decoder(defined[track.rank], members), index, piece, cut_off)

    def zero_of(rank: int) -> int | None:
        """The profiler's times count from its first change of phase."""
        first = next(numbers(index.chunks.get(Track(rank, PHASES), ()), _LEAST_PIECE))
        return int(first[1]) if len(first) > 1 and first[0] == _CODE["phase"] else None

    damage = f"{counted(index.damaged_bytes, 'damaged byte')} of the trace had to be skipped."
    return Tracks(
        {track: partial(batches, track) for track in sorted(tracks, key=lambda one: one.order)},
        shared.regions.listed,
        shared.communicators,
        cut_off,
        [damage] if index.damaged_bytes else [],
        zero_of,
    )


def _batches(
    track: Track, decoder: Decoder, index: Index, piece: int, cut_off: set[int]
) -> Iterator[Batch]:
    """Regions that are still open where the stream ends last until the cut."""
    yield from decoder.batches(numbers(index.chunks[track], piece))
    if decoder.damaged or (len(decoder.open) and track.stream != PHASES):
        cut_off.add(track.rank)
    marked = track.rank in cut_off and track.stream == 0
    if marked or len(decoder.open):
        yield decoder.cut(index.whole_until.get(track.rank, decoder.time), marked)


class _Shared:
    """The regions, groups and communicators that the ranks define, each once."""

    def __init__(self) -> None:
        self.regions = Regions()
        self.communicators: list[Communicator] = []
        self.members = [FOREIGN]  # of all groups, end to end; NumPy cannot index an empty list
        self._groups: dict[int, tuple[int, list[int]]] = {}  # by id: where in `members`, and who
        self._positions: dict[int, int] = {}  # in `communicators`, by id

    def read(self, pieces: Iterator[Ints]) -> Definitions:
        stream = chain.from_iterable(piece.tolist() for piece in pieces)
        take = stream.__next__
        routines: dict[int, int] = {}
        comms: dict[int, tuple[int, int, int]] = {}
        new_groups: dict[int, list[int]] = {}
        # A stream may end anywhere.
        with suppress(StopIteration, LookupError):
            for code in stream:
                number = take()
                if code == _CODE["routine"]:
                    name, base, kind = (text_of(iter(take, 0)) for _ in range(3))
                    routines[number] = self.regions.position(Region(name, kind, base))
                elif code == _CODE["members"]:
                    first, count, stride = take(), take(), take()
                    if number not in self._groups:
                        run = (first + step * stride for step in range(count))
                        group = new_groups.setdefault(number, [])
                        group += (rank if rank >= 0 else FOREIGN for rank in run)
                elif code == _CODE["communicator"]:
                    comms[number] = self._communicator(take(), take(), take(), new_groups)
                elif code == _CODE["name"]:
                    self.communicators[comms[number][0]].name = text_of(iter(take, 0))
        return Definitions(self.regions, routines, comms)

    def _communicator(
        self, identity: int, local: int, remote: int, new_groups: dict[int, list[int]]
    ) -> tuple[int, int, int]:
        while new_groups:
            number, group = new_groups.popitem()
            self._groups[number] = len(self.members), group
            self.members += group
        sides = [self._groups[side] for side in (local, remote) if side]
        start, peers = sides[-1]
        position = self._positions.setdefault(identity, len(self.communicators))
        if position == len(self.communicators):
            groups = [group for _, group in sides]
            self.communicators.append(Communicator(groups, f"communicator {position}"))
        return position, start, len(peers)
