"""Read the nodes' history files: their summaries at once, and the snapshots when asked."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from peerscope.errors import PeerscopeError
from peerscope.model import SENT_KINDS, Amount, Job, Record
from peerscope.model.progress import Sample
from peerscope.read.replaced import despite_replacement
from peerscope.read.sections import Joiner
from peerscope.snapshots import SECTION_HEADER, Snapshot, State, split_snapshots
from peerscope.spec.stored import HEADERS, SECTIONS

_SUMMARY = SECTIONS["summary"].struct
_SUMMARY_SNAPSHOT_BYTES = HEADERS["snapshot"].struct.size + SECTION_HEADER.size + _SUMMARY.size


def read_histories(folder: Path) -> tuple[list[list[Sample]], list[str]]:
    """The samples of each node that has any, and caveats."""
    histories, cut_short = [], []
    for path in sorted(folder.glob("node-*.history")):
        samples, whole = despite_replacement(path, _read_history) or ([], False)
        if samples:
            histories.append(samples)
        if not whole:
            cut_short.append(path.name)
    caveat = "{} is damaged or half written, so the traffic over time is coarser towards the end."
    return histories, [caveat.format(name) for name in cut_short[:1]]


def _read_history(path: Path) -> tuple[list[Sample], bool]:
    samples: list[Sample] = []
    with path.open("rb", buffering=0) as file:
        size = file.seek(0, 2)
        at = 0
        while at < size:
            file.seek(at)
            found, _ = split_snapshots(path, file.read(_SUMMARY_SNAPSHOT_BYTES))
            data = found[0].take("summary") if found else b""
            if len(data) != _SUMMARY.size or found[0].state != State.SUMMARY:
                return samples, False
            length, *counts = _SUMMARY.unpack(data)
            at += _SUMMARY_SNAPSHOT_BYTES
            if at + length > size:
                return samples, False
            sent = dict(zip(SENT_KINDS, map(Amount, counts[1::2], counts[::2]), strict=True))
            samples.append(
                Sample((found[0].taken - found[0].started) / 1e9, sent, path, at, length)
            )
            at += length
    return samples, True


def _bytes_of(sample: Sample, path: Path) -> bytes:
    with path.open("rb") as file:
        file.seek(sample.offset - _SUMMARY_SNAPSHOT_BYTES)
        return file.read(_SUMMARY_SNAPSHOT_BYTES + sample.length)


def record_at(job: Job, samples: Iterable[Sample]) -> Record:
    """The totals of the ranks in these samples."""
    snapshots: list[Snapshot] = []
    for sample in samples:
        data = despite_replacement(sample.path, partial(_bytes_of, sample)) or b""
        found, damaged = split_snapshots(sample.path, data)
        moved = not found or (found[0].taken - found[0].started) / 1e9 != sample.seconds
        if damaged or moved or any(one.ranks != job.ranks for one in found):
            raise PeerscopeError(
                f"{sample.path} is damaged at {sample.seconds:.2f} s, or the running job has just "
                "rewritten it. Try again, or choose another time."
            )
        snapshots += found[1:]
    return Joiner(snapshots, job.ranks).record(snapshots)
