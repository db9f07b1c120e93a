"""Read the critical path's sections. docs/waits.md gives the format."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from pathlib import Path

import numpy as np

from peerscope.errors import PeerscopeError
from peerscope.model.arrays import Ints, distinct
from peerscope.model.critical_path import (
    Blame,
    Charges,
    CriticalPath,
    PathTimes,
    ProcessorWaits,
    Shares,
    Stretches,
    ThreadTimes,
    Waits,
)
from peerscope.read.call_sites import resolve, sites_of
from peerscope.read.rows import Rows
from peerscope.snapshots import Snapshot
from peerscope.wording import rank_list

_COUNTED_CALLS = ("send", "receive", "nonblocking", "collective", "test", "wait", "persistent")


def read_critical_path(
    snapshots: Sequence[Snapshot], folder: Path, ranks: int
) -> tuple[CriticalPath | None, list[str]]:
    """None if it was not measured; and caveats."""
    latest = {one.rank: one for one in snapshots if one.has("path_rank")}
    if not latest:
        return None, []
    records = [latest[rank] for rank in sorted(latest)]
    index = {"": 0}

    rows = Rows(records, "path_threads")
    thread, useful = rows.ints("thread", "useful")
    threads = ThreadTimes(rows.ranks(), thread, rows.names("phase", index), useful)
    rows = Rows(records, "path_phases")
    columns = [field.name for field in fields(PathTimes)[2:]]
    paths = PathTimes(rows.ranks(), rows.names("phase", index), *rows.ints(*columns))
    rows, ends = Rows(records, "path_waits"), Rows(records, "path_rank")
    sites, site_of, unresolved = sites_of(rows, folder)
    last_waits = _in_finalize(ends, ranks)
    waits = _waits(rows, np.where(rows["address"] != 0, site_of, -1), last_waits, index)
    if ((waits.on < 0) | (waits.on >= ranks)).any():
        raise PeerscopeError("the critical path's record names a rank that the job lacks")
    blame, more_unresolved = _blame(records, folder, ranks, last_waits)
    rows = Rows(records, "path_processor")
    processor_waits = ProcessorWaits(rows.ranks(), *rows.ints("waited", "at_work"))

    last = latest[int(np.bincount(paths.rank, paths.useful).argmax())] if len(paths.rank) else None
    rows = Rows([last] if last else [], "path_shares")
    shares = sorted(rows.tuples("useful", "rank"), reverse=True)
    path = CriticalPath(
        list(index),
        threads,
        paths,
        waits,
        [*sites, *(site for _, site in blame.calls if site)],
        shares={rank: time / 1e9 for time, rank in shares},
        calls={name: int(ends[name].sum()) for name in _COUNTED_CALLS},
        peak_bytes=dict(ends.tuples(ends.ranks(), "peak_bytes")),
        has_openmp=bool(ends["openmp"].any()),
        missing=sorted(set(range(ranks)) - set(latest)),
        has_mpi=not records[0].fact("without_mpi"),
        blame=blame,
        processor_waits=processor_waits if len(processor_waits) == len(records) else None,
    )
    return path, [*_caveats(path), *dict.fromkeys([*unresolved, *more_unresolved])]


def _blame(
    records: Sequence[Snapshot], folder: Path, ranks: int, last_waits: tuple[int, Ints] | None
) -> tuple[Blame, list[str]]:
    rows, index = Rows(records, "path_stretches"), {"": 0}
    ends = [
        [rows.names(f"{end}_{of}", index) for of in ("routine", "module", "build_id")]
        + rows.ints(f"{end}_address")
        for end in ("after", "before")
    ]
    keys, which = distinct(*(np.concatenate(pair) for pair in zip(*ends, strict=True)))
    names = list(index)
    addresses = [(names[module], names[build], at % 2**64) for _, module, build, at in keys]
    wanted = list({one: None for one in addresses if one[2]})
    sites, caveats = resolve(wanted, folder)
    site_of = dict(zip(wanted, sites, strict=True))
    calls = [(names[key[0]], site_of.get(one)) for key, one in zip(keys, addresses, strict=True)]
    columns = [rows.ranks().astype(np.int64), *rows.ints("number", "time", "leading")]
    stretches = Stretches(*columns, *np.split(which, 2))
    charges, shares = Rows(records, "path_delays"), Rows(records, "path_shares")
    for rows in (charges, shares):
        rows.refuse((rows["rank"] < 0) | (rows["rank"] >= ranks), "names a rank that the job lacks")
    return Blame(
        calls,
        stretches,
        Charges(charges.ranks(), *charges.ints("rank", "stretch", "time")),
        Shares(shares.ranks(), *shares.ints("rank", "useful")),
        last_waits,
    ), caveats


def _caveats(path: CriticalPath) -> Iterator[str]:
    if path.missing:
        yield f"The efficiencies and waits leave out {rank_list(path.missing)}, which stored none."
    if not len(path.paths.rank):
        yield (
            "There are no efficiencies, because the critical path's clocks never ran: recording "
            "was stopped throughout, or --skip-serial saw no OpenMP region."
        )


def _in_finalize(ends: Rows, ranks: int) -> tuple[int, Ints] | None:
    """No clock travels in MPI_Finalize. The last rank to get there, and how long each waited."""
    came, times = (column[ends["finalized"] != 0] for column in (ends.ranks(), ends["finalized"]))
    if not len(came):
        return None
    waited = np.zeros(ranks, np.int64)
    waited[came] = times.max() - times
    return int(came[times.argmax()]), waited


def _waits(
    rows: Rows, sites: Ints, last_waits: tuple[int, Ints] | None, index: dict[str, int]
) -> Waits:
    on, time = rows.ints("on", "time")
    columns = [rows.ranks(), on, rows.names("routine", index), sites, time]
    if last_waits:
        last, waited = last_waits
        early = np.flatnonzero(waited)
        routine = index.setdefault("MPI_Finalize", len(index))
        more = np.broadcast_arrays(early, last, routine, -1, waited[early])
        columns = [np.concatenate(pair) for pair in zip(columns, more, strict=True)]
    order = np.argsort(-columns[-1], kind="stable")
    return Waits(*(column[order] for column in columns))
