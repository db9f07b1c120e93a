"""Why jobs do not reach the spool: what they have noted there, and what is wrong on this host."""

import contextlib
import os
import re
import stat
from collections import defaultdict
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

from peerscope.errors import PeerscopeError
from peerscope.launch.diagnose import loading_faults, setting_faults
from peerscope.launch.installation import COMPONENT, Installation, find_installation
from peerscope.launch.parameters import ENABLE, UserParameters
from peerscope.launch.plan import searched_folders
from peerscope.site.folders import NOTES, has_room, today
from peerscope.site.settings import COLLECTOR, SPOOL, site_parameters
from peerscope.spool import day_folder, days_of, entries_of, list_jobs
from peerscope.wording import counted

_AGAIN = "Build and install peerscope again."
# Any user can leave a note, so a sentence takes nothing but digits from one.
_REASONS = {
    r"openmpi-([\d.]{0,20})": f"Open MPI was {{}}, which peerscope was not built for. {_AGAIN}",
    "configured-differently()": f"Open MPI was configured differently since. {_AGAIN}",
    "no-bindings()": "the MPI routines were not in a shared library of Open MPI's.",
    "not-loaded()": "the loader refused peerscope. `peerscope run` on such a job says why.",
    "static-tls()": "the application had used up static TLS. Set "
    "GLIBC_TUNABLES=glibc.rtld.optional_static_tls=65536 for all jobs.",
    "no-shared-memory()": "ranks could not make shared memory, as under a low `ulimit -f`.",
    r"not-written-(\d{1,3})": "the collector could not write to the spool: {}.",
}
_NOTE = re.compile(r"(\d{4}-\d\d-\d\d)\.[0-9a-f]{16}\.(.*)", re.ASCII)
_MOST_REASONS = 10


def why_unrecorded(spool: Path, since: date | None = None, until: date = date.max) -> list[str]:
    """Sentences. The notes are those of these days, or else of today and yesterday."""
    faults = list(_spool_faults(spool))
    with contextlib.suppress(PeerscopeError):  # the Python package alone cannot tell
        faults += _host_faults(find_installation(), spool)
    noted = _noted(spool, since or today() - timedelta(days=1), until)
    return [*(f"Jobs are not being recorded: {fault}" for fault in faults), *noted]


def old_notes(spool: Path, first_kept: date) -> Iterator[tuple[Path, os.stat_result]]:
    """Also whatever else has been put among them."""
    for name, status in _entries(spool):
        note = _NOTE.fullmatch(name)
        if not (note and str(first_kept) <= note[1] <= str(today() + timedelta(days=1))):
            yield spool / NOTES / name, status


def _entries(spool: Path) -> Iterator[tuple[str, os.stat_result]]:
    with contextlib.suppress(FileNotFoundError, PermissionError):
        yield from entries_of(spool / NOTES)


def _noted(spool: Path, since: date, until: date) -> Iterator[str]:
    jobs: dict[str, int] = defaultdict(int)
    last: dict[str, str] = {}
    for name, _ in _entries(spool):
        note = _NOTE.fullmatch(name)
        if note and str(since) <= note[1] <= str(until) and (reason := _in_words(note[2])):
            jobs[reason] += 1
            last[reason] = max(note[1], last.get(reason, ""))
    for reason in sorted(jobs, key=lambda one: -jobs[one])[:_MOST_REASONS]:
        were = f"{counted(jobs[reason], 'job')} {'was' if jobs[reason] == 1 else 'were'}"
        yield f"{were} not recorded, last on {last[reason]}: {reason}"


def _in_words(code: str) -> str | None:
    for pattern, sentence in _REASONS.items():
        if found := re.fullmatch(pattern, code, re.ASCII):
            is_error = code.startswith("not-written")
            return sentence.format(os.strerror(int(found[1])) if is_error else found[1])
    return None


def _spool_faults(spool: Path) -> Iterator[str]:
    folder = day_folder(spool, today())
    if not folder.is_dir():
        yield f"{folder} is missing. `peerscope site init` makes the days' folders."
        return
    wanted = dict.fromkeys(folder.resolve().parents, stat.S_IXOTH)
    for one, bits in {**wanted, folder: stat.S_IXOTH | stat.S_IWOTH}.items():
        # Above the spool, a site may let users in by their group.
        if one.stat().st_mode & bits != bits and one.resolve().is_relative_to(spool.resolve()):
            yield f"users cannot write to {folder}: see the mode of {one}."
    if os.statvfs(folder).f_flag & os.ST_RDONLY:
        yield f"the file system of {spool} is read-only on this host."
    elif not has_room(folder):
        yield f"the file system of {spool} is full. `peerscope site prune` makes room."


def _host_faults(installation: Installation, spool: Path) -> Iterator[str]:
    yield from (f"on this host, {fault}" for fault in loading_faults(installation))
    if not os.access(installation.libraries / COLLECTOR, os.X_OK):
        yield f"{installation.libraries / COLLECTOR} is missing. {_AGAIN}"
    parameters = site_parameters(installation)
    faults = [
        *setting_faults(installation, parameters),
        *_line_faults(installation, parameters, spool),
    ]
    # Jobs may get their settings from other files than this host's, or from a module.
    changed = max(
        (file.stat().st_mtime_ns for file in parameters.files if file.exists()), default=0
    )
    if faults and not _has_recorded_since(spool, changed):
        yield from faults


def _line_faults(
    installation: Installation, parameters: UserParameters, spool: Path
) -> Iterator[str]:
    cure = "`peerscope site init` prints the lines that it needs."
    named = parameters.get(SPOOL)
    if named is None:
        yield f"{parameters.files[-1]} does not set {SPOOL}. {cure}"
        return
    if not (os.path.isabs(named.value) and Path(named.value).resolve() == spool.resolve()):
        yield f"{SPOOL} is set to '{named.value}' {named.source}. {cure}"
    for name in ("pml_monitoring_interval", ENABLE):
        if (setting := parameters.get(name)) and setting.value == "0":
            yield f"{name} is set to 0 {setting.source}. Remove that."
    path = parameters.component_path()
    folders = searched_folders(path[1].value.split(":"), {"HOME": os.devnull}) if path else []
    if installation.has_plugin and not any(Path(one, COMPONENT).exists() for one in folders):
        where = f"{path[0]}, set {path[1].source}," if path else "Open MPI's component path"
        yield f"{where} does not reach {installation.libraries}. {cure}"


def _has_recorded_since(spool: Path, nanoseconds: int) -> bool:
    """Whether a job of the last two days has finished since then."""
    recent = [day for day in days_of(spool) if 0 <= (today() - day).days <= 1]
    jobs = (job for day in recent for job in list_jobs(day_folder(spool, day)).jobs)
    return any(job.changed > nanoseconds and not job.has_parts for job in jobs)
