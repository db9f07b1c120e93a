"""Makes a job's `Breakdown`. Only here is it decided which of its records a time comes from."""

from dataclasses import replace

import numpy as np

from peerscope.model.arrays import Floats, Ints, ratio
from peerscope.model.breakdown import USES, Breakdown, Use
from peerscope.model.job import Job
from peerscope.model.memo import remembered
from peerscope.model.rank_times import RankTimes, rank_times, stopped_seconds
from peerscope.model.samples import Samples, Uses
from peerscope.model.timing import HIDDEN, Timing, Usage, UsageFlag

# The nanoseconds that peerscope adds to a call, from docs/performance.md.
_CALL_COST = {"components": 8, "profile": 30, "call_sites": 20, "trace": 70, "critical_path": 120}
# What the critical path adds to a collective, for each doubling of the ranks.
_COLLECTIVE_COST = 500
# Of the profiler's cost, about this much falls between the calls that the components time.
_OUTSIDE_SHARE = 0.6
_LEAST_ON_PROCESSOR = 0.1
_NOTABLE_STOP = 0.05


@remembered(2)
def breakdown_of(job: Job) -> Breakdown | None:
    """None if no time was measured."""
    if job.timing is None:
        found = _of_profiler(job)
    elif job.timing.samples is None:
        found = _with_profiler(job, _of_totals(job, job.timing))
    else:
        found = _with_profiler(job, _of_samples(job, job.timing, job.timing.samples))
    return found if found and found.run_seconds > 0 else None


def run_seconds(job: Job) -> float | None:
    """From the end of MPI_Init to MPI_Finalize, on the rank that took longest."""
    if job.timing is None and job.profile is not None and len(spans := job.profile.spans):
        return float(np.bincount(spans.rank, spans.elapsed).max()) / 1e9
    return breakdown.run_seconds if (breakdown := breakdown_of(job)) else None


def times_of(job: Job) -> RankTimes | None:
    """Elapsed and MPI time. The profiler's leave out the time in which it did not record."""
    breakdown = breakdown_of(job)
    if job.profile is not None and not (breakdown and _was_stopped(breakdown)):
        return rank_times(job.profile)
    return breakdown.times if breakdown else None


def covers_run(job: Job) -> bool:
    """Whether `times_of` has the same ranks and span as the breakdown."""
    profile = job.profile
    return profile is None or (profile.only_rank is None and not stopped_seconds(profile))


def sampled_uses(job: Job, usage: Usage, rows: Uses) -> dict[Use, Floats]:
    """Stored rows of these ranks in the report's terms, in seconds."""
    at: slice | Ints = (
        slice(None) if len(rows) == len(usage) else np.searchsorted(usage.rank, rows.rank)
    )
    # The time in which a rank's own threads had its processors is no waiting for one.
    processors = job.set_up.processor_counts(usage.rank)
    of_busy = ratio(_queued(usage, processors), usage.main_queued, 1)
    helpers = (usage.processor - usage.main_processor - usage.own) * (usage.main_processor > 0)
    of_helped = 1 - ratio(helpers * (processors == 1), usage.main_queued - usage.own)
    kept = np.where(usage.busy_threads > 1, of_busy, of_helped)[at]
    on_files = rows.read_write * usage.uses_files()[at]
    uses: dict[Use, Floats | Ints] = {
        "computing": rows.computing + (1 - kept) * rows.queued,
        "files": rows.files + on_files,
        "kernel": rows.kernel + rows.read_write - on_files,
        "asleep": rows.asleep,
        "mpi": rows.mpi + (1 - kept) * rows.queued_in_mpi,
        "mpi_io": rows.mpi_io,
        "processor_wait": kept * (rows.queued + rows.queued_in_mpi),
        "stopped": rows.stopped,
    }
    return {use: nanoseconds / 1e9 for use, nanoseconds in uses.items()}


