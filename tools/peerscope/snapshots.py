"""Split a node file into snapshots and their sections. docs/formats.md gives the format.

`peerscope run` needs this on machines that have no NumPy.
"""

import errno
import os
import struct
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from peerscope.errors import PeerscopeError
from peerscope.spec.stored import HEADERS, SECTIONS, enumeration

_LAYOUT = HEADERS["snapshot"]
FORMAT_VERSION = _LAYOUT.version
MAX_RANKS = 2**20

_MAGIC, _HEADER, _CHECKED_FROM = _LAYOUT.magic, _LAYOUT.struct, _LAYOUT.offset("type")
SECTION_HEADER = struct.Struct("<II")

State = enumeration("SnapshotType")

# The sections that make a `Record`, and the size of their rows. Others reach it as bytes.
_RECORD_BYTES = {
    SECTIONS[name].number: SECTIONS[name].struct.size or 1
    for name in ("facts", "names", "groups", "communicators", "traffic", "sizes")
}
_FACTS, _NAMES = SECTIONS["facts"].number, SECTIONS["names"].number
_BLOCK_BYTES = 1 << 16
_LONGEST_SNAPSHOT = 1 << 30


class NewerFormatError(PeerscopeError):
    pass


class TooManyRanksError(PeerscopeError):
    pass


@dataclass(slots=True)
class Snapshot:
    """One rank's counts at one moment, still as bytes."""

    path: Path
    checksum: int
    state: int
    rank: int
    ranks: int
    started: int  # nanoseconds since 1970
    taken: int
    facts: Mapping[str, Sequence[str]]
    names: Sequence[str]
    sections: dict[int, bytes]  # those that make a `Record`
    others: Sequence[tuple[int, bytes]]

    def has(self, section: str) -> bool:
        return any(number == SECTIONS[section].number for number, _ in self.others)

    def take(self, section: str) -> bytes:
        """Those of a `Record` can be taken only once: a large run has no room for two copies."""
        wanted = SECTIONS[section].number
        if wanted in _RECORD_BYTES:
            return self.sections.pop(wanted, b"")
        return b"".join(data for number, data in self.others if number == wanted)

    def fault(self, what: str) -> PeerscopeError:
        return PeerscopeError(f"{self.path}: the snapshot of rank {self.rank} {what}")

    def fact(self, key: str) -> str | None:
        return self.facts[key][-1] if key in self.facts else None

    @property
    def ended(self) -> bool:
        """Whether the collector took it after the process had died."""
        return self.fact("ended") == "1"


def split_snapshots(path: Path, data: bytes) -> tuple[list[Snapshot], int]:
    """The whole snapshots in some of a file's bytes, and how many of the bytes are damaged."""
    snapshots: list[Snapshot] = []
    whole = newest = 0
    at = data.find(_MAGIC)
    while 0 <= at <= len(data) - _HEADER.size:
        _, version, length, *_ = _HEADER.unpack_from(data, at)
        newest = max(newest, version)
        if version == FORMAT_VERSION and (snapshot := _parse(path, data, at)):
            if snapshot.ranks > MAX_RANKS:
                raise TooManyRanksError(
                    f"{path}: the job has {snapshot.ranks:,} ranks; the limit is {MAX_RANKS:,}"
                )
            snapshots.append(snapshot)
            whole += length
        else:
            length = 1
        at = data.find(_MAGIC, at + length)
    # The checksum leaves out the version, so beside good snapshots a strange one is damage.
    if newest > FORMAT_VERSION and not snapshots:
        raise newer_format(path, newest)
    return snapshots, len(data) - whole


def each_snapshot(path: Path, file: BinaryIO) -> Iterator[Snapshot]:
    """The whole ones, in the memory of one, and in a time that follows the bytes stored."""
    size = patience = os.fstat(file.fileno()).st_size
    at = 0
    while at + _HEADER.size <= size and patience >= 0:
        header = os.pread(file.fileno(), _HEADER.size, at).ljust(_HEADER.size)
        magic, version, length, *_ = _HEADER.unpack(header)
        if (magic, version) == (_MAGIC, FORMAT_VERSION) and _HEADER.size <= length <= min(
            size - at, _LONGEST_SNAPSHOT
        ):
            data = os.pread(file.fileno(), length, at).ljust(_HEADER.size)
            if snapshot := _parse(path, data, 0):
                yield snapshot
                at += length
                continue
            patience -= length
        at = _next_magic(file, at + 1, size)


def _next_magic(file: BinaryIO, at: int, size: int) -> int:
    while at < size:
        try:
            at = os.lseek(file.fileno(), at, os.SEEK_DATA)
        except OSError as error:
            if error.errno == errno.ENXIO:
                break
            raise
        if (found := os.pread(file.fileno(), _BLOCK_BYTES, at).find(_MAGIC)) >= 0:
            return at + found
        at += _BLOCK_BYTES - len(_MAGIC)
    return size


def newer_format(path: Path, version: int) -> PeerscopeError:
    return NewerFormatError(
        f"{path} has format version {version}, and this peerscope reads only version "
        f"{FORMAT_VERSION}. Read it with a newer peerscope."
    )


@lru_cache(maxsize=256)
def _strings(section: bytes) -> Sequence[str]:
    """The NUL-ended strings of a section."""
    return section.decode(errors="backslashreplace").split("\0")[:-1]


def _parse(path: Path, data: bytes, at: int) -> Snapshot | None:
    _, _, length, checksum, state, rank, ranks, started, taken = _HEADER.unpack_from(data, at)
    end = at + length
    if length < _HEADER.size or length % 8 or end > len(data) or not 0 <= rank < ranks:
        return None
    if zlib.crc32(memoryview(data)[at + _CHECKED_FROM : end]) != checksum:
        return None
    sections: dict[int, bytes] = {}
    others = []
    at += _HEADER.size
    while at < end:
        section, size = SECTION_HEADER.unpack_from(data, at)
        at += SECTION_HEADER.size
        if at + size > end or size % _RECORD_BYTES.get(section, 1):
            return None
        if section in _RECORD_BYTES:
            sections[section] = sections.get(section, b"") + data[at : at + size]
        else:
            others.append((section, data[at : at + size]))
        at += (size + 7) & ~7
    texts = _facts(sections.pop(_FACTS, b"")), _strings(sections.pop(_NAMES, b""))
    return Snapshot(path, checksum, state, rank, ranks, started, taken, *texts, sections, others)


@lru_cache(maxsize=256)
def _facts(section: bytes) -> Mapping[str, Sequence[str]]:
    facts: dict[str, list[str]] = {}
    for fact in _strings(section):
        key, _, value = fact.partition("=")
        facts.setdefault(key, []).append(value)
    return facts
