"""Where in the code, and when in the run, a cause lies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from peerscope.analyse import functions
from peerscope.analyse.code import code_of
from peerscope.analyse.course import use_by_step
from peerscope.analyse.diagnosis.entry import Diagnosis, continued
from peerscope.analyse.loss_tree import LossTree
from peerscope.model import Job
from peerscope.model.arrays import Floats, Ints, Mask, float_sums
from peerscope.model.breakdown import Use
from peerscope.model.stacks import Frame
from peerscope.wording import duration, percent

Stretch = tuple[float, float]

_STEPS = 24
_PART_OF_RUN = 0.7
_IN_STRETCH = 0.9
# A function with less of a cause's time than this is not its place.
LEAST_SHARE = 0.25


@dataclass(frozen=True)
class Place:
    frame: Frame
    share: float  # of the cause's time


def place_of(
    job: Job, rows: Mask | None, ranks: Sequence[int] | None = None, places: Ints | None = None
) -> Place | None:
    """The application's function under which most of these rows' time lies, at its busiest line.

    `places` has another frame of each stack than its innermost of the application.
    """
    if (code := code_of(job)) is None or rows is None:
        return None
    if ranks is not None:
        rows = rows & code.rows_of(ranks)
    places = code.place if places is None else places
    own = float_sums(places, code.mean_seconds(rows), len(places))
    seconds = float_sums(code.function, own * code.is_applications)
    if (most := seconds.max()) <= LEAST_SHARE * own.sum():
        return None
    frame = code.stacks.frames[functions.heaviest_frames(code, own)[seconds.argmax()]]
    return Place(frame, float(most / own.sum()))


def in_place(job: Job, place: Place | None, before: str = ", {} of it in") -> str:
    """A clause that names it, unless the sentence is for others to read."""
    if place is None or job.is_discreet:
        return ""
    return f"{before.format(percent(min(place.share, 1), 1))} {place.frame}"


def stretch_of(seconds: Floats, length: float) -> Stretch | None:
    """The shortest that has nearly all of these steps' seconds, if that is a part of the run."""
    so_far = np.append(0, np.cumsum(seconds))
    if so_far[-1] <= 0:
        return None
    for steps in range(1, int(_PART_OF_RUN * len(seconds)) + 1):
        if (within := so_far[steps:] - so_far[:-steps]).max() >= _IN_STRETCH * so_far[-1]:
            first, step = int(within.argmax()), length / len(seconds)
            # What was left out may lie just beside it.
            before = first > 0 and seconds[first - 1] > seconds.max() / 2
            after = first + steps < len(seconds) and seconds[first + steps] > seconds.max() / 2
            return (first - int(before)) * step, (first + steps + int(after)) * step
    return None


def mean_by_step(job: Job, tree: LossTree, ranks: Sequence[int], *uses: Use) -> Floats:
    """Of these ranks. Zeros if the run was not sampled."""
    if job.timing is None or not (rows := np.isin(tree.breakdown.ranks, ranks)).any():
        return np.zeros(_STEPS)
    weights = np.bincount(job.timing.stand_in[rows], minlength=len(job.timing.in_detail))
    found = (use_by_step(job, use, _STEPS) for use in uses)
    means = (np.average(one, axis=0, weights=weights) for one in found if one is not None)
    return sum(means, np.zeros(_STEPS))


def stretch_of_use(job: Job, tree: LossTree, ranks: Sequence[int], *uses: Use) -> Stretch | None:
    return stretch_of(mean_by_step(job, tree, ranks, *uses), tree.seconds)


def stretch_of_rows(job: Job, rows: Mask | None) -> Stretch | None:
    if (code := code_of(job)) is None or rows is None or not rows.any():
        return None
    steps = -(-int(code.stacks.ranks.covered.max()) // code.stacks.step)
    seconds = float_sums(code.times.step[rows], code.times.time[rows], steps)
    return stretch_of(seconds, len(seconds) * code.stacks.step / 1e9)


def located(found: Diagnosis, place: Place | None, stretch: Stretch | None) -> Diagnosis:
    """The evidence then begins with the stretch."""
    found = replace(found, where=place.frame if place else None)
    if stretch is None:
        return found
    start, end = stretch
    evidence = f"From {duration(start)} to {duration(end)} {continued(found.evidence)}"
    return replace(found, evidence=evidence, from_seconds=start, to_seconds=end)
