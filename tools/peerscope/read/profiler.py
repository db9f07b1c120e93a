"""Read the profiler's snapshots. docs/run-folder.md gives the format."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from peerscope.model.arrays import Ints
from peerscope.model.profile import (
    STOPPED,
    CallLog,
    Calls,
    Comment,
    LifecycleEvent,
    LoggedCalls,
    Profile,
    Segment,
    Spans,
)
from peerscope.read.call_sites import sites_of
from peerscope.read.rows import Rows
from peerscope.snapshots import Snapshot
from peerscope.spec.stored import NUMBERS
from peerscope.wording import duration, duration_range, rank_list

EVENTS = {number: name for name, number in NUMBERS["Event"].items()}


def without_copies(snapshots: Sequence[Snapshot]) -> list[Snapshot]:
    """In the order they were written. A copy of a node file adds nothing."""
    return list({(one.rank, one.taken, one.checksum): one for one in snapshots}.values())


def read_profile(records: Sequence[Snapshot], folder: Path) -> tuple[Profile | None, list[str]]:
    """None if it was not measured; and caveats."""
    latest = latest_profiles(records)
    if not latest:
        return None, []
    profile, unresolved = _profile(latest, folder)
    return profile, [*_reach(profile, latest), *_caveats(profile), *unresolved]


def latest_profiles(records: Sequence[Snapshot]) -> list[Snapshot]:
    """By rank. A rank's own profile has more than the collector's, even if that is later."""
    worth = {"running": 0, "ended": 1}
    profiles = [record for record in records if record.has("spans")]
    # A rank whose MPI_Finalize came while it exited has written its profile twice.
    profiles.sort(key=lambda record: worth.get(record.fact("collected") or "", len(worth)))
    latest = {record.rank: record for record in profiles}
    return [latest[rank] for rank in sorted(latest)]


def _reach(profile: Profile, records: Sequence[Snapshot]) -> Iterator[str]:
    """Of the profiles that the collector has stored."""
    elapsed = np.bincount(profile.spans.rank, profile.spans.elapsed) / 1e9
    for state, end in (("ended", "the end of each process"), ("running", "the last snapshot")):
        if ranks := [one.rank for one in records if one.fact("collected") == state]:
            seconds = elapsed[ranks].min(), elapsed[ranks].max()
            yield (
                f"The time profile of {rank_list(ranks)} reaches up to {end}, and covers "
                f"{duration_range(*seconds)}. A call that had not "
                "returned counts up to then."
            )
    if ranks := [one.rank for one in records if one.fact("partial")]:
        yield (
            f"The time profile of {rank_list(ranks)} lacks the latest phases or threads: only "
            "128 of each are kept for a rank that does not finish."
        )


def read_lifecycle(records: Sequence[Snapshot]) -> list[LifecycleEvent]:
    rows, index = Rows(records, "lifecycle"), {"": 0}
    files = rows.names("file", index)
    names = list(index)
    columns = rows.ranks(), files, "event", "origin", "time", "elapsed", "duration"
    events = [
        LifecycleEvent(
            rank,
            EVENTS[event],
            time,
            elapsed,
            EVENTS[origin],
            length if length >= 0 else None,
            names[file] or None,
        )
        for rank, file, event, origin, time, elapsed, length in rows.tuples(*columns)
        if event in EVENTS and origin in EVENTS
    ]
    return sorted(events, key=lambda event: (event.rank, event.time))


def segment_of(snapshots: Sequence[Snapshot]) -> Segment | None:
    """Its job's number is still to be filled in."""
    if not (events := read_lifecycle(without_copies(snapshots))):
        return None
    first_restarts = {one.rank: one.end_time for one in reversed(events) if one.name == "restart"}
    return Segment(
        job=0,
        began=min(one.end_time - (one.duration or 0) for one in events),
        ended=max(one.end_time for one in events),
        restarted=max(first_restarts.values(), default=None),
        last_checkpoint=max((e.end_time for e in events if e.name == "checkpoint"), default=None),
    )


def _calls(rows: Rows, index: dict[str, int], where: Ints) -> Calls:
    sums = rows.ints("calls", "total", "shortest", "longest", "bytes")
    return Calls(rows.ranks(), rows.names("routine", index), where, *sums)


def _profile(records: Sequence[Snapshot], folder: Path) -> tuple[Profile, list[str]]:
    index = {"": 0}
    rows = Rows(records, "spans")
    phases = rows.names("phase", index)
    spans = Spans(rows.ranks(), phases, *rows.ints("elapsed", "in_mpi", "threads"))
    rows = Rows(records, "routines")
    routines = _calls(rows, index, rows.names("phase", index))

    rows = Rows(records, "call_sites")
    sites, where, unresolved = sites_of(rows, folder)
    site_calls = _calls(rows, index, where)
    log = _log(records, index)

    rows = Rows(records, "comments")
    said = rows.ranks(), "elapsed", rows.names("phase", index), rows.names("text", index)
    names = list(index)
    comments = [
        Comment(rank, elapsed, names[phase], names[text])
        for rank, elapsed, phase, text in rows.tuples(*said)
    ]
    return Profile(names, routines, spans, sites, site_calls, log, comments), unresolved


def _log(records: Sequence[Snapshot], index: dict[str, int]) -> CallLog | None:
    def count(record: Snapshot, fact: str) -> int:
        text = record.facts.get(fact, [""])[-1]
        if not (text.isascii() and text.isdigit()):
            raise record.fault(f"has no valid {fact}")
        return int(text)

    logging = [record for record in records if "log_limit" in record.facts]
    if not logging:
        return None
    rows = Rows(logging, "call_log")
    rest = rows.ints("thread", "start", "duration", "peer", "tag", "bytes")
    return CallLog(
        LoggedCalls(rows.ranks(), rows.names("routine", index), *rest),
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
