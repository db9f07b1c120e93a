"""Make a job of the snapshots that count, and say what they lack."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from peerscope.errors import PeerscopeError
from peerscope.model import KINDS, Amount, Job, Launch, Record
from peerscope.model.arrays import Ints, Mask, run_starts
from peerscope.model.job import Facts
from peerscope.model.parameters import without_effect
from peerscope.model.profile import STOPPED
from peerscope.model.tables import EVERY_PEER, LATER_PEERS, UNKNOWN
from peerscope.model.unfinished import Unfinished
from peerscope.read import profiler, stand_ins
from peerscope.read.algorithms import read_algorithms
from peerscope.read.critical_path import read_critical_path
from peerscope.read.history import read_histories
from peerscope.read.index import Snapshots
from peerscope.read.last_seen import last_seen, what_is_lost
from peerscope.read.missing_times import missed_calls, ranks_without_times
from peerscope.read.scan import Scan
from peerscope.read.sections import Joiner
from peerscope.read.set_up import read_set_up
from peerscope.read.stacks import latest_of_each, read_stacks
from peerscope.read.timing import read_timing
from peerscope.read.trace import read_trace, trace_caveats
from peerscope.refusals import refusal_in
from peerscope.wording import counted, rank_list, size

_LATE_DEATH = "The process was ended inside MPI_Finalize, after other ranks had left it."


@dataclass(frozen=True)
class Folder:
    """What a job's folder holds beside whole snapshots."""

    path: Path
    damage: Sequence[tuple[Path, int]] = ()
    stale: Sequence[Path] = ()
    unstored: Collection[int] = ()  # ranks that finished, and could not write
    histories: Sequence[Path] = ()


class _FactsByRank(Mapping[int, Facts]):
    def __init__(self, latest: Snapshots) -> None:
        self._latest = latest

    def __getitem__(self, rank: int) -> Facts:
        ranks = self._latest.rank
        if (
            not 0 <= rank <= ranks[-1]
            or ranks[at := int(ranks.searchsorted(np.int32(rank)))] != rank
        ):
            raise KeyError(rank)
        return self._latest.facts_of(at)

    def __iter__(self) -> Iterator[int]:
        return iter(self._latest.rank.tolist())

    def __len__(self) -> int:
        return len(self._latest)


def job_of(
    scan: Scan,
    folder: Folder,
    launches: Sequence[Launch],
    launch: Launch,
    inputs: Sequence[Path],
    caveats: Sequence[str] = (),
) -> Job:
    if scan.fault:
        raise PeerscopeError(scan.fault)
    totals, ranks = scan.totals, scan.ranks
    recorded, completed = np.zeros((2, ranks), np.bool_)
    recorded[totals.rank] = True
    completed[totals.rank] = scan.is_finished
    nodes, node_of_rank = _nodes(scan.latest, ranks)
    record, phases = _records(scan, node_of_rank)

    records = profiler.without_copies(scan.profiler)
    profile, profile_caveats = profiler.read_profile(records, folder.path)
    path, path_caveats = read_critical_path(records, folder.path, ranks)
    trace = read_trace(records, folder.path, ranks)

    timing, stand_in, timing_caveats = read_timing(totals, node_of_rank)
    sampled = latest_of_each(scan.stacks)
    is_dead = ~scan.is_finished & ~np.isin(totals.rank, list(folder.unstored))
    unfinished = last_seen(totals.take(is_dead), record, timing)
    history, history_caveats = read_histories(folder.histories)
    missing = list(ranks_without_times(scan.latest, records, ranks))
    if profile:
        missing += missed_calls(profile, record, phases.get(STOPPED), records)

    set_up = read_set_up(scan.latest, ranks)
    algorithms = read_algorithms(totals, scan.served, record, not unfinished)
    has_windows = any(entry.kind == "rma" for entry in record.ledger)
    totals.index.forget("last_calls", "pending", "algorithms")
    return Job(
        launch=launch,
        launches=launches,
        kinds=KINDS if scan.has_traffic else (),
        totals=record,
        recorded=recorded,
        completed=completed,
        node_of_rank=node_of_rank,
        caveats=[
            *_gaps(scan, folder, recorded, unfinished),
            *history_caveats,
            *_omissions(record),
            *_ranks_caveats(scan),
            *timing_caveats,
            *stand_ins.caveats(stand_in),
            *without_effect(set_up, algorithms.served, has_windows),
            *sampled.said("caveat"),
            *missing,
            *profile_caveats,
            *caveats,
            *(one for one in path_caveats if one not in profile_caveats),
            *(trace_caveats(trace, completed) if trace else ()),
        ],
        inputs=inputs,
        nodes=nodes,
        phases=phases,
        facts=_FactsByRank(scan.latest),
        folder=folder.path,
        unfinished=unfinished,
        history=history,
        profile=profile,
        lifecycle=profiler.read_lifecycle(records),
        critical_path=path,
        trace=trace,
        missing=missing,
        timing=timing,
        stacks=read_stacks(sampled, node_of_rank, stand_in),
        algorithms=algorithms,
        set_up=set_up,
    )


