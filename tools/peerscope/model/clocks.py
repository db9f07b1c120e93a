"""Fit each rank's clock to rank 0's.

An exchange pins a clock to its partner's within half the round trip, whatever the two directions
took. Between rounds the drift is taken as constant, so the error there is at most the larger of
the two ends'. Errors add up along the chain of partners.
"""

import math
from bisect import bisect_right
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from peerscope.model.arrays import Ints

# Linux lets a time daemon change a clock's rate by 500 ppm either way.
UNMEASURED_DRIFT = 1000e-6
# A drift that is known no better than this, and may be zero, is not carried beyond the rounds.
_USEFUL_DRIFT_ERROR = 100e-6


class Round(NamedTuple):
    """One rank's part in one comparison of clocks, on its own clock but for `answered`."""

    rank: int
    began: int
    duration: int
    sent: int
    answered: int  # the partner's clock, at some moment between `sent` and `returned`
    returned: int
    partner: int  # a lower rank; -1 on rank 0
    shared: bool  # it reads its partner's clock, and measured nothing


class Measurement(NamedTuple):
    time: int  # on this clock
    offset: int  # this clock minus rank 0's
    error: float


class Clock:
    """Offsets stay integers: a float cannot hold decades to the nanosecond."""

    def __init__(self, measurements: Sequence[Measurement] = ()) -> None:
        """Without measurements it is rank 0's clock."""
        self.measurements = measurements
        self._times = [measurement.time for measurement in measurements]
        self.drift: float | None = None if measurements else 0.0  # for each second of this clock
        self.drift_error = UNMEASURED_DRIFT if measurements else 0.0
        self._outer_drift, self._outer_error = 0.0, self.drift_error
        if len(measurements) > 1:
            first, last = measurements[0], measurements[-1]
            self.drift = (last.offset - first.offset) / (last.time - first.time)
            self.drift_error = (first.error + last.error) / (last.time - first.time)
            if self.drift_error < max(_USEFUL_DRIFT_ERROR, abs(self.drift)):
                self._outer_drift, self._outer_error = self.drift, self.drift_error
            else:
                self._outer_error = min(abs(self.drift) + self.drift_error, UNMEASURED_DRIFT)

    def corrected(self, times: Ints) -> Ints:
        """What rank 0's clock read when this one read `times`."""
        if not self.measurements:
            return times
        at, offsets = np.array([measurement[:2] for measurement in self.measurements]).T
        drifts = np.hstack([self._outer_drift, np.diff(offsets) / np.diff(at), self._outer_drift])
        after = np.searchsorted(at, times, "right")
        last = np.maximum(after - 1, 0)
        drifted = np.floor(drifts[after] * (times - at[last])).astype(np.int64)
        corrected: Ints = times - offsets[last] - drifted
        return corrected

    def error_at(self, time: int) -> float:
        if not self.measurements:
            return 0
        after = bisect_right(self._times, time)
        if 0 < after < len(self.measurements):
            one, other = self.measurements[after - 1 : after + 1]
            share = (time - one.time) / (other.time - one.time)
            return one.error + share * (other.error - one.error) + 1
        nearest = self.measurements[max(after - 1, 0)]
        return nearest.error + self._outer_error * abs(time - nearest.time) + 1

    @property
    def error(self) -> float:
        """The bound from the first round to the last, plus any bend that the rounds show."""
        found = self.measurements
        bends = [
            abs(middle.offset - _between(one, other, middle.time))
            - middle.error
            - max(one.error, other.error)
            for one, middle, other in zip(found, found[1:], found[2:], strict=False)
        ]
        return max((one.error + 1 for one in found), default=0) + max([0, *bends])


def _between(one: Measurement, other: Measurement, time: int) -> int:
    return one.offset + (other.offset - one.offset) * (time - one.time) // (other.time - one.time)


def fit_clocks(rounds: Sequence[Round]) -> dict[int, Clock]:
    """By rank, from sorted rounds. A rank with no chain of partners to rank 0 is left out."""
    clocks = {0: Clock()} if rounds else {}
    for rank, group in groupby(rounds, lambda one: one.rank):
        own = list(group)
        if (partner := clocks.get(own[0].partner)) is not None:
            measurements = {one.sent: _measurement(one, partner) for one in own}
            clocks[rank] = partner if own[0].shared else Clock(list(measurements.values()))
    return clocks


def _measurement(one: Round, partner: Clock) -> Measurement:
    middle = (one.sent + one.returned) // 2
    half_trip = math.ceil((one.returned - one.sent) / 2 * (1 + UNMEASURED_DRIFT)) + 1
    error = half_trip + partner.error_at(one.answered)
    return Measurement(middle, middle - int(partner.corrected(np.array(one.answered))), error)
