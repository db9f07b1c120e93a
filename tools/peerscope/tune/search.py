"""Which run comes next, and whether a cure has won."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import inf, isclose, sqrt
from statistics import mean, variance

from scipy.special import stdtrit

from peerscope.analyse.cures import Cure, cures_for
from peerscope.model import Amount, Job
from peerscope.model.change import UNCHANGED, Change
from peerscope.model.tuning import Trial
from peerscope.tune.runner import Outcome
from peerscope.wording import duration

# Without a budget. The last few are kept for the repeats of the winner and the baseline.
MOST_RUNS = 15
_FOR_REPEATS, _FEWEST_REPEATS, _MOST_REPEATS = 6, 2, 4
_BASELINE_EVERY = 4
# One run makes a cure the leader if it is this much faster. Repeats then decide.
_LEAD = 0.06
_CONFIDENCE = 0.99
# A few runs may agree by chance, but no machine is steadier than this.
_LEAST_NOISE = 0.01
# Load balancing makes some programs send a little more or less each time, mostly in bytes.
_SAME_MESSAGES, _SAME_BYTES = 0.02, 0.1
_PATIENCE_TIMES, _PATIENCE_SECONDS = 2, 3


class OutOfTimeError(Exception):
    pass


def _work_of(jobs: Sequence[Job]) -> list[Amount]:
    """What the application itself has asked of MPI."""
    return [job.total(kind) for job in jobs for kind in job.kinds if kind != "internal"]


def _is_same(first: Sequence[Amount], other: Sequence[Amount]) -> bool:
    return len(first) == len(other) and all(
        isclose(a.messages, b.messages, rel_tol=_SAME_MESSAGES)
        and isclose(a.bytes, b.bytes, rel_tol=_SAME_BYTES)
        for a, b in zip(first, other, strict=True)
    )


def saving_error(baseline: Sequence[float], cured: Sequence[float]) -> float | None:
    """By how much the saving may be overstated, by Student's test. None with too few runs."""
    if min(len(baseline), len(cured)) < _FEWEST_REPEATS:
        return None
    freedom = len(baseline) + len(cured) - 2
    # Noise is in proportion to the length.
    spread = sum(variance(one) / mean(one) ** 2 * (len(one) - 1) for one in (baseline, cured))
    noise = max(sqrt(spread / freedom), _LEAST_NOISE)
    error = noise * sqrt(sum(mean(one) ** 2 / len(one) for one in (baseline, cured)))
    return float(stdtrit(freedom, _CONFIDENCE) * error)


