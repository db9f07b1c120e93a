"""What changed between the calls, times and critical paths of two runs.

Counts decide whether the runs differ. No two runs take the same time, so times decide only if the
user has given a tolerance for them. Efficiencies never do.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from math import hypot
from pathlib import PurePath

from peerscope.analyse import efficiency, lifecycle, times
from peerscope.analyse.code import Code
from peerscope.analyse.diff import Comparison, Labels, Measures, Runs
from peerscope.analyse.digest import WHOLE_LIFE, Digests, running_code
from peerscope.analyse.functions import functions, libraries
from peerscope.analyse.libraries import without_version
from peerscope.analyse.loss_tree import NOTABLE_SECONDS
from peerscope.model import Job
from peerscope.model.arrays import rows_of
from peerscope.model.profile import Profile
from peerscope.spec.routines import routine_named

_SHOWN_PERCENT = 10.0
_SHOWN_PERCENT_OF_FACTOR = 3.0
# A change of less than this share of the run is noise, however large a share of itself.
_NOISE = 0.01

Seconds = Mapping[Labels, float]


def of_calls(runs: Runs) -> Iterator[Comparison]:
    jobs = (runs.before, runs.after)
    if all(job.profile for job in jobs):
        calls = runs.compare("routines", "Calls", ["name"], _counts)
        # One routine may take another's place, so calls are judged only for want of traffic.
        yield calls if runs.kinds else calls.as_costs()
    if all(job.profile and job.profile.log for job in jobs):
        logged = runs.compare("call_log", "Logged calls", ["routine", "peer", "tag"], _logged)
        # Which calls fit under the limit, and whom a wildcard matches, depends on timing.
        yield replace(logged, decides=False)


def of_times(runs: Runs, digests: Digests, time_tolerance: float | None) -> Iterator[Comparison]:
    jobs = (runs.before, runs.after)
    profiled = all(job.profile for job in jobs)
    noise = _NOISE * max(job.launch.seconds or 0 for job in jobs)
    loose = replace(runs, tolerance=_SHOWN_PERCENT if time_tolerance is None else time_tolerance)

    def timed(
        key: str,
        title: str,
        columns: Sequence[str],
        measure: Callable[[Job], Seconds],
        least: float = noise,
    ) -> Comparison:
        found = loose.compare(
            key, title, columns, lambda job: {k: {"seconds": s} for k, s in measure(job).items()}
        )
        changes = [
            change
            for change in found.changes
            if abs(change.after["seconds"] - change.before["seconds"]) > least
        ]
        decides = time_tolerance is not None
        return replace(found, changes=changes, changed=len(changes), decides=decides)

    if all(one.parts for one in digests.values()):
        parts = {
            job: _labelled(one.profiled_parts if profiled else one.parts)
            for job, one in digests.items()
        }
        least = noise if profiled else max(noise, NOTABLE_SECONDS)
        whole = timed("time", "Mean time of a rank", ["name"], parts.__getitem__, least)
        # When one rank gets faster, it waits longer.
        yield replace(whole, is_cost=lambda labels: labels == ("elapsed",))
    if all(one.uses for one in digests.values()):
        least = max(noise, NOTABLE_SECONDS, *(one.error_seconds for one in digests.values()))
        uses = timed(
            "breakdown",
            "Mean time by use",
            ["name"],
            lambda job: _labelled(digests[job].uses),
            least,
        )
        yield replace(uses, is_cost=lambda labels: labels == (WHOLE_LIFE,))
    if codes := running_code(digests):
        least = max(noise, hypot(*(code.error_seconds for code in codes.values())))
        for key, title, columns, measure in (
            ("functions", "Own time by function", ["name", "module"], _function_seconds),
            ("libraries", "Computing by library", ["name"], _library_seconds),
        ):
            seconds = {job: measure(job, code) for job, code in codes.items()}
            yield replace(timed(key, title, columns, seconds.__getitem__, least), decides=False)
    if profiled:
        yield timed("routine_times", "Mean time by routine", ["name"], _routine_seconds)
        yield timed("phase_times", "Mean time by phase", ["name"], _phase_seconds)
    if all(job.profile and job.profile.sites for job in jobs):
        columns = ["routine", "function", "line"]
        yield timed("call_sites", "Mean time by call site", columns, _site_seconds)
    if all(job.lifecycle for job in jobs):
        yield timed("lifecycle", "Lifecycle, on the slowest rank", ["event"], _step_seconds)
    if all(map(_factors, jobs)):
        close = replace(runs, tolerance=_SHOWN_PERCENT_OF_FACTOR)
        yield replace(close.compare("efficiency", "Efficiency", ["name"], _factors), decides=False)


def caveats(runs: Runs, digests: Digests, time_tolerance: float | None) -> Iterator[str]:
    before, after = _measured(runs.before), _measured(runs.after)
    for what, in_first in before.items():
        if in_first != after[what]:
            yield f"Only the {'first' if in_first else 'second'} run has {what}."
    for name, job in (("first", runs.before), ("second", runs.after)):
        if time_tolerance is None:
            continue
        if not digests[job].parts:
            yield f"The {name} run has no times, so --time-tolerance has no effect."
        elif digests[job].is_crowded:
            yield f"The ranks of the {name} run shared cores, so its times tell of the machine."


def _measured(job: Job) -> dict[str, bool]:
    lack = "so there is nothing to compare it with"
    return {
        f"a time profile, {lack}": job.profile is not None,
        f"call sites, {lack}": bool(job.profile and job.profile.sites),
        f"lifecycle timing, {lack}": bool(job.lifecycle),
        "a critical path, so efficiencies are not compared": bool(_factors(job)),
    }


def _profile(job: Job) -> Profile:
    assert job.profile is not None
    return job.profile


def _polls(name: str) -> bool:
    """Whether it depends on timing how often a routine is called."""
    return name == "MPI_Wtime" or bool({"flag", "index_count"} & set(routine_named(name).roles))


def _counts(job: Job) -> dict[Labels, Measures]:
    return {
        (one.routine,): {"calls": one.calls, "bytes": one.bytes}
        for one in times.routines(_profile(job))
        if not _polls(one.routine)
    }


def _labelled(seconds: Mapping[str, float]) -> Seconds:
    return {(name,): one for name, one in seconds.items()}


def _function_seconds(job: Job, code: Code) -> Seconds:
    """The program may have been renamed, and a library's version is a change of set-up."""
    seconds: Counter[Labels] = Counter()
    for one in functions(code):
        seconds.update({(one.name, _module_label(job, one.module)): one.self_seconds})
    return seconds


