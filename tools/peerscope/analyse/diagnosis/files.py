"""Time in file operations, through MPI-IO or not."""

from collections.abc import Iterator

import numpy as np

from peerscope.analyse.diagnosis.budget import Budget
from peerscope.analyse.diagnosis.entry import Diagnosis, listed
from peerscope.analyse.diagnosis.network import uses_tcp
from peerscope.model import SENT_KINDS, Job
from peerscope.model.arrays import Floats
from peerscope.model.timing import HIDDEN, Usage
from peerscope.wording import counted, duration, rank_list, size

# The most system time that a read or write is taken to cost. The kernel does not say.
_CALL_SECONDS = 3e-6
_BYTES_A_SECOND = 3e8
# What each costs outside the kernel, in compiled code and under an interpreter.
_AROUND_SECONDS = (0.08e-6, 0.25e-6)
_SMALL_CALL_BYTES = 4096


def file_io(job: Job, budget: Budget) -> Iterator[Diagnosis]:
    if job.timing is None:
        return
    usage = job.timing.usage
    volume, calls = _operations(job, usage)
    around = calls * _AROUND_SECONDS[job.set_up.is_interpreted]
    measured = budget.breakdown.uses.get("files")
    posix = (_modelled_seconds(usage, volume, calls) if measured is None else measured) + around
    seconds = np.minimum(np.maximum(posix, budget.file_calls), budget.work)
    lost = budget.saving(seconds)
    if not budget.is_notable(lost):
        # MPI-IO is no work, whatever it costs.
        budget.take_work(budget.file_calls)
        return
    budget.take_modelled_work(seconds)
    row = int(seconds.argmax())
    ranks, rank = listed(usage.rank[seconds >= seconds[row] / 2]), int(usage.rank[row])
    through_mpi = bool(budget.file_calls[row] >= seconds[row] / 2)
    evidence = f"Rank {rank} spent {duration(seconds[row])} " + (
        "in MPI-IO" if through_mpi else "on files"
    )
    if calls[row] >= 1:
        evidence += f": {size(volume[row])} in {counted(int(calls[row]), 'call')}"
    if name := job.set_up.files.get(rank):
        evidence += f", mostly on {name.removesuffix(' (deleted)')}"
    if len(ranks) > 1:
        evidence += f"; {rank_list(ranks)} all spent at least half as long"
    yield Diagnosis(
        "file-io",
        "File I/O",
        ranks,
        f"{evidence}.",
        _advice(volume[row] / max(calls[row], 1), through_mpi, len(ranks) < job.ranks / 2 + 1),
        lost,
        modelled=measured is None and not through_mpi,
    )


def _operations(job: Job, usage: Usage) -> tuple[Floats, Floats]:
    """Each rank's bytes and calls that went to files, as far as that can be told."""
    volume = (usage.bytes_read + usage.bytes_written).clip(0).astype(float)
    calls = (usage.reads + usage.writes).clip(0).astype(float)
    stored = usage.storage_bytes.clip(0)
    if any(uses_tcp(job)):
        pairs = job.traffic(*SENT_KINDS).pairs
        sent = np.bincount(pairs.source, pairs.messages, job.ranks)[usage.rank]
        # A large message takes several writes, and nothing bounds the reads.
        volume, calls = np.minimum(volume, stored), (usage.writes - 4 * sent).clip(0)
        return volume, np.where(volume > 0, calls, 0)
    is_file = usage.uses_files()
    return np.where(is_file, volume, 0), np.where(is_file, calls, 0)


def _modelled_seconds(usage: Usage, volume: Floats, calls: Floats) -> Floats:
    """For a run that was not sampled."""
    system = np.where(usage.io_looks > 0, usage.io_system, usage.system).clip(0) / 1e9
    running = np.minimum(system, calls * _CALL_SECONDS + volume / _BYTES_A_SECOND)
    asleep = (usage.observed - usage.main_processor - usage.main_queued).clip(0) / 1e9
    on_disk = usage.disk_sleeps / np.maximum(usage.disk_sleeps + usage.other_sleeps, 1)
    blocked = np.where((usage.main_processor != HIDDEN) & (volume > 0), asleep * on_disk, 0)
    seconds: Floats = running + blocked
    return seconds


def _advice(bytes_a_call: float, through_mpi: bool, is_by_few: bool) -> str:
    if 0 < bytes_a_call < _SMALL_CALL_BYTES:
        how = "one MPI_File_write_all or read_all" if through_mpi else "a buffer, as fwrite has"
        return f"The calls move {size(bytes_a_call)} each: gather them with {how}, and flush less."
    if is_by_few:
        return "Write or read only what is needed, or let all ranks share it with MPI-IO."
    return (
        "Write or read only what is needed, fsync only what must outlast a crash, or use a faster "
        "file system."
    )
