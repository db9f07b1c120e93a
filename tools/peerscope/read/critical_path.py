"""Read the critical path's sections. docs/critical-path.md gives the format."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from peerscope.errors import PeerscopeError
from peerscope.model import Job
from peerscope.model.critical_path import (
    CALL_FAMILIES,
    CriticalPath,
    PathTimes,
    ThreadTimes,
    Waits,
)
from peerscope.model.profile import ProfilerRecord, Site
from peerscope.read.call_sites import Place, resolve
from peerscope.read.profiler import Rows

THREADS, PHASES, WAITS, SHARES, RANK = range(22, 27)

_LAYOUTS = {
    THREADS: "useful:i8 outside_mpi:i8 outside_openmp:i8 phase:u4 thread:u4",
    PHASES: "elapsed:i8 process_useful:i8 process_outside_mpi:i8 process_outside_openmp:i8 "
    "useful:i8 outside_mpi:i8 outside_openmp:i8 phase:u4 threads:u4",
    WAITS: "time:i8 count:i8 address:i8 on:i4 routine:u4 module:u4 build_id:u4",
    SHARES: "useful:i8 rank:i8",
    RANK: " ".join(f"{name}:i8" for name in (*CALL_FAMILIES, "finalized", "peak", "openmp")),
}


@lru_cache(maxsize=2)
def critical_path_of(job: Job) -> CriticalPath | None:
    """None if it was not measured. This opens no file."""
    latest = {record.rank: record for record in job.profiler_records if RANK in record.sections}
    if not latest:
        return None
    records = [latest[rank] for rank in sorted(latest)]
    index = {"": 0}

    rows = _rows(records, THREADS)
    threads = ThreadTimes(rows.ranks, rows["thread"], rows.names("phase", index), rows["useful"])
    rows = _rows(records, PHASES)
    columns = ("threads", "elapsed", "process_useful", "useful", "outside_mpi", "outside_openmp")
    paths = PathTimes(rows.ranks, rows.names("phase", index), *(rows[name] for name in columns))
    ends = _rows(records, RANK)
    waits = _waits(_rows(records, WAITS), ends, index)
    if ((waits.on < 0) | (waits.on >= job.ranks)).any():
        raise PeerscopeError("the critical path's record names a rank that the job lacks")

    last = latest[int(np.bincount(paths.rank, paths.useful).argmax())] if len(paths.rank) else None
    rows = _rows([last] if last else [], SHARES)
    shares = sorted(zip(rows["useful"].tolist(), rows["rank"].tolist(), strict=True), reverse=True)
    return CriticalPath(
        list(index),
        threads,
        paths,
        waits,
        shares={rank: time / 1e9 for time, rank in shares},
        calls={family: int(ends[family].sum()) for family in CALL_FAMILIES},
        peak_bytes=dict(zip(ends.ranks.tolist(), ends["peak"].tolist(), strict=True)),
        has_openmp=bool(ends["openmp"].any()),
        missing=sorted(set(range(job.ranks)) - set(latest)),
    )


@lru_cache(maxsize=2)
def wait_sites(job: Job) -> tuple[list[Site | None], list[str]]:
    """The call site of each row of the waits, if it has one, and caveats."""
    path = critical_path_of(job)
    if path is None or job.folder is None:
        return [], []
    keys = np.column_stack([path.waits.module, path.waits.build_id, path.waits.address])
    distinct, which = np.unique(keys, axis=0, return_inverse=True)
    places = [Place(path.names[m], path.names[b], a) for m, b, a in distinct.tolist()]
    known = [place for place in places if place.address]
    sites, caveats = resolve(known, job.folder)
    site_of = dict(zip(known, sites, strict=True))
    of_place = [site_of.get(place) for place in places]
    return [of_place[position] for position in which.ravel().tolist()], caveats


def _rows(records: Sequence[ProfilerRecord], section: int) -> Rows:
    return Rows(records, section, _LAYOUTS[section])


def _waits(rows: Rows, ends: Rows, index: dict[str, int]) -> Waits:
    """No clock travels in MPI_Finalize, so its waits come from when each rank got there."""
    names = (rows.names(column, index) for column in ("routine", "module", "build_id"))
    columns = [rows.ranks, rows["on"], *names, rows["address"], rows["time"]]
    ranks, times = (column[ends["finalized"] != 0] for column in (ends.ranks, ends["finalized"]))
    if len(ranks):
        early = times < times.max()
        routine = index.setdefault("MPI_Finalize", len(index))
        more = np.broadcast_arrays(
            ranks[early], ranks[times.argmax()], routine, 0, 0, 0, times.max() - times[early]
        )
        columns = [np.concatenate(pair) for pair in zip(columns, more, strict=True)]
    order = np.argsort(-columns[-1], kind="stable")
    return Waits(*(column[order] for column in columns))
