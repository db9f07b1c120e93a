"""The job's length as a sum of losses, in POP's manner. docs/diagnosis.md draws the tree.

A loss is how much shorter the job would be without it, once those before it have gone.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from peerscope.analyse import functions
from peerscope.analyse.activities import Activities
from peerscope.analyse.course import use_by_step
from peerscope.analyse.efficiency import whole_run
from peerscope.analyse.hangs import find_hangs
from peerscope.analyse.network import SLOWEST, Network, uses_tcp
from peerscope.analyse.serial_phases import SerialPhase, serial_phases
from peerscope.model import Job
from peerscope.model.accounting import breakdown_of
from peerscope.model.arrays import Floats, Mask, among
from peerscope.model.breakdown import Breakdown
from peerscope.model.loads import BYTES, ENDS, MESSAGES, RECEIVED
from peerscope.model.memo import remembered
from peerscope.model.timing import TimeKind, UsageFlag

Branch = Literal[
    "start_up",
    "shut_down",
    "processors",
    "stopped",
    "files",
    "asleep",
    "fresh_memory",
    "kernel",
    "mpi_work",
    "serial_phases",
    "uneven_work",
    "uneven_speed",
    "in_turn",
    "transfer",
    "own",
    "computing",
]

# Less than this share of a job is not worth a change, and less than these seconds are noise.
NOTABLE_SHARE = 0.12
NOTABLE_SECONDS = 0.1

# The same work can take this much longer on one core than on another, and more for a few seconds.
_SLOWER_CORE, _BRIEFLY_SLOWER, _BRIEF_SECONDS = 1.27, 0.17, 3
# A rank that spins keeps its processor for about this long while the one it waits for needs it.
_TIME_SLICE = 0.003
# The kernel counts its own time in these.
_TICK = 0.004
# No transfer is slower than this. Time in MPI beyond it is waiting, however that was spent.
_SLOWEST_CALL, _SLOWEST_COPY = 3e-6, 2e8
# If the ranks' work adds up to no more than this many runs, they hardly ever work at once.
_ONE_AT_A_TIME = 1.08
_PARTS = 12


@dataclass(frozen=True, eq=False)
class LossTree:
    activities: Activities
    seconds: float  # of the run, without the wait for a rank that died
    losses: Mapping[Branch, float]  # they add up to that, with start-up and shut-down
    work: Floats  # each rank's, after all that has a branch of its own
    asleep: Floats  # the part of each rank's sleep that others wait for
    stalled: float  # the time in which even the busiest rank waits for another's work
    phases: Sequence[SerialPhase]
    is_crowded: bool  # ranks waited for processors so much that the times in MPI say little
    is_balance_known: bool

    @property
    def breakdown(self) -> Breakdown:
        return self.activities.breakdown

    @property
    def life(self) -> float:
        return sum(self.losses.values())

    @property
    def busiest(self) -> Mask:
        found: Mask = self.work >= (self.work.max() + self.work.mean()) / 2
        return found


class _Peeling:
    """Takes one kind of time after another out of the ranks' work."""

    def __init__(self, work: Floats, stalled: float) -> None:
        self.work, self.stalled = work, stalled

    def take(self, part: Floats, apart: float | None = None) -> float:
        """`apart` is how long it keeps others waiting at most. That may have shown as a stall."""
        before = self.work.max()
        self.work = np.maximum(self.work - part, 0)
        direct = float(before - self.work.max())
        apart = float(np.ptp(part)) if apart is None else apart
        return direct + self.take_stall(apart - direct)

    def take_stall(self, seconds: float) -> float:
        taken = min(max(seconds, 0.0), self.stalled)
        self.stalled -= taken
        return taken


def is_crowded(breakdown: Breakdown) -> bool:
    return bool((breakdown.of("processor_wait") >= NOTABLE_SHARE * breakdown.run_seconds).any())


