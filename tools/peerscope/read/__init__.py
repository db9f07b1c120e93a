"""From the stored formats to one model."""

from collections.abc import Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path

from peerscope.compat.read_prof import find_prof_files, read_prof_files
from peerscope.errors import PeerscopeError
from peerscope.external import scotch
from peerscope.model import Job
from peerscope.model.job import MOST_PLACED_ROWS, PLACEMENT_UNCHECKED, TOO_LARGE_TO_PLACE
from peerscope.read.run_folder import is_run_folder, job_folders, read_run_folder
from peerscope.read.spool import is_spool_file, read_spool_file


def load(path: str | PathLike[str], *more: str | PathLike[str], job: int | None = None) -> Job:
    """Read a run folder, a file of the spool, or .prof files given as a prefix, a folder or a list.

    `job` chooses among the launches of a run folder, counting from 1 in the order they started.
    Raises PeerscopeError if the input is ambiguous or holds no run, OSError if it is unreadable.
    """
    paths = [Path(one) for one in (path, *more)]
    if folders := [one for one in paths if is_run_folder(one)]:
        if more:
            raise PeerscopeError(f"{folders[0]} is a run folder, and must be given alone")
        return _with_partitioner(read_run_folder(paths[0], job))
    if not more and is_spool_file(paths[0]):
        if job not in (None, 1):
            raise PeerscopeError(f"a file of the spool holds one job; there is no job {job}")
        return _with_partitioner(read_spool_file(paths[0]))
    if job not in (None, 1):
        raise PeerscopeError(f".prof files hold one job; there is no job {job}")
    return _with_partitioner(read_prof_files([f for one in paths for f in find_prof_files(one)]))


def load_each(path: Path) -> Iterator[tuple[Path, Job]]:
    """Every MPI job that the user launched in a run, one at a time, with a path that names it."""
    if len(folders := job_folders(path)) < 2:
        yield path, load(path)
        return
    for folder in folders:
        job = load(folder)
        if not job.launch.spawned and "without_mpi" not in job.facts.get(0, ()):
            yield folder, job


def _with_partitioner(job: Job) -> Job:
    job = replace(job, partitioner=scotch.partition if scotch.program() else None)
    is_large = job.totals.counts.rows > MOST_PLACED_ROWS
    if not job.spans_nodes or (job.partitioner and not is_large):
        return job
    caveat = TOO_LARGE_TO_PLACE if job.partitioner else PLACEMENT_UNCHECKED
    return replace(job, caveats=[*job.caveats, caveat])
