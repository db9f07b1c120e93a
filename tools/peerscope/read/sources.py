"""The files of a job's snapshots. Those of a large run are read again whenever pairs are needed."""

import contextlib
import os
import time
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, BinaryIO

from peerscope.errors import PeerscopeError

# The snapshots of a job up to this size stay in memory.
HELD_BYTES = 32 << 20
# A file that its job rewrites is copied, unless it has been left alone for this long.
_SETTLED_SECONDS = 600
_BLOCK_BYTES = 1 << 22

Opener = Callable[[], AbstractContextManager[BinaryIO]]


@dataclass(frozen=True)
class Source:
    path: Path
    size: int
    read_into: Callable[[memoryview, int], int]  # from an offset; it returns the bytes read
    is_live: bool = False

    def read_all(self, target: memoryview, offset: int) -> None:
        if self.read_into(target, offset) < len(target):
            raise changed(self.path)

    def read(self, offset: int, length: int) -> bytes:
        data = memoryview(bytearray(length))
        return bytes(data[: self.read_into(data, offset)])


def held(path: Path, data: bytes, is_live: bool = False) -> Source:
    def read_into(target: memoryview, offset: int) -> int:
        part = memoryview(data)[offset : offset + len(target)]
        target[: len(part)] = part
        return len(part)

    return Source(path, len(data), read_into, is_live)


def stored(path: Path, status: os.stat_result, opener: Opener, only_grows: bool = True) -> Source:
    def stamp(of: os.stat_result) -> tuple[int, int]:
        return of.st_ino, 0 if only_grows else of.st_mtime_ns

    expected = stamp(status)

    def read_into(target: memoryview, offset: int) -> int:
        with opener() as file:
            if stamp(os.fstat(file.fileno())) != expected:
                raise changed(path)
            return _fill(file.fileno(), target, offset)

    return Source(path, status.st_size, read_into, is_live=not only_grows)


def changed(path: Path) -> PeerscopeError:
    return PeerscopeError(f"{path} has changed since it was first read. Try again.")


class Copies:
    """Of the files that a running job rewrites: in memory, and beyond that in a temporary file."""

    def __init__(self) -> None:
        self._room = HELD_BYTES
        self._file: IO[bytes] | None = None

    def of(self, path: Path, opener: Opener, most_bytes: int = -1) -> Source:
        with opener() as file:
            status = os.fstat(file.fileno())
            size = status.st_size if most_bytes < 0 else min(status.st_size, most_bytes)
            if size <= self._room:
                self._room -= size
                return held(path, file.read(size), is_live=True)
            if time.time() - status.st_mtime > _SETTLED_SECONDS:
                return stored(path, status, opener, only_grows=False)
            copy = self._temporary()
            start = copy.seek(0, os.SEEK_END)
            while block := file.read(min(start + size - copy.tell(), _BLOCK_BYTES)):
                copy.write(block)
            copy.flush()

        def read_into(target: memoryview, offset: int) -> int:
            return _fill(self._temporary().fileno(), target[: size - offset], start + offset)

        return Source(path, size := copy.tell() - start, read_into, is_live=True)

    def _temporary(self) -> IO[bytes]:
        if self._file is None:
            import tempfile

            stack = contextlib.ExitStack()
            self._file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            weakref.finalize(self, stack.close)
        return self._file


def _fill(descriptor: int, target: memoryview, offset: int) -> int:
    done = 0
    while done < len(target) and (count := os.preadv(descriptor, [target[done:]], offset + done)):
        done += count
    return done