def _library_seconds(job: Job, code: Code) -> Seconds:
    seconds: Counter[Labels] = Counter()
    for one in libraries(code):
        seconds.update({(_module_label(job, one.name),): one.seconds})
    return seconds


def _module_label(job: Job, module: str) -> str:
    return "(the program)" if module == job.launch.executable else without_version(module)


def _routine_seconds(job: Job) -> Seconds:
    return {(one.routine,): one.over_ranks.mean_seconds for one in times.routines(_profile(job))}


def _phase_seconds(job: Job) -> Seconds:
    return {(one.name,): one.with_nested for one in times.phases(_profile(job)) if one.name}


def _site_seconds(job: Job) -> Seconds:
    seconds: dict[Labels, float] = {}
    for site, total in times.sites(_profile(job)):
        # Without folders and addresses, which differ between two builds of one source.
        line = (
            f"{PurePath(site.file).name}:{site.line}" if site.file else PurePath(site.module).name
        )
        labels = (total.routine, site.function or "", line)
        seconds[labels] = seconds.get(labels, 0) + total.over_ranks.mean_seconds
    return seconds


def _logged(job: Job) -> dict[Labels, Measures]:
    profile = _profile(job)
    assert profile.log is not None
    calls = profile.log.calls
    sums: dict[Labels, Measures] = {}
    for routine, peer, tag, size in rows_of(calls.routine, calls.peer, calls.tag, calls.bytes):
        labels = (profile.names[routine], *(value if value >= 0 else "" for value in (peer, tag)))
        before = sums.get(labels, {"calls": 0, "bytes": 0})
        sums[labels] = {"calls": before["calls"] + 1, "bytes": before["bytes"] + max(size, 0)}
    return sums


def _factors(job: Job) -> dict[Labels, Measures]:
    path = job.critical_path
    if path is None or (whole := efficiency.whole_run(path)) is None:
        return {}
    return {(name,): {"factor": value} for name, value in whole.factors.by_name().items()}


def _step_seconds(job: Job) -> Seconds:
    return {
        (f"{step.name} {step.number}",): step.seconds
        for step in lifecycle.steps(job.lifecycle)
        if step.seconds is not None
    }
