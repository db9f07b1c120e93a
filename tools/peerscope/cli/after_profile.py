"""What `peerscope run` adds when the job has ended: the diagnosis, a summary, a heat map."""

import contextlib
import shlex
from collections.abc import Iterator
from functools import cache
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from peerscope.errors import PeerscopeError
from peerscope.launch.folder import RunFolder
from peerscope.outcome import outcome_of
from peerscope.wording import counted, duration, percent, printable, size

if TYPE_CHECKING:
    from peerscope.model import Job

_LISTED_ROUTINES = 3


def lines(folder: RunFolder, has_profile: bool, figures: bool) -> Iterator[str]:
    if has_profile:
        yield from _summary(folder, figures)
    yield from _first_diagnosis(folder)


def _summary(folder: RunFolder, figures: bool) -> Iterator[str]:
    """Lines for stderr. The machine may lack NumPy and matplotlib."""
    try:
        from peerscope.read import load

        if not (jobs := [one for one in folder.jobs() if any(one.glob("*.snap"))]):
            return
        first = _loaded(folder.path, folder.first_job())
        others = (load(one) for one in jobs if one != first.folder)
        missing = [sentence for job in chain([first], others) for sentence in job.missing]
        yield from map(printable, dict.fromkeys(missing))
        if figures:
            yield from map(printable, _figures(first))
            _store_sites(first)
            yield from _heat_map(first, folder)
    except ImportError as error:
        if figures:
            yield _draw_elsewhere(folder, error)
        if lacking := sum(one.ranks - one.profiled for one in map(outcome_of, folder.jobs())):
            yield f"{counted(lacking, 'rank')} stored no times. The report says why, and the cure."
    except Exception as error:  # whatever it is, the exit status must stay the job's
        yield f"the summary is cut short: {error}"


def _first_diagnosis(folder: RunFolder) -> Iterator[str]:
    """If the job has one, and this machine can work it out."""
    with contextlib.suppress(ImportError, PeerscopeError):  # the report will say what is wrong
        from peerscope.analyse.diagnosis import diagnose, findings
        from peerscope.analyse.diagnosis.ending import TIME_LIMIT

        job = _loaded(folder.path, folder.first_job())
        # More time is no cure for a job that wastes it, so the waste comes first.
        met_limit = any(TIME_LIMIT in one.advice for one in diagnose(job))
        yield from map(printable, reversed(findings(job)[: 1 + met_limit]))


@cache
def _loaded(run: Path, number: int) -> "Job":
    """The summary and the diagnosis are of one job."""
    from peerscope.read import load

    return load(run, job=number)


def _store_sites(job: "Job") -> None:
    from peerscope.read import call_sites

    if job.profile and job.folder:
        waited_at = job.critical_path.sites if job.critical_path else ()
        call_sites.store([*dict.fromkeys([*job.profile.sites, *waited_at])], job.folder)


def _picture(folder: RunFolder) -> Path:
    number = folder.first_job()
    return Path(folder.name, f"heat-map{f'-{number}' if number > 1 else ''}.png")


def _heat_map(job: "Job", folder: RunFolder) -> Iterator[str]:
    try:
        if _draw(job, folder.path / _picture(folder).name):
            yield f"heat map: {printable(str(_picture(folder)))}"
    except ImportError as error:
        yield _draw_elsewhere(folder, error)


def _draw_elsewhere(folder: RunFolder, error: ImportError) -> str:
    job = ["--job", str(folder.first_job())] if folder.earlier_jobs else []
    command = shlex.join(["peerscope", "plot", folder.name, *job, "-o", str(_picture(folder))])
    return f"no heat map, for lack of {error.name}. Draw it elsewhere with: {command}"


def _figures(job: "Job") -> Iterator[str]:
    from peerscope.analyse import times
    from peerscope.render.sections.time import rows_of_table

    if job.profile and (parts := rows_of_table(job)):
        means = {name: float(seconds.mean()) for name, seconds in parts[1].items()}
        elapsed = means.pop("elapsed")
        words = {"MPI": "in MPI", "compute": "computing"}
        uses = (f"{percent(one, elapsed)} {words.get(name, name)}" for name, one in means.items())
        yield f"{duration(elapsed)} elapsed: {', '.join(uses)}."
        routines = times.routines(job.profile)
        in_mpi = sum(one.seconds for one in routines)
        if most := routines[:_LISTED_ROUTINES]:
            shares = (f"{one.routine} {percent(one.seconds, in_mpi)}" for one in most)
            yield f"MPI time: {', '.join(shares)}."
        if log := job.profile.log:
            left_out = sum(log.left_out.values())
            yield f"call log: {counted(len(log.calls), 'call')} logged, {left_out:,} left out."
    if amounts := [(kind, amount) for kind in job.kinds if (amount := job.total(kind))]:
        yield f"traffic: {', '.join(f'{kind} {size(one.bytes)}' for kind, one in amounts)}."


def _draw(job: "Job", path: Path) -> bool:
    from peerscope.model import SENT_KINDS

    if not job.kinds or (job.critical_path and not job.critical_path.has_mpi):
        return False
    from peerscope.render.heat_maps import picture, subjects

    kinds = tuple(kind for kind in SENT_KINDS if job.total(kind)) or SENT_KINDS[:1]
    path.write_bytes(picture.as_bytes(subjects.of_job(job, kinds), path))
    return True
