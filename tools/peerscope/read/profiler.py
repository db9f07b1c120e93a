"""Read the profiler's snapshots. docs/profiler-format.md gives the format."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from peerscope.errors import PeerscopeError
from peerscope.model.arrays import Ints
from peerscope.model.profile import (
    STOPPED,
    CallLog,
    Calls,
    Comment,
    Event,
    LoggedCalls,
    Profile,
    ProfilerRecord,
    Segment,
    Spans,
)
from peerscope.read.call_sites import Place, resolve
from peerscope.read.snapshots import NAMES, Snapshot, State, strings
from peerscope.wording import duration, rank_list

ROUTINES, SPANS, CALL_SITES, CALL_LOG, LIFECYCLE, COMMENTS = range(16, 22)
EVENTS = ("init", "checkpoint", "restart", "suspend", "resume", "finalize", "exit", "abort")

_TALLY = "calls:i8 total:i8 shortest:i8 longest:i8 bytes:i8"
_LAYOUTS = {
    ROUTINES: f"{_TALLY} routine:u4 phase:u4",
    SPANS: "elapsed:i8 in_mpi:i8 visits:i8 phase:u4 threads:u4",
    CALL_SITES: f"{_TALLY} address:i8 routine:u4 module:u4 build_id:u4 zero:u4",
    CALL_LOG: "start:i8 duration:i8 peer:i4 tag:i4 bytes:i8 routine:u4 thread:u4",
    LIFECYCLE: "time:i8 elapsed:i8 duration:i8 event:u4 origin:u4 file:u4 zero:u4",
    COMMENTS: "elapsed:i8 text:u4 phase:u4",
}


@dataclass(frozen=True)
class Measurements:
    profile: Profile | None
    lifecycle: Sequence[Event]
    caveats: Sequence[str]


class Rows:
    """One section of many records, end to end. `layout` is like "calls:i8 routine:u4"."""

    def __init__(self, records: Sequence[ProfilerRecord], section: int, layout: str) -> None:
        fields = (field.split(":") for field in layout.split())
        dtype = np.dtype([(name, f"<{code}") for name, code in fields])
        self._records = [record for record in records if section in record.sections]
        parts = [record.sections[section] for record in self._records]
        self._counts, rest = np.divmod(np.array(list(map(len, parts)), np.int64), dtype.itemsize)
        if rest.any():
            raise _damaged(self._records[int(rest.argmax())].rank, "has half a row")
        self._rows = np.frombuffer(b"".join(parts), dtype)
        self.ranks = self._each([record.rank for record in self._records])

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self._rows[column].astype(np.int64)

    def names(self, column: str, index: dict[str, int]) -> Ints:
        """A column of names as positions in `index`, which grows as needed."""
        lengths = [len(record.names) for record in self._records]
        bad = self[column] >= self._each(lengths)
        if bad.any():
            raise _damaged(self.ranks[bad.argmax()], "refers to a name that it lacks")
        # Records with equal names share one list, so each list is looked up once.
        starts: dict[int, int] = {}
        joined: list[int] = []
        for record in self._records:
            if starts.setdefault(id(record.names), len(joined)) == len(joined):
                joined += [index.setdefault(name, len(index)) for name in record.names]
        offsets = self._each([starts[id(record.names)] for record in self._records])
        positions: Ints = np.array(joined, np.int64)[offsets + self[column]]
        return positions

    def _each(self, of_record: Sequence[int]) -> Ints:
        return np.repeat(np.array(of_record, np.int64), self._counts)


def records_of(snapshots: Sequence[Snapshot]) -> list[ProfilerRecord]:
    """In the order they were written. A copy of a node file adds nothing."""
    distinct = {(one.rank, one.taken, one.checksum): one for one in snapshots}
    return [
        ProfilerRecord(one.rank, _names(one.sections.get(NAMES, b"")), one.facts, dict(one.others))
        for one in distinct.values()
    ]


def as_totals(snapshots: Sequence[Snapshot]) -> list[Snapshot]:
    """Snapshots of no traffic, which stand in for the components' in a job that had none."""
    return [
        replace(
            one,
            state=State.FINAL if one.fact("finalized") else State.RUNNING,
            facts={"node": one.facts.get("node", ())} if one.fact("node") else {},
            sections={},
            others=(),
        )
        for one in snapshots
    ]


def read_measurements(records: Sequence[ProfilerRecord], folder: Path, ranks: int) -> Measurements:
    # A rank whose MPI_Finalize came while it exited has written its profile twice.
    latest = {record.rank: record for record in records if SPANS in record.sections}
    lifecycle = read_lifecycle(records)
    caveats = []
    if records and (missing := sorted(set(range(ranks)) - set(latest))):
        caveats.append(
            f"No time profile was stored by {rank_list(missing)}: killed, still running, or "
            "started without the profiler."
        )
    if not latest:
        return Measurements(None, lifecycle, caveats)
    profile, unresolved = _profile([latest[rank] for rank in sorted(latest)], folder)
    return Measurements(profile, lifecycle, [*caveats, *_caveats(profile), *unresolved])