def _of_samples(job: Job, timing: Timing, samples: Samples) -> Breakdown:
    usage, lives, last = timing.usage, samples.lives, samples.totals
    elapsed = usage.elapsed / 1e9
    uses = sampled_uses(job, usage, last)
    stopped = np.minimum(uses.pop("stopped"), elapsed)
    # The last few samples of a rank that was killed, or still runs, have not been divided.
    uses["computing"] = np.maximum(uses["computing"], 1e-12)
    scale = (elapsed - stopped) / sum(uses.values())
    for seconds in uses.values():
        seconds *= scale
    uses["stopped"] = stopped
    # Ranks leave MPI_Init together, which is the one moment that their clocks have in common.
    ends = elapsed + lives.shut_down / 1e9
    uses["shut_down"] = np.broadcast_to(ends.max() - elapsed.max(), len(usage))
    if (start_up := lives.start_up.max()) != HIDDEN:
        uses["start_up"] = np.broadcast_to(start_up / 1e9, len(usage))
    inside = uses["processor_wait"] * ratio(last.queued_in_mpi, last.queued + last.queued_in_mpi)
    found = _whole(job, usage.rank, uses, elapsed, inside)
    estimated = timing.seconds_by_rank(timing.spent.thread == 0, timing.spent.estimated)
    return replace(
        found,
        error_seconds=int(lives.error.max()) / 1e9,
        job_stopped=min(samples.all_stopped() / 1e9, stopped.min()) * (len(usage) == job.ranks),
        estimated=np.minimum(estimated, found.in_mpi),
    )


def _of_totals(job: Job, timing: Timing) -> Breakdown:
    """Of a release that timed calls and took no samples. All else outside MPI is computing."""
    usage, first_thread = timing.usage, timing.spent.thread == 0
    elapsed = usage.elapsed / 1e9
    # The kernel's figures of a killed rank end a little before it did.
    scale = elapsed / np.maximum(usage.observed, 1)
    queued = np.minimum(_queued(usage, job.set_up.processor_counts(usage.rank)) * scale, elapsed)
    # A rank that spins loses its processor at any moment. One that yields does so inside MPI.
    yields = (usage.flags & UsageFlag.YIELDS != 0) & (usage.main_processor != HIDDEN)
    # The estimate is of time on a processor, while an exact time includes the waiting for one.
    on_processor = np.where(yields, 1, np.maximum(1 - queued / elapsed, _LEAST_ON_PROCESSOR))
    estimated = timing.seconds_by_rank(first_thread, timing.spent.estimated) / on_processor
    mpi = np.minimum(timing.seconds_by_rank(first_thread, timing.spent.exact) + estimated, elapsed)
    outside = elapsed - mpi
    at_work = np.where(
        yields,
        np.clip(outside - usage.main_processor * scale, 0, queued),
        queued * outside / elapsed,
    )
    times, on_files = RankTimes(usage.rank, elapsed, mpi), ratio(timing.file_seconds(), mpi)
    found = _of_times(job, times, queued, at_work, on_files)
    return replace(found, estimated=np.minimum(estimated, mpi))


def _of_profiler(job: Job) -> Breakdown | None:
    if job.profile is None or not len((times := rank_times(job.profile)).ranks):
        return None
    # For the mean thread of each rank: its waiting for a processor, and the part of it at work.
    waited, path = np.zeros((2, job.ranks)), job.critical_path
    if path is not None and (waits := path.processor_waits) is not None:
        threads = np.ones(job.ranks)
        np.maximum.at(threads, path.paths.rank, path.paths.threads)
        waited[:, waits.rank] = np.array([waits.waited, waits.at_work]) / threads[waits.rank] / 1e9
    queued, at_work = waited[:, times.ranks]
    return _of_times(job, times, queued, np.minimum(at_work, times.compute), 0 * queued)


def _of_times(
    job: Job, times: RankTimes, queued: Floats, at_work: Floats, file_share: Floats
) -> Breakdown:
    """`at_work` is the part of `queued` outside MPI."""
    mpi = times.elapsed - times.compute
    inside = np.clip(queued - at_work, 0, mpi)
    uses: dict[Use, Floats] = {
        "computing": times.compute - at_work,
        "mpi": (mpi - inside) * (1 - file_share),
        "mpi_io": (mpi - inside) * file_share,
        "processor_wait": at_work + inside,
    }
    return _whole(job, times.ranks, uses, times.elapsed, inside)