@remembered(1)
def loss_tree(job: Job) -> LossTree | None:
    """None if no time was measured."""
    if (breakdown := breakdown_of(job)) is None:
        return None
    doing, seconds = Activities(job, breakdown), _run_seconds(job, breakdown)
    known = len(breakdown.ranks) == job.ranks and not job.has_threads_in_mpi
    mpi_work = sum(doing.mpi_work.values(), doing.nothing)
    searching = doing.mpi_work.get("matching", doing.nothing)
    inside = mpi_work - doing.mpi_work.get("local", 0)
    stopped = breakdown.of("stopped") - breakdown.job_stopped
    queued = breakdown.of("processor_wait") - breakdown.processor_wait_in_mpi
    work = breakdown.useful - breakdown.own_outside + breakdown.of("mpi_io") + inside + stopped
    work = np.minimum(work, seconds)
    rest = seconds - float(work.max())
    own = min(float(breakdown.own.max()), rest)
    crowded = is_crowded(breakdown)
    if crowded:
        peeling, processors = _Peeling(work, 0), _crowding(job, breakdown, rest - own)
    else:
        queued = np.minimum(queued, seconds - own - work).clip(0)
        most = seconds - own - float((work + queued).max())
        peeling = _Peeling(work + queued, min(_stalled(job, doing, inside), most) if known else 0)
        processors = peeling.take(queued, 0)

    # Ranks that sleep together keep nobody waiting.
    in_turn = peeling.stalled > doing.asleep.min() / 2 > 0
    is_sleeper = in_turn | (doing.asleep > 2 * doing.asleep.min())
    asleep = np.where(is_sleeper, doing.asleep, doing.asleep - doing.asleep.min())
    losses: dict[Branch, float] = {
        "start_up": breakdown.means.get("start_up", 0),
        "shut_down": breakdown.means.get("shut_down", 0),
        "processors": processors,
        "own": own,
        "stopped": peeling.take(stopped, float(stopped.sum())),
        "files": peeling.take(doing.files),
        "asleep": peeling.take(asleep, float(asleep.sum())),
        "fresh_memory": peeling.take(doing.fresh_memory),
        "kernel": peeling.take(doing.kernel * _is_beyond_doubt(doing.kernel.max(), seconds)),
        # The rank that comes late has the longer search, so they search in turn.
        "mpi_work": peeling.take(mpi_work, float(np.ptp(mpi_work) + 1.5 * searching.min())),
    }
    stalled, phases = peeling.stalled, serial_phases(job, breakdown) if known else []
    losses |= _waiting(job, doing, peeling, phases) if known else {}
    losses["computing"] = float(peeling.work.mean() if known else peeling.work.max())
    run = sum(one for branch, one in losses.items() if branch not in ("start_up", "shut_down"))
    losses["transfer"] = max(seconds - run, 0)
    return LossTree(doing, seconds, losses, peeling.work, asleep, stalled, phases, crowded, known)


def _is_beyond_doubt(in_kernel: float, seconds: float) -> bool:
    """Less time in the kernel is a part of any work, and goes where that work goes."""
    return bool(in_kernel - 2 * np.sqrt(max(in_kernel, 0) * _TICK) >= NOTABLE_SHARE * seconds)


def _run_seconds(job: Job, breakdown: Breakdown) -> float:
    """A rank that was left waiting for a dead one says nothing of how the job ran before."""
    waits = job.unfinished.waited(job.ranks)
    waits[job.unfinished.ranks_in("MPI_Finalize")] = 0
    if waits.any():
        waits[find_hangs(job).progressing] = 0
    return float((breakdown.elapsed - np.minimum(waits[breakdown.ranks], breakdown.in_mpi)).max())


def _crowding(job: Job, breakdown: Breakdown, rest: float) -> float:
    """The waiting for a processor, and the spinning while a peer waits for one."""
    most = float(breakdown.of("processor_wait").max())
    if job.timing is not None and not (job.timing.usage.flags & UsageFlag.YIELDS).all():
        most += _TIME_SLICE * job.totals.sent.loads.by_rank(RECEIVED, MESSAGES).max()
    # How long the transfers would take with enough processors is known only roughly.
    return float(max(min(most, rest - 2 * Network.of(job).longest(job)), 0))


