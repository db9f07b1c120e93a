"""Join what each rank stored of its waits and its code into delays. See docs/waits.md."""

from collections.abc import Iterator
from pathlib import PurePath

import numpy as np
from numpy.typing import NDArray

from peerscope.model import Job
from peerscope.model.arrays import Floats, Ints, count_within, distinct, largest, sum_by
from peerscope.model.critical_path import CallPlace, Charges, Delay, Shares, Stretches
from peerscope.model.memo import remembered
from peerscope.model.profile import Site

_MOST_RANKS = 256
# A delay below this share of the costliest is left out.
_LEAST_SHARE = 0.001
# A rank that waits less than this share of the longest wait for a delay is not named.
_FELLOW_SHARE = 0.05
# A stretch with less than this share of the most room draws on no neighbour first.
_NOTABLE_ROOM = 0.1
_UNKNOWN = 0  # the code of a stretch that was not stored


class _Stretches:
    """Those of all ranks. A code is a pair of calls, and the same on every rank that runs it."""

    def __init__(self, rows: Stretches, ranks: int) -> None:
        codes, which = distinct(rows.after, rows.before)
        self.ends = np.array([(-1, -1), *codes])
        self._rank, self._code, self._time, number = rows.rank, which + 1, rows.time, rows.number
        keys = self._rank << 32 | number
        self._order = np.argsort(keys)
        self._keys = keys[self._order]
        self.leading = np.zeros(ranks, np.int64)
        self.leading[self._rank[rows.leading != 0]] = number[rows.leading != 0]

    def __len__(self) -> int:
        return len(self.ends)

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
        first, last = self.ends.T
        return np.isin(first, last[chosen]) | np.isin(last, first[chosen])


@remembered(1)
def delays_of(job: Job) -> tuple[Delay, ...]:
    """Costliest first."""
    path, ranks = job.critical_path, job.ranks
    if path is None or path.delays or (blame := path.blame) is None:
        return path.delays if path else ()
    stretches, charges = _Stretches(blame.stretches, ranks), blame.charges
    # Older runs have no stretches, and their last waits alone would mislead.
    if blame.last_waits and len(stretches) > 1:
        lengths = sum_by(path.paths.rank, path.paths.useful, ranks)
        last = _in_finalize(blame.shares, lengths, *blame.last_waits, stretches.leading)
        charges = Charges.join([charges, last])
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
    calls = [_place(*call) for call in blame.calls]

    def places(code: int) -> tuple[CallPlace, CallPlace]:
        if code == _UNKNOWN:
            return CallPlace(), CallPlace()
        after, before = stretches.ends[code].tolist()
        return calls[after], calls[before]

    return tuple(Delay(rank, *places(code), time / 1e9, who) for rank, code, time, who in found)


def _in_finalize(shares: Shares, length: Ints, last: int, waited: Ints, leading: Ints) -> Charges:
    """No clock travels there, so this divides the waits as the profiler does those of others."""
    ranks, lead = len(waited), np.maximum(length[last] - length, 0)
    holder, worker, useful = shares.columns()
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
