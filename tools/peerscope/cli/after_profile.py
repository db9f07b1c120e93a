"""What `peerscope run --profile` does when the job has ended: a summary and a heat map."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from peerscope.launch.folder import RunFolder
from peerscope.wording import counted, duration, percent, printable, size

if TYPE_CHECKING:
    from peerscope.model import Job

_LISTED_ROUTINES = 3


def summary(folder: RunFolder) -> Iterator[str]:
    """Lines for stderr. The machine may lack NumPy and matplotlib."""
    number = len(folder.earlier_jobs) + 1
    picture = Path(folder.name, f"heat-map{f'-{number}' if number > 1 else ''}.png")
    plot = ["peerscope", "plot", folder.name, *(["--job", str(number)] if number > 1 else [])]
    try:
        from peerscope.read import call_sites, load

        job = load(folder.path, job=number)
        yield from map(printable, _figures(job))
        if job.profile and job.folder:
            waited_at = job.critical_path.sites if job.critical_path else ()
            call_sites.store([*dict.fromkeys([*job.profile.sites, *waited_at])], job.folder)
        if _draw(job, folder.path / picture.name):
            yield f"heat map: {printable(str(picture))}"
    except ImportError as error:
        command = shlex.join([*plot, "-o", str(picture)])
        yield f"no heat map, for lack of {error.name}. Draw it elsewhere with: {command}"
    except Exception as error:  # whatever it is, the exit status must stay the job's
        yield f"the summary is cut short: {error}"


def _figures(job: "Job") -> Iterator[str]:
    from peerscope.analyse import times, waits

    if job.profile:
        each, routines = times.rank_times(job.profile), times.routines(job.profile)
        yield (
            f"{duration(each.elapsed.mean())} elapsed: {percent(each.mpi_share, 1)} in MPI, "
            f"{percent(1 - each.mpi_share, 1)} computing."
        )
        in_mpi = sum(one.seconds for one in routines)
        if most := routines[:_LISTED_ROUTINES]:
            shares = (f"{one.routine} {percent(one.seconds, in_mpi)}" for one in most)
            yield f"MPI time: {', '.join(shares)}."
        if log := job.profile.log:
            left_out = sum(log.left_out.values())
            yield f"call log: {counted(len(log.calls), 'call')} logged, {left_out:,} left out."
    yield from waits.causes_of_waiting(job)
    if amounts := [(kind, amount) for kind in job.kinds if (amount := job.total(kind))]:
        yield f"traffic: {', '.join(f'{kind} {size(one.bytes)}' for kind, one in amounts)}."


def _draw(job: "Job", path: Path) -> bool:
    from peerscope.model import SENT_KINDS

    if not job.kinds:
        return False
    from peerscope.render.heat_maps import picture, subjects

    kinds = tuple(kind for kind in SENT_KINDS if job.total(kind)) or SENT_KINDS[:1]
    path.write_bytes(picture.as_bytes(subjects.of_job(job, kinds), path))
    return True