def _nodes(latest: Snapshots, ranks: int) -> tuple[list[str], Ints]:
    """In the order of their lowest ranks, and each rank's."""
    names, which = latest.fact("node")
    lowest = np.zeros(len(names) + 1, np.int64)
    lowest[which[::-1]] = latest.rank[::-1]
    order = np.argsort(lowest[:-1])
    node_of_rank = np.full(ranks, UNKNOWN, np.int32)
    node_of_rank[latest.rank] = np.append(np.argsort(order), UNKNOWN)[which]
    return [names[one] for one in order.tolist()], node_of_rank


def _records(scan: Scan, node_of_rank: Ints) -> tuple[Record, dict[str, Record]]:
    joiner = Joiner(scan.totals + scan.phases, scan.ranks)
    record = joiner.record(scan.totals, node_of_rank)
    names, which = scan.phases.fact("phase")
    order = np.argsort(which, kind="stable")
    by_name = sorted(np.split(order, run_starts(which[order]))[1:], key=lambda rows: int(rows[0]))
    labels = [*names, ""]
    phases = {labels[which[rows[0]]]: joiner.record(scan.phases.take(rows)) for rows in by_name}
    scan.totals.index.forget("groups", "communicators")
    return record, phases


def _gaps(scan: Scan, folder: Folder, recorded: Mask, unfinished: Unfinished) -> list[str]:
    caveats = []
    refusal = refusal_in([folder.path])
    if len(missing := np.flatnonzero(~recorded)):
        caveats.append(
            f"No totals were recorded for {rank_list(missing)}: that traffic is missing."
        )
        if (
            not refusal
            and not (folder.damage or folder.unstored)
            and scan.is_finished.sum() == len(scan.first)
        ):
            caveats[-1] += (
                " The job finished, so peerscope did not run there, or their node's file was not "
                "written or not copied. Every host needs peerscope under the same path."
            )
    if refusal:
        caveats.append(f"Traffic is missing because {refusal}")
    caveats += what_is_lost(unfinished)
    if folder.unstored:
        caveats.append(
            f"{rank_list(sorted(folder.unstored)).capitalize()} finished, but could not store the "
            "last counts, as on a full disk: traffic after the last snapshot is missing."
        )
    if folder.stale:
        caveats.append(
            f"{folder.stale[0].name} was replaced whenever it was read, so its node's latest "
            "counts "
            "are missing. Try again."
        )
    if folder.damage:
        others = len(folder.damage) - 1
        also = f" and {counted(others, 'other file')}" if others else ""
        caveats.append(
            f"{counted(sum(count for _, count in folder.damage), 'damaged byte')} in "
            f"{folder.damage[0][0].name}{also} had to be skipped."
        )
    return caveats


def _omissions(record: Record) -> list[str]:
    caveats = []
    counters, memberships = record.sums.operations, record.memberships
    uniform = counters.membership[(counters.peer == EVERY_PEER) | (counters.peer == LATER_PEERS)]
    if len(lost := uniform[memberships.peers[uniform] == UNKNOWN]):
        caveats.append(
            f"The members of {record.names[memberships.name[lost[0]]]} were not recorded, so some "
            f"collective traffic of {rank_list(np.unique(memberships.rank[lost]))} is missing."
        )
    if sent := sum((e.other_jobs for e in record.ledger if e.kind != "collective"), Amount()):
        caveats.append(
            f"Traffic with processes of other jobs, {size(sent.bytes)} in "
            f"{counted(sent.messages, 'message')}, is outside the matrices and totals."
        )
    return caveats


def _ranks_caveats(scan: Scan) -> list[str]:
    own = scan.totals + scan.phases
    said_by = {text: set(own.rank[at].tolist()) for text, at in own.said("caveat").items()}
    if scan.died_late.any():
        said_by[_LATE_DEATH] = set(scan.totals.rank[scan.died_late].tolist())
    for snapshot in scan.profiler:
        for sentence in snapshot.facts.get("caveat", ()):
            said_by.setdefault(sentence, set()).add(snapshot.rank)
    return [
        sentence if len(who) == scan.ranks else f"{sentence} ({rank_list(sorted(who))})"
        for sentence, who in said_by.items()
    ]