def _whole(
    job: Job, ranks: Ints, uses: dict[Use, Floats], elapsed: Floats, queued_in_mpi: Floats
) -> Breakdown:
    """Adds what is the same for every source."""
    uses["finished"] = elapsed.max() - elapsed
    own, outside = _own_cost(job, ranks)
    outside = np.minimum(outside, uses["computing"])
    return Breakdown(
        ranks=ranks,
        uses={use: uses[use] for use in USES if use in uses},
        error_seconds=None,
        processor_wait_in_mpi=queued_in_mpi,
        job_stopped=0.0,
        estimated=np.zeros(len(ranks)),
        own=np.minimum(own, uses["mpi"] + uses["computing"]),
        own_outside=outside,
    )


def _with_profiler(job: Job, found: Breakdown) -> Breakdown:
    """The profiler times every call, and its tables show that, so it draws the line around MPI."""
    if job.profile is None or not covers_run(job) or _was_stopped(found):
        return found
    times = rank_times(job.profile)
    if not np.array_equal(times.ranks, found.ranks) or job.has_threads_in_mpi:
        return found
    uses, inside = dict(found.uses), found.processor_wait_in_mpi
    # What changes sides keeps its share of waiting for a processor.
    gained = (np.minimum(times.mpi, found.elapsed) - found.in_mpi).clip(min=-found.in_mpi)
    given = ratio(gained, uses["computing"] + uses["processor_wait"] - inside)
    taken = ratio(-gained, found.in_mpi)
    moved = given * uses["computing"] - taken * found.of("mpi", "mpi_io")
    uses["mpi"] = (1 - taken) * uses["mpi"] + given * uses["computing"]
    uses["mpi_io"] = (1 - taken) * uses["mpi_io"]
    uses["computing"] = uses["computing"] - moved
    inside = (1 - taken) * inside + given * (uses["processor_wait"] - inside)
    outside = (found.own_outside - moved).clip(0, np.minimum(found.own_outside, uses["computing"]))
    return replace(found, uses=uses, processor_wait_in_mpi=inside, own_outside=outside)


def _was_stopped(breakdown: Breakdown) -> bool:
    """For long enough to matter in the profiler's times, which include stops."""
    return bool(breakdown.of("stopped").max() > _NOTABLE_STOP)


def _own_cost(job: Job, ranks: Ints) -> tuple[Floats, Floats]:
    """In all, and the part that falls between the components' calls."""
    path, profile = job.critical_path, job.profile
    modes = {
        "profile": profile is not None,
        "call_sites": bool(profile and profile.sites),
        "trace": job.trace is not None,
        "critical_path": path is not None,
    }
    each = float(sum(_CALL_COST[name] for name, is_on in modes.items() if is_on))
    collectives = path.calls.get("collective", 0) / job.ranks if path else 0
    fixed = collectives * _COLLECTIVE_COST * np.log2(job.ranks)
    if job.timing is None:
        assert profile is not None
        calls = np.bincount(profile.routines.rank, profile.routines.calls, job.ranks)[ranks]
        return (calls * each + fixed) / 1e9, np.zeros(len(ranks))
    usage = job.timing.usage
    profiler = (usage.calls * each + fixed) / 1e9
    components = (usage.own + usage.calls * float(_CALL_COST["components"])) / 1e9
    if job.stacks is not None:
        sampled = job.stacks.ranks
        own = np.bincount(sampled.rank, sampled.own, job.ranks)
        components += own[job.stacks.standing_for(ranks)] / 1e9
    return components + profiler, _OUTSIDE_SHARE * profiler


def _queued(usage: Usage, processors: Ints) -> Floats:
    """In nanoseconds. The time in which a rank's own threads had its processors does not count."""
    known = (usage.queued != HIDDEN) & (usage.main_queued != HIDDEN)
    usable = np.clip(processors, 1, np.maximum(usage.busy_threads, 1))
    wanted = np.minimum(usage.processor + usage.queued, usable * usage.observed)
    of_process = np.where(usage.busy_threads > 1, (wanted - usage.processor) / usable, usage.queued)
    queued: Floats = np.where(known, np.clip(of_process, 0, usage.main_queued), 0.0)
    return queued
