"""Read the nodes' history files: their summaries at once, and the snapshots when asked."""

import os
import struct
import zlib
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from peerscope.errors import PeerscopeError
from peerscope.model import SENT_KINDS, Job, Record
from peerscope.model.progress import History
from peerscope.read.index import read_index
from peerscope.read.replaced import despite_replacement
from peerscope.read.sections import Joiner
from peerscope.read.sources import held
from peerscope.snapshots import FORMAT_VERSION, SECTION_HEADER, State
from peerscope.spec.stored import HEADERS, SECTIONS

_HEADER, _SUMMARY = HEADERS["snapshot"], SECTIONS["summary"]
_SAMPLE = struct.Struct(
    "<" + "".join(one.format[1:] for one in (_HEADER.struct, SECTION_HEADER, _SUMMARY.struct))
)
_START = (_HEADER.magic, FORMAT_VERSION, _SAMPLE.size)
_CHECKED_FROM = _HEADER.offset("type")


def read_histories(paths: Sequence[Path]) -> tuple[list[History], list[str]]:
    """Of each node that has any samples, and caveats."""
    histories, cut_short = [], []
    for path in paths:
        history, whole = despite_replacement(path, _read_history) or (None, False)
        if history:
            histories.append(history)
        if not whole:
            cut_short.append(path.name)
    caveat = "{} is damaged or half written, so the traffic over time is coarser towards the end."
    return histories, [caveat.format(name) for name in cut_short[:1]]


def _read_history(path: Path) -> tuple[History, bool]:
    seconds, figures, at = [], [], 0
    with path.open("rb", buffering=0) as file:
        size, descriptor = file.seek(0, os.SEEK_END), file.fileno()
        while len(data := os.pread(descriptor, _SAMPLE.size, at)) == _SAMPLE.size:
            fields = _SAMPLE.unpack(data)
            checksum, state, _, _, started, taken, section, _, length, *counts = fields[3:]
            if (
                (fields[:3], state, section) != (_START, State.SUMMARY, _SUMMARY.number)
                or checksum != zlib.crc32(data[_CHECKED_FROM:])
                or at + _SAMPLE.size + length > size
            ):
                break
            seconds.append((taken - started) / 1e9)
            figures.append((at + _SAMPLE.size, length, *counts))
            at += _SAMPLE.size + length
    table = np.array(figures, np.uint64).view(np.int64).reshape(-1, 2 + 2 * len(SENT_KINDS))
    sent = table[:, 2:].reshape(-1, len(SENT_KINDS), 2)[:, :, ::-1]
    return History(path, np.array(seconds), sent, table[:, 0], table[:, 1]), at == size


def _bytes_of(history: History, sample: int, path: Path) -> bytes:
    with path.open("rb") as file:
        file.seek(history.offset[sample] - _SAMPLE.size)
        return file.read(_SAMPLE.size + history.length[sample])


def record_at(job: Job, samples: Iterable[tuple[History, int]]) -> Record:
    """The totals of the ranks in these samples."""
    sources = []
    for history, sample in samples:
        data = despite_replacement(history.path, partial(_bytes_of, history, sample)) or b""
        sources.append((held(history.path, data), history.seconds[sample]))
    index = read_index([source for source, _ in sources], len)[0]
    every = index.all
    is_summary, source = every.of_type(State.SUMMARY), every.header("source")
    age = (every.header("taken") - every.header("started")) / 1e9
    is_sound = np.zeros(len(sources), np.bool_)
    is_sound[source[is_summary & (age == np.array([at for _, at in sources])[source])]] = True
    is_sound[source[every.header("ranks") != job.ranks]] = False
    damaged = {one.path for one, _ in index.damage()}
    for (one, seconds), is_one_sound in zip(sources, is_sound, strict=True):
        if one.path in damaged or not is_one_sound:
            raise PeerscopeError(
                f"{one.path} is damaged at {seconds:.2f} s, or the running job has just "
                "rewritten it. Try again, or choose another time."
            )
    return Joiner(every, job.ranks).record(every.take(~is_summary))
