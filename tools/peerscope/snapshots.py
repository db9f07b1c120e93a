"""Split a node file into snapshots and their sections. docs/run-folder.md gives the format.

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
RECORD_BYTES = {
    SECTIONS[name].number: SECTIONS[name].struct.size or 1
    for name in ("facts", "names", "groups", "communicators", "traffic", "sizes")
}
_FACTS, _NAMES = SECTIONS["facts"].number, SECTIONS["names"].number
_BLOCK_BYTES = 1 << 16
LONGEST_SNAPSHOT = 1 << 30


class NewerFormatError(PeerscopeError):
    pass


class TooLargeError(PeerscopeError):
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
    names: tuple[str, ...]
    sections: dict[int, bytes]  # those that make a `Record`
    others: Sequence[tuple[int, bytes]]

    def has(self, section: str) -> bool:
        return any(number == SECTIONS[section].number for number, _ in self.others)

    def take(self, section: str) -> bytes:
        wanted = SECTIONS[section].number
        if wanted in RECORD_BYTES:
            return self.sections.get(wanted, b"")
        return b"".join(data for number, data in self.others if number == wanted)

    def fault(self, what: str) -> PeerscopeError:
        return fault_in(self.path, self.rank, what)

    def fact(self, key: str) -> str | None:
        return self.facts[key][-1] if key in self.facts else None

    @property
    def ended(self) -> bool:
        """Whether the collector took it after the process had died."""
        return self.fact("ended") == "1"


def fault_in(path: Path, rank: int, what: str) -> PeerscopeError:
    return PeerscopeError(f"{path}: the snapshot of rank {rank} {what}")


def split_snapshots(path: Path, data: bytes) -> tuple[list[Snapshot], int]:
    """The whole snapshots in some of a file's bytes, and how many of the bytes are damaged."""
    found = list(whole_snapshots(path, data))
    return [one for _, _, one in found], len(data) - sum(length for _, length, _ in found)


def whole_snapshots(path: Path, data: bytes) -> Iterator[tuple[int, int, Snapshot]]:
    """Each with its place and length."""
    newest, has_any = 0, False
    at = data.find(_MAGIC)
    while 0 <= at <= len(data) - _HEADER.size:
        _, version, length, *_ = _HEADER.unpack_from(data, at)
        newest = max(newest, version)
        if version == FORMAT_VERSION and (snapshot := _parse(path, data, at)):
            if snapshot.ranks > MAX_RANKS:
                raise TooLargeError(
                    f"{path}: the job has {snapshot.ranks:,} ranks; the limit is {MAX_RANKS:,}"
                )
            yield at, length, snapshot
            has_any = True
        else:
            length = 1
        at = data.find(_MAGIC, at + length)
    # The checksum leaves out the version, so beside good snapshots a strange one is damage.
    if newest > FORMAT_VERSION and not has_any:
        raise newer_format(path, newest)


def bare_snapshot(like: Snapshot, state: int) -> bytes:
    """One of the same rank, node and times, with nothing else in it."""
    facts = f"node={node}\0".encode() if (node := like.fact("node")) else b""
    section = SECTION_HEADER.pack(_FACTS, len(facts)) + facts + bytes(-len(facts) % 8)
    fields = state, like.rank, like.ranks, like.started, like.taken
    checksum = zlib.crc32(_HEADER.pack(_MAGIC, 0, 0, 0, *fields)[_CHECKED_FROM:] + section)
    length = _HEADER.size + len(section)
    return _HEADER.pack(_MAGIC, FORMAT_VERSION, length, checksum, *fields) + section


def each_snapshot(path: Path, file: BinaryIO) -> Iterator[Snapshot]:
    """The whole ones, in the memory of one, and in a time that follows the bytes stored."""
    size = patience = os.fstat(file.fileno()).st_size
    at = 0
    while at + _HEADER.size <= size and patience >= 0:
        header = os.pread(file.fileno(), _HEADER.size, at).ljust(_HEADER.size)
        magic, version, length, *_ = _HEADER.unpack(header)
        if (magic, version) == (_MAGIC, FORMAT_VERSION) and _HEADER.size <= length <= min(
            size - at, LONGEST_SNAPSHOT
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
def strings_in(section: bytes) -> tuple[str, ...]:
    """The NUL-ended strings of a section."""
    return tuple(section.decode(errors="backslashreplace").split("\0")[:-1])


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
        if at + size > end or size % RECORD_BYTES.get(section, 1):
            return None
        if section in RECORD_BYTES:
            sections[section] = sections.get(section, b"") + data[at : at + size]
        else:
            others.append((section, data[at : at + size]))
        at += (size + 7) & ~7
    texts = facts_in(sections.get(_FACTS, b"")), strings_in(sections.get(_NAMES, b""))
    return Snapshot(path, checksum, state, rank, ranks, started, taken, *texts, sections, others)


@lru_cache(maxsize=256)
def facts_in(section: bytes) -> Mapping[str, Sequence[str]]:
    facts: dict[str, list[str]] = {}
    for fact in strings_in(section):
        key, _, value = fact.partition("=")
        facts.setdefault(key, []).append(value)
    return facts