def _stalled(job: Job, doing: Activities, mpi_work: Floats) -> float:
    """What the critical path has measured; or the least waiting that no transfer can explain."""
    if job.critical_path and (whole := whole_run(job.critical_path)):
        return whole.elapsed_seconds * whole.mpi.transfer * (1 - whole.mpi.serialisation)
    if not job.kinds or job.timing is None or job.ranks < 2:
        return 0.0
    usage = job.timing.usage
    mpi = doing.breakdown.of("mpi") - mpi_work
    volume = max(job.totals.sent.loads.by_rank(end, BYTES).max() for end in ENDS)
    typical = Network.of(job).longest(job)
    slowest = SLOWEST * typical + _SLOWEST_CALL * usage.calls + volume / _SLOWEST_COPY
    copying = np.clip(mpi - usage.idle / 1e9, 0, slowest)
    # A rank also polls in vain while its peer copies, or a network carries its data.
    carried = SLOWEST * typical if len(job.nodes) > 1 or any(uses_tcp(job)) else 0
    waiting = (mpi - copying + doing.breakdown.of("finished")).min() - copying.max() - carried
    work = doing.breakdown.useful + doing.breakdown.of("stopped", "mpi_io") + mpi_work
    return float(max(min(waiting, work.sum() - work.max()), 0))


def _waiting(
    job: Job, doing: Activities, peeling: _Peeling, phases: Sequence[SerialPhase]
) -> dict[Branch, float]:
    """Divides the time in which the mean rank waits for others' work."""
    work = peeling.work
    uneven = float(work.max() - work.mean())
    alone = sum(one.seconds for one in phases) * (1 - 1 / job.ranks)
    of_uneven = min(alone, uneven)
    found: dict[Branch, float] = {
        "serial_phases": of_uneven + peeling.take_stall(alone - of_uneven)
    }
    is_speed = _is_speed(doing, work)
    found["uneven_speed"] = (uneven - of_uneven) * is_speed
    found["in_turn"] = peeling.stalled * _take_turns(job, work, peeling.stalled)
    found["uneven_work"] = (
        (uneven - of_uneven) * (not is_speed) + peeling.stalled - found["in_turn"]
    )
    return found


def _is_speed(doing: Activities, work: Floats) -> bool:
    """Whether the busiest ranks do the same as the others, only a little more slowly."""
    busy = work >= (work.max() + work.mean()) / 2
    slower = _SLOWER_CORE + _BRIEFLY_SLOWER * _BRIEF_SECONDS / max(work.max(), _BRIEF_SECONDS)
    if busy.all() or work.max() > slower * work[~busy].mean():
        return False
    if (code := doing.code) is None:
        return True
    more = functions.excess(code, code.computing, doing.breakdown.ranks[busy])
    error = float(code.stacks.ranks.error.max(initial=0)) / 1e9
    # Some functions suffer far more than others from a busy neighbour on their core.
    return all(one.seconds <= 2 * slower * one.others_seconds + error for one in more)


def _drifts(job: Job, stalled: float, seconds: float) -> bool:
    """Whether a rank stays the busiest for many steps, and then another does."""
    computing = use_by_step(job, "computing", _PARTS)
    if computing is None or job.timing is None or job.timing.samples is None:
        return False
    drift = computing.max(axis=0).sum() - computing.sum(axis=1).max()
    longest = job.timing.samples.long_waits.duration.max(initial=0) / 1e9
    return bool(drift >= stalled * 2 / 3 and longest < seconds / _PARTS / 2)


def _take_turns(job: Job, work: Floats, stalled: float) -> bool:
    """Or else another rank has the most work at each step, and all meet at its end."""
    if _drifts(job, stalled, float(work.max()) + stalled):
        return False
    if work.sum() <= _ONE_AT_A_TIME * (work.max() + stalled) or job.timing is None:
        return True
    spent = job.timing.spent

    def seconds(*kinds: int) -> float:
        assert job.timing is not None
        return float(
            job.timing.seconds_by_rank(among(spent.kind, kinds) & (spent.thread == 0)).sum()
        )

    everything, receiving = seconds(*TimeKind), seconds(TimeKind.RECEIVE, TimeKind.PROBE)
    if everything - seconds(TimeKind.COLLECTIVE, TimeKind.SYNCHRONISATION) < everything / 4:
        return False
    return receiving >= everything / 3 or _is_one_way(job)


def _is_one_way(job: Job) -> bool:
    """Whether some rank receives nothing, and most messages get no answer."""
    if job.totals.sent.own_loads.by_rank(RECEIVED, MESSAGES).all() and not job.total("rma"):
        return False
    sent = job.traffic("user").pairs.matrix(job.ranks, "messages")
    return bool(2 * sent.minimum(sent.T).sum() < sent.sum() and (sent.sum(axis=0) == 0).any())
