"""Join what each rank stored of its waits and its code into delays. See docs/waits.md."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

import numpy as np
from numpy.typing import NDArray

from peerscope.model.arrays import Columns, Ints, count_within, distinct, largest, sum_by
from peerscope.model.critical_path import CallPlace, Delay
from peerscope.model.profile import Site
from peerscope.read.call_sites import resolve
from peerscope.read.rows import Rows
from peerscope.read.snapshots import Snapshot

Floats = NDArray[np.float64]

_MOST_RANKS = 256
# A delay below this share of the costliest is left out.
_LEAST_SHARE = 0.001
# A rank that waits less than this share of the longest wait for a delay is not named.
_FELLOW_SHARE = 0.05
# A stretch with less than this share of the most room draws on no neighbour first.
_NOTABLE_ROOM = 0.1
_UNKNOWN = 0  # the code of a stretch that was not stored


@dataclass(frozen=True, eq=False)
class Charges(Columns):
    """Waiting, and the rank and stretch that it goes back to."""

    waiter: Ints
    rank: Ints
    stretch: Ints  # its number on that rank
    time: Ints


class _Stretches:
    """Those of all ranks. A code is a pair of calls, and the same on every rank that runs it."""

    def __init__(self, records: Sequence[Snapshot], ranks: int) -> None:
        rows, index = Rows(records, "path_stretches"), {"": 0}
        columns = []
        for end in ("after", "before"):
            columns += [
                rows.names(f"{end}_{of}", index) for of in ("routine", "module", "build_id")
            ]
            columns += rows.ints(f"{end}_address")
        codes, which = distinct(*columns)
        self._names, self._codes = list(index), [(0,) * len(columns), *codes]
        calls: dict[tuple[int, ...], int] = {}
        self._ends = np.array(
            [[calls.setdefault(one, len(calls)) for one in (c[:4], c[4:])] for c in self._codes]
        )
        self._rank, self._code = rows.ranks().astype(np.int64), which + 1
        self._time, number = rows.ints("time", "number")
        keys = self._rank << 32 | number
        self._order = np.argsort(keys)
        self._keys = keys[self._order]
        self.leading = np.zeros(ranks, np.int64)
        self.leading[self._rank[rows["leading"] != 0]] = number[rows["leading"] != 0]

    def __len__(self) -> int:
        return len(self._codes)

    def codes_of(self, rank: int, numbers: Ints) -> Ints:
        keys = rank << 32 | numbers
        if not len(self._keys):
            return np.full(len(keys), _UNKNOWN)
        at = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
        return np.where(self._keys[at] == keys, self._code[self._order[at]], _UNKNOWN)

    def times(self, ranks: Ints, weights: Floats) -> Floats:
        """By code: the weighted sum over these ranks."""
        first = np.searchsorted(self._rank, ranks)
        counts = np.searchsorted(self._rank, ranks, "right") - first
        rows = np.repeat(first, counts) + count_within(counts)
        weighted = self._time[rows] * np.repeat(weights, counts)
        return np.bincount(self._code[rows], weighted, len(self)).astype(np.float64)

    def beside(self, chosen: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """By code: whether it comes right before or after a chosen one."""
        first, last = self._ends.T
        return np.isin(first, last[chosen]) | np.isin(last, first[chosen])

    def calls(self, code: int) -> Iterator[tuple[str, tuple[str, str, int]]]:
        """The routine and site of the call before the code, and of the one after it."""
        for routine, module, build_id, address in (self._codes[code][:4], self._codes[code][4:]):
            site = self._names[module], self._names[build_id], address % 2**64
            yield self._names[routine], site


def read_delays(
    records: Sequence[Snapshot], folder: Path, ranks: int, last_waits: tuple[int, Ints] | None
) -> tuple[tuple[Delay, ...], list[Site], list[str]]:
    """The delays, their sites and caveats. `last_waits` is the last rank to call MPI_Finalize, and
    how long each waited for it."""
    stretches, rows = _Stretches(records, ranks), Rows(records, "path_delays")
    rows.refuse((rows["rank"] < 0) | (rows["rank"] >= ranks), "names a rank that the job lacks")
    charges = Charges(rows.ranks(), *rows.ints("rank", "stretch", "time"))
    # Older runs have no stretches, and their last waits alone would mislead.
    if last_waits and len(stretches) > 1:
        charges = Charges.join([charges, _in_finalize(records, *last_waits, stretches.leading)])
    charges = charges.take(charges.time > 0)

    costs = sum_by(charges.rank, charges.time, ranks)
    found = [
        (rank, *delay)
        for rank in largest(costs, _MOST_RANKS).tolist()
        if costs[rank] > 0
        for delay in _of_rank(rank, charges.take(charges.rank == rank), stretches)
    ]
    least = _LEAST_SHARE * max((time for _, _, time, _ in found), default=0)
    found = sorted((one for one in found if one[2] >= least), key=lambda one: -one[2])

    calls = {code: list(stretches.calls(code)) for _, code, _, _ in found}
    wanted = list({site: None for pair in calls.values() for _, site in pair if site[2]})
    sites, caveats = resolve(wanted, folder)
    site_of = dict(zip(wanted, sites, strict=True))
    places = {
        code: [_place(routine, site_of.get(site)) for routine, site in pair]
        for code, pair in calls.items()
    }
    delays = (
        Delay(rank, places[code][0], places[code][1], time / 1e9, waiters)
        for rank, code, time, waiters in found
    )
    return tuple(delays), sites, caveats


def _in_finalize(records: Sequence[Snapshot], last: int, waited: Ints, leading: Ints) -> Charges:
    """No clock travels there, so this divides the waits as the profiler does those of others."""
    ranks = len(waited)
    phases, shares = Rows(records, "path_phases"), Rows(records, "path_shares")
    length = sum_by(phases.ranks(), phases.ints("useful")[0], ranks)
    lead = np.maximum(length[last] - length, 0)
    holder, (useful, worker) = shares.ranks(), shares.ints("useful", "rank")
    shares.refuse((worker < 0) | (worker >= ranks), "names a rank that the job lacks")

    workers = worker[holder == last]
    gains = np.zeros((len(workers), ranks))
    for row, (rank, share) in enumerate(zip(workers, useful[holder == last], strict=True)):
        own = sum_by(holder[worker == rank], useful[worker == rank], ranks)
        gains[row] = np.maximum(share - own, 0)
        gains[row, rank] = 0
    times = gains * np.minimum(waited, lead) / np.maximum(np.maximum(gains.sum(axis=0), lead), 1)
    rows, waiters = np.nonzero(times)
    culprits = workers[rows]
    return Charges(waiters, culprits, leading[culprits], times[rows, waiters].astype(np.int64))


def _of_rank(
    rank: int, charges: Charges, stretches: _Stretches
) -> Iterator[tuple[int, float, tuple[int, ...]]]:
    """Code, time and waiters. The profiler names a rank's longest stretch, but the others may take
    just as long there. What a stretch cannot explain goes to those in which the rank is slower."""
    code = stretches.codes_of(rank, charges.stretch)
    charged = np.bincount(code, charges.time, len(stretches))
    waiters, which = np.unique(charges.waiter, return_inverse=True)
    waited = np.bincount(which, charges.time)
    # Each second that the rank is slower can cost each waiter one.
    weights = waited / waited.max()
    own = stretches.times(np.array([rank]), weights.sum(keepdims=True))
    explains = np.maximum(own - stretches.times(waiters, weights), 0)

    surplus, room = np.maximum(charged - explains, 0), np.maximum(explains - charged, 0)
    moved = min(surplus.sum(), room.sum())
    # The longest stretch most often hides one of its neighbours.
    near = surplus * stretches.beside(room > _NOTABLE_ROOM * room.max())
    far, from_near = surplus - near, min(near.sum(), moved)
    left = near * from_near / max(near.sum(), 1) + far * (moved - from_near) / max(far.sum(), 1)
    leaving = left / np.maximum(charged, 1)
    arriving = room / max(room.sum(), 1)
    movers = np.bincount(which, charges.time * leaving[code])
    totals = charged * (1 - leaving) + arriving * moved
    for one in np.flatnonzero(totals >= _LEAST_SHARE * totals.max()).tolist():
        stayed = np.bincount(which, charges.time * (code == one)) * (1 - leaving[one])
        each = stayed + arriving[one] * movers
        named = waiters[each >= _FELLOW_SHARE * each.max()]
        yield one, float(totals[one]), tuple(named.tolist())


def _place(routine: str, site: Site | None) -> CallPlace:
    # All of a Python program's calls come from there, whichever line makes them.
    if site is None or not site.module or "mpi4py" in PurePath(site.module).parts[-2:-1]:
        return CallPlace(routine or None)
    address = None if site.file else site.source
    return CallPlace(routine, site.function, site.file, site.line, address)