def read_lifecycle(records: Sequence[ProfilerRecord]) -> list[Event]:
    rows, index = _rows(records, LIFECYCLE), {"": 0}
    files = rows.names("file", index)
    names = list(index)
    columns = (rows[column] for column in ("event", "origin", "time", "elapsed", "duration"))
    events = [
        Event(
            rank,
            EVENTS[event],
            time,
            elapsed,
            EVENTS[origin],
            length if length >= 0 else None,
            names[file] or None,
        )
        for rank, file, event, origin, time, elapsed, length in zip(
            *(column.tolist() for column in (rows.ranks, files, *columns)), strict=True
        )
        if max(event, origin) < len(EVENTS)
    ]
    return sorted(events, key=lambda event: (event.rank, event.time))


def segment_of(snapshots: Sequence[Snapshot]) -> Segment | None:
    """Its job's number is still to be filled in."""
    if not (events := read_lifecycle(records_of(snapshots))):
        return None
    first_restarts = {one.rank: one.end_time for one in reversed(events) if one.name == "restart"}
    return Segment(
        job=0,
        began=min(one.end_time - (one.duration or 0) for one in events),
        ended=max(one.end_time for one in events),
        restarted=max(first_restarts.values(), default=None),
        last_checkpoint=max((e.end_time for e in events if e.name == "checkpoint"), default=None),
    )


@lru_cache(maxsize=256)
def _names(section: bytes) -> Sequence[str]:
    return strings(section)


def _damaged(rank: int, fault: str) -> PeerscopeError:
    return PeerscopeError(f"the profile of rank {rank} {fault}")


def _rows(records: Sequence[ProfilerRecord], section: int) -> Rows:
    return Rows(records, section, _LAYOUTS[section])


def _calls(rows: Rows, index: dict[str, int], where: Ints) -> Calls:
    tally = (rows[column] for column in ("calls", "total", "shortest", "longest", "bytes"))
    return Calls(rows.ranks, rows.names("routine", index), where, *tally)


def _profile(records: Sequence[ProfilerRecord], folder: Path) -> tuple[Profile, list[str]]:
    index = {"": 0}
    rows = _rows(records, SPANS)
    phases = rows.names("phase", index)
    spans = Spans(rows.ranks, phases, rows["elapsed"], rows["in_mpi"], rows["threads"])
    rows = _rows(records, ROUTINES)
    routines = _calls(rows, index, rows.names("phase", index))

    rows = _rows(records, CALL_SITES)
    keys = [rows.names("module", index), rows.names("build_id", index), rows["address"]]
    places, where = np.unique(np.column_stack(keys), axis=0, return_inverse=True)
    site_calls = _calls(rows, index, where.ravel())
    log = _log(records, index)

    rows = _rows(records, COMMENTS)
    said = rows.ranks, rows["elapsed"], rows.names("phase", index), rows.names("text", index)
    names = list(index)
    comments = [
        Comment(int(rank), int(elapsed), names[phase], names[text])
        for rank, elapsed, phase, text in zip(*said, strict=True)
    ]
    sites, unresolved = resolve([Place(names[m], names[b], int(a)) for m, b, a in places], folder)
    return Profile(names, routines, spans, sites, site_calls, log, comments), unresolved


def _log(records: Sequence[ProfilerRecord], index: dict[str, int]) -> CallLog | None:
    def count(record: ProfilerRecord, fact: str) -> int:
        text = record.facts.get(fact, [""])[-1]
        if not (text.isascii() and text.isdigit()):
            raise _damaged(record.rank, f"has no valid {fact}")
        return int(text)

    logging = [record for record in records if "log_limit" in record.facts]
    if not logging:
        return None
    rows = _rows(logging, CALL_LOG)
    rest = (rows[column] for column in ("thread", "start", "duration", "peer", "tag", "bytes"))
    return CallLog(
        LoggedCalls(rows.ranks, rows.names("routine", index), *rest),
        limit=count(logging[0], "log_limit"),
        left_out={record.rank: count(record, "log_left_out") for record in logging},
    )


def _caveats(profile: Profile) -> list[str]:
    spans, caveats = profile.spans, []
    if STOPPED in profile.names:
        stopped = spans.elapsed[spans.phase == profile.names.index(STOPPED)]
        caveats.append(
            f"Profiling was stopped for up to {duration(stopped.max(initial=0) / 1e9)}, which the "
            f"times leave out. The traffic totals include it, as the phase {STOPPED}."
        )
    if len(threaded := np.unique(spans.rank[spans.threads > 1])):
        caveats.append(
            f"Several threads called MPI on {rank_list(threaded)}. A routine's time is the sum "
            "over threads; a rank's MPI time is that of its busiest thread."
        )
    if profile.log and (left_out := sum(profile.log.left_out.values())):
        caveats.append(
            f"The call log stopped at its limit of {profile.log.limit:,} for each rank, and left "
            f"out {left_out:,} call{'s' * (left_out > 1)}. Raise it with --log-limit."
        )
    return caveats
