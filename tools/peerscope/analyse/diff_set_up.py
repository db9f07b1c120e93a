"""What changed in how two runs were set up, and in their diagnosis.

Neither makes the runs differ: they may change with the machine that a CI job lands on.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from peerscope.analyse import algorithms
from peerscope.analyse.diagnosis import Diagnosis
from peerscope.analyse.digest import Digests, running_code
from peerscope.analyse.functions import libraries
from peerscope.analyse.libraries import without_version
from peerscope.analyse.losses import processors_by_node
from peerscope.model import Job
from peerscope.wording import counted

_LIBRARY_SHARE = 0.05


@dataclass(frozen=True)
class Setting:
    """The fields are keys of the JSON. A parameter that is not set is None."""

    name: str
    before: str | None
    after: str | None


@dataclass(frozen=True)
class Causes:
    """Those that only one of the runs has."""

    new: list[Diagnosis]
    gone: list[Diagnosis]


def settings(digests: Digests) -> list[Setting]:
    """Those that changed. What only one run records is no change."""
    before, after = digests
    old, new = _described(before), _described(after)
    found = [Setting(name, old[name], new[name]) for name in old if old[name] and new[name]]
    if old["binding"] == new["binding"]:
        found += _first_moved_rank(before, after)
    if before.set_up.pml and after.set_up.pml:
        was, now = before.set_up.settings, after.set_up.settings
        found += [Setting(name, was.get(name), now.get(name)) for name in {**was, **now}]
    found += _libraries(digests)
    found += [
        Setting(f"algorithm of {one.routine}, {algorithms.sizes_of(one)}", one.server, now)
        for one, now in algorithms.changes(before.algorithms.served, after.algorithms.served)
    ]
    return [one for one in found if one.before != one.after]


def _libraries(digests: Digests) -> Iterator[Setting]:
    """Those with a notable part of one run's computing, and another file or none in the other."""
    if not (codes := running_code(digests).values()):
        return
    notable: dict[str, None] = {}
    for code in codes:
        found = libraries(code)
        least = max(_LIBRARY_SHARE * sum(one.seconds for one in found), 2 * code.error_seconds)
        notable |= {
            without_version(o.name): None for o in found if o.seconds > least and ".so" in o.name
        }
    old, new = ({without_version(f.module.name): f.module for f in c.stacks.frames} for c in codes)
    for name in notable:
        was, now = old.get(name), new.get(name)
        texts = [one.path if one else "(no time in it)" for one in (was, now)]
        if was and now and was.build_id == now.build_id != "":
            continue
        if was and now and was.path == now.path:
            texts = [f"{one.path}, build {one.build_id[:8]}" for one in (was, now)]
        yield Setting(f"library {name}", *texts)


def _described(job: Job) -> dict[str, str | None]:
    return {
        "program": job.launch.executable,
        "Open MPI": job.launch.openmpi,
        "nodes": f"{len(job.nodes):,}" if job.nodes and job.recorded.all() else None,
        "transport": job.set_up.transport,
        "binding": _binding(job),
    }


def _binding(job: Job) -> str | None:
    """Such as `1 processor a rank, 8 in all`."""
    lists = job.set_up.processors
    if len(lists) < job.ranks:
        return None
    counts, used = (
        job.set_up.processor_counts(np.arange(job.ranks)),
        processors_by_node(job.node_of_rank + 1, lists),
    )
    each = f"{counts.min()} to " * bool(np.ptp(counts)) + counted(int(counts.max()), "processor")
    return f"{each} a rank, {int(used.sum()):,} in all"


def _first_moved_rank(before: Job, after: Job) -> Iterator[Setting]:
    ranks = np.arange(min(before.ranks, after.ranks))
    old, new = (
        np.array([*lists.distinct, None], object)[lists.positions(ranks)]
        for lists in (before.set_up.processors, after.set_up.processors)
    )
    for rank in np.flatnonzero((old != new) & old.astype(bool) & new.astype(bool))[:1].tolist():
        yield Setting(f"processors of rank {rank}", old[rank], new[rank])


def causes(digests: Digests) -> Causes:
    """Empty if the runs were not measured alike, as one could then have causes unseen."""
    if (
        len({(o.has_timing, job.folder is None, tuple(job.kinds)) for job, o in digests.items()})
        > 1
    ):
        return Causes([], [])
    old, new = (one.causes for one in digests.values())
    return Causes(_only_in(new, old), _only_in(old, new))


def _only_in(these: tuple[Diagnosis, ...], others: tuple[Diagnosis, ...]) -> list[Diagnosis]:
    return [one for one in these if all(one.code != other.code for other in others)]
