"""Find each stream's bytes in a job's trace files. docs/trace-format.md gives the format."""

import mmap
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from peerscope import progress
from peerscope.model.arrays import Ints
from peerscope.model.trace import Track
from peerscope.snapshots import newer_format
from peerscope.spec.stored import HEADERS, NUMBERS

_LAYOUT, _STREAMS = HEADERS["chunk"], NUMBERS["TraceStream"]
FORMAT_VERSION = _LAYOUT.version

_MAGIC, _HEADER, _CHECKED_FROM = _LAYOUT.magic, _LAYOUT.struct, _LAYOUT.offset("length")
_LONGEST_CHUNK = 2**20
_RUNNING_SEAL, _FINAL_SEAL = _STREAMS["running_seal"], _STREAMS["final_seal"]
_MORE = 0x80
_LONGEST_NUMBER = 10


class Chunk(NamedTuple):
    position: int  # in its stream
    length: int
    path: Path
    offset: int  # in the file


@dataclass
class Index:
    chunks: dict[Track, list[Chunk]] = field(default_factory=dict)
    whole_until: dict[int, int] = field(default_factory=dict)  # by rank, on its own clock
    finished: set[int] = field(default_factory=set)
    damaged_bytes: int = 0


def index_files(folder: Path, ranks: int) -> Index:
    """Each stream ends before its first missing chunk, and its rank has then not finished."""
    index = Index()
    for path in progress.track(sorted(folder.glob("node-*.trace")), "checking the trace"):
        with path.open("rb") as file:
            _index_file(index, path, file, ranks)
    for track, chunks in index.chunks.items():
        kept: list[Chunk] = []
        position = 0
        for chunk in sorted(chunks):
            if chunk.position == position:
                kept.append(chunk)
                position += chunk.length
            elif chunk.position > position:
                index.finished.discard(track.rank)
                index.whole_until.pop(track.rank, None)
        chunks[:] = kept
    return index


def _index_file(index: Index, path: Path, file: BinaryIO, ranks: int) -> None:
    at = whole = newest = 0
    while at >= 0 and len(header := file.read(_HEADER.size)) == _HEADER.size:
        magic, version, checksum, length, rank, stream, _, position = _HEADER.unpack(header)
        newest = max(newest, version if magic == _MAGIC else 0)
        plausible = (magic, version) == (_MAGIC, FORMAT_VERSION) and length <= _LONGEST_CHUNK
        if (
            plausible
            and 0 <= rank < ranks
            and zlib.adler32(header[_CHECKED_FROM:] + file.read(length)) == checksum
        ):
            if stream in (_RUNNING_SEAL, _FINAL_SEAL):
                index.whole_until[rank] = position
                index.finished.update([rank] if stream == _FINAL_SEAL else [])
            else:
                chunk = Chunk(position, length, path, at + _HEADER.size)
                index.chunks.setdefault(Track(rank, stream), []).append(chunk)
            whole += _HEADER.size + length
            at += _HEADER.size + length
        else:
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                at = data.find(_MAGIC, at + 1)
            file.seek(max(at, 0))
    if newest > FORMAT_VERSION and not whole:
        raise newer_format(path, newest)
    index.damaged_bytes += file.seek(0, 2) - whole


def numbers(chunks: Sequence[Chunk], size: int) -> Iterator[Ints]:
    """A stream's numbers as signed 64-bit integers, from `size` bytes at a time."""
    piece = b""
    for chunk in chunks:
        done = 0
        while done < chunk.length:
            wanted = min(max(size - len(piece), 1), chunk.length - done)
            # Opened each time: there may be more nodes than a process may have open files.
            with chunk.path.open("rb", buffering=0) as file:
                file.seek(chunk.offset + done)
                piece += file.read(wanted) or b""
            done += wanted
            if len(piece) >= size:
                found, piece = _split(piece)
                yield found
    yield _split(piece)[0]


def _split(piece: bytes) -> tuple[Ints, bytes]:
    """The whole numbers, and the bytes after them."""
    data = np.frombuffer(piece, np.uint8)
    ends = np.flatnonzero(data < _MORE)
    found = data[ends].astype(np.int64)
    # Most have one byte. The others take in the byte before, for as long as that is theirs.
    lengths = np.diff(ends, prepend=-1)
    longer = np.flatnonzero(lengths > 1)
    for back in range(1, _LONGEST_NUMBER):
        if not len(longer):
            break
        found[longer] = found[longer] << 7 | data[ends[longer] - back] & (_MORE - 1)
        longer = longer[lengths[longer] > back + 1]
    return found, piece[int(lengths.sum()) :]