@dataclass
class Search:
    run: Callable[[Change, float | None], Outcome]
    say: Callable[[str], None]
    deadline: float | None = None
    allows_rounding: bool = False

    baseline: Trial = field(default_factory=lambda: Trial(UNCHANGED))
    trials: list[Trial] = field(default_factory=list)
    leader: Trial | None = None
    withheld: set[str] = field(default_factory=set)  # topics that need leave to change rounding
    _kept: dict[str, Change] = field(default_factory=dict)  # the leader's, by topic
    _cures: list[Cure] = field(default_factory=list)
    _tried: set[str] = field(default_factory=set)
    _work: list[Amount] = field(default_factory=list)
    _count: int = 0

    def begin(self) -> Outcome:
        """The first run."""
        outcome = self._run(self.baseline)
        self._take_cures(outcome.jobs)
        return outcome

    @property
    def has_cures(self) -> bool:
        return bool(self._cures)

    def go_on(self) -> None:
        """Raises OutOfTimeError if the budget ends it."""
        while self._cures and self._may_try_more():
            # The second run has warm caches, and shows whether the job does the same again.
            if len(self.trials) >= _BASELINE_EVERY * (len(self.baseline.runs) - 1):
                self._run(self.baseline)
                if self.baseline.discarded:
                    return
            self._try(self._cures.pop(0))
        while self.leader and not self._is_decided() and self._may_repeat():
            behind = len(self.leader.runs) <= len(self.baseline.runs)
            self._run(self.leader if behind else self.baseline)
            if self.baseline.discarded or self.leader.discarded:
                return
        if self._cures and self.deadline:
            raise OutOfTimeError

    def error_of_win(self) -> float | None:
        """None unless the leader is faster beyond the noise.

        The baseline's first run was cold, and the leader's first is the one that it was chosen for.
        """
        if self.leader is None or self.leader.discarded or self.baseline.discarded:
            return None
        baseline, cured = self.baseline.runs[1:], self.leader.runs[1:]
        error = saving_error(baseline, cured)
        return error if error is not None and mean(baseline) - mean(cured) > error else None

    def _is_decided(self) -> bool:
        assert self.leader is not None
        return self.error_of_win() is not None or len(self.baseline.runs) > _MOST_REPEATS < len(
            self.leader.runs
        )

    def _may_try_more(self) -> bool:
        if self.deadline is None:
            return self._count < MOST_RUNS - _FOR_REPEATS
        repeats = _FEWEST_REPEATS * (self.leader or self.baseline).seconds + self.baseline.seconds
        # Without a leader, there is nothing to keep time for.
        return (
            time.monotonic() + self.baseline.seconds + repeats * bool(self.leader) < self.deadline
        )

    def _may_repeat(self) -> bool:
        return self.deadline is not None or self._count < MOST_RUNS

    def _take_cures(self, jobs: Sequence[Job]) -> None:
        """Another cure of a topic may be better still. Of the others, only what is left counts."""
        longest = max(jobs, key=lambda job: job.launch.seconds or 0, default=None)
        found = cures_for(longest) if longest else []
        topics = {cure.topic for cure in found}
        found += [c for c in self._cures if c.topic in self._kept and c.topic not in topics]
        self._cures = []
        for cure in found:
            if cure.change.changes_rounding and not self.allows_rounding:
                self.withheld.add(cure.topic)
            elif cure.change.title not in self._tried:
                self._cures.append(cure)

    def _try(self, cure: Cure) -> None:
        self._tried.add(cure.change.title)
        # A rule may have been chosen for a job whose own settings the earlier cure has dropped.
        earlier = self._kept.get(cure.topic, UNCHANGED)
        own = earlier.then(cure.change) if cure.change.rules and not earlier.rules else cure.change
        kept, change = self._kept | {cure.topic: own}, UNCHANGED
        for one in kept.values():
            change = change.then(one)
        self.trials.append(trial := Trial(change))
        outcome = self._run(trial)
        to_beat = self.leader.seconds if self.leader else min(self.baseline.runs)
        if not trial.discarded and trial.seconds < (1 - _LEAD) * to_beat:
            self.leader, self._kept = trial, kept
            self._take_cures(outcome.jobs)

    def _run(self, trial: Trial) -> Outcome:
        patience = left = None
        if self.baseline.runs:
            patience = _PATIENCE_TIMES * max(self.baseline.runs) + _PATIENCE_SECONDS
        if self.deadline is not None:
            left = self.deadline - time.monotonic()
            if left <= (trial.seconds if trial.runs else 0):
                raise OutOfTimeError
        self._count += 1
        self.say(f"run {self._count}: {trial.change.title or 'as it is'}")
        outcome = self.run(trial.change, min(filter(None, (patience, left)), default=None))
        trial.command = outcome.command
        trial.folders.append(outcome.folder)
        if outcome.status is None and left is not None and left < (patience or inf):
            raise OutOfTimeError
        self._work = self._work or _work_of(outcome.jobs)
        trial.discarded = self._fault_of(outcome)
        if not trial.discarded:
            trial.runs.append(outcome.seconds)
        self.say(f"  {trial.discarded or duration(outcome.seconds)}")
        return outcome

    def _fault_of(self, outcome: Outcome) -> str | None:
        if outcome.status is None:
            return "it hung, or took more than twice as long"
        if outcome.status != 0:
            return f"it failed with status {outcome.status}"
        if not outcome.jobs or not all(job.completed.all() for job in outcome.jobs):
            return "it left no whole record of an MPI job"
        if not _is_same(self._work, _work_of(outcome.jobs)):
            return "it did other work, as its traffic shows"
        return None
