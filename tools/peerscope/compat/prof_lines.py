"""Pick the lines of .prof files out of text, which may be a job's whole output.

A regular expression finds runs of well-formed lines, and NumPy reads their numbers in bulk.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from peerscope import progress
from peerscope.errors import PeerscopeError
from peerscope.model import MAX_RANKS
from peerscope.model.arrays import MAX_COUNT, Columns, Ints
from peerscope.model.tables import BUCKETS

FIRST_HEADING = b"POINT TO POINT"

_BATCH_BYTES = 1 << 19
_MAX_DIGITS = len(str(MAX_COUNT))
_PAIR_NUMBERS = 4


def _expression(pattern: bytes) -> re.Pattern[bytes]:
    """In a pattern, a space stands for any blanks."""
    return re.compile(pattern.replace(b" ", rb"[\t\x20]+").replace(b"~", rb"[\t\x20]*"))


_AMOUNT = rb"[0-9]+ bytes [0-9]+ msgs sent"
_PAIR = rb"[EISRC] [0-9]+ [0-9]+ " + _AMOUNT + rb"(?: [0-9][0-9,]*)?~"
# The line exactly as it is written, which matches much faster.
_TIDY_PAIR = rb"[EISRC]\t[0-9]+\t[0-9]+\t[0-9]+\x20bytes\t[0-9]+\x20msgs\x20sent(?:\n|\t[0-9,]+\n)"
_TOKEN = _expression(
    rb"(?<!\w)(?P<pairs>(?:" + _TIDY_PAIR + rb"){1,200}"
    rb"|(?:" + _PAIR + rb"\n){1,200}|" + _PAIR + rb"(?=#))"
    rb"|(?<!\w)(?P<pattern>O2A|A2O|A2A) (?P<rank>[0-9]{1,99}) "
    rb"(?P<bytes>[0-9]{1,99}) bytes (?P<calls>[0-9]{1,99}) msgs sent~(?:\n|(?=#))"
    rb"|(?<!\w)D[\t\x20](?P<name>[^\n]{0,1024})[\t\x20]procs:~"
    rb"(?P<procs>[-0-9,]*|\(null\))~(?:\n|(?=#))"
    rb"|#~(?P<heading>POINT TO POINT|OSC|COLLECTIVES)~\n"
    rb"|#~(?=[EISRCDOA])[^\n#]*"
)
# The start of a line that ends too early.
_CUT = _expression(
    rb"(?:[EISRC](?: [0-9]+){0,3}|(?:O2A|A2O|A2A)(?: [0-9]+){1,2}|[OA]2?[OA]?|D(?: [^\n#]*)?)"
    rb"(?: b(?:y|yt|yte|ytes(?: [0-9]+(?: m(?:s|sg|sgs(?: s(?:e|en)?)?)?)?)?)?)?~"
    rb"(?=\s*(?:\Z|#))"
)
_DAMAGED = re.compile(
    rb"^[^\w\n]*(?:[EISRC]|O2A|A2O|A2A)[^\w\n]+[0-9][^\n]*(?:bytes|msgs)[^\n]*"
    rb"|^[^\n]*bytes\t[0-9]+ msgs sent[^\n]*",
    re.IGNORECASE | re.MULTILINE,
)


@dataclass(frozen=True, eq=False)
class PairLines(Columns):
    """E, I, S, R and C lines."""

    letter: Ints
    source: Ints
    destination: Ints
    bytes: Ints
    messages: Ints
    buckets: Ints  # how many the line's histogram has
    offset: Ints
    block: Ints


@dataclass(frozen=True, eq=False)
class Buckets(Columns):
    """The histogram buckets that are not empty."""

    row: Ints  # of `PairLines`
    bucket: Ints
    messages: Ints


@dataclass(eq=False)
class Description:
    """A D line and the O2A, A2O and A2A lines that belong to it."""

    name: bytes
    members: tuple[int, ...]
    offset: int
    block: int
    rank: int | None = None
    totals: dict[bytes, tuple[int, int]] = field(default_factory=dict)  # bytes and calls


class ProfText:
    """The .prof lines of some files.

    An *offset* counts in the files laid end to end. A *block* starts with each file and each
    first heading, so it holds one rank unless the ranks' output was interleaved.
    """

    def __init__(self, paths: list[Path]) -> None:
        self.paths = paths
        self.headings: list[set[bytes]] = []  # of each file
        self.descriptions: list[Description] = []
        self.cuts: list[int] = []  # the offsets of lines that end too early
        self.interleaved = False
        self.file_starts = [0]
        self.block_starts: list[int] = []
        self._waiting: list[Description] = []
        self._open: dict[int, Description] = {}
        self._last_heard: dict[int, int] = {}
        self._names_of: dict[int, set[bytes]] = defaultdict(set)
        self._members: dict[bytes, tuple[int, ...]] = {}
        self._batch: list[tuple[bytes, int, int]] = []
        self._batch_bytes = self._rows = 0
        self._pairs: list[PairLines] = []
        self._buckets: list[Buckets] = []
        for path in progress.track(paths, "reading"):
            with progress.Meter(f"reading {path.name}") as meter:
                self._read_file(read_text(path), meter)
        self._read_batch()
        self.pairs = PairLines.join(self._pairs)
        self.buckets = Buckets.join(self._buckets)
        del self._pairs, self._buckets

    @property
    def _block(self) -> int:
        return len(self.block_starts)

    def file_of(self, offset: int) -> int:
        return bisect_right(self.file_starts, offset) - 1

    def where(self, offset: int) -> str:
        """FILE:LINE."""
        file = self.file_of(offset)
        line = read_text(self.paths[file]).count(b"\n", 0, offset - self.file_starts[file]) + 1
        return f"{self.paths[file]}:{line}"

    def fault(self, offset: int, cause: str) -> PeerscopeError:
        return PeerscopeError(f"{self.where(offset)}: {cause}")

    def _read_file(self, text: bytes, meter: progress.Meter) -> None:
        start = self.file_starts[-1]
        self.file_starts.append(start + len(text))
        self.headings.append(set())
        self.block_starts.append(start)
        done = 0
        for token in _TOKEN.finditer(text):
            if token.start() > done:
                self._check_gap(text, done, token.start(), start)
            done = token.end()
            offset = start + token.start()
            if token.lastgroup == "pairs":
                self._batch.append((token[0].rstrip() + b"\n", offset, self._block))
                if self._waiting:
                    self._last_heard[int(token[0].split(None, 2)[1][:_MAX_DIGITS])] = offset
                self._batch_bytes += len(token[0])
                if self._batch_bytes > _BATCH_BYTES:
                    self._read_batch()
                    meter.update(f"{100 * done // len(text)}%")
            elif token.lastgroup == "calls":
                self._add_total(token, offset)
            elif token.lastgroup == "procs":
                members = self._read_members(token["procs"], offset)
                self._waiting.append(Description(token["name"], members, offset, self._block))
            elif token.lastgroup == "heading":
                heading = b" ".join(token["heading"].split())
                self.headings[-1].add(heading)
                if heading == FIRST_HEADING:
                    self.block_starts.append(offset)
        self._check_gap(text, done, len(text), start)
        self.cuts += [description.offset for description in self._waiting]
        self._waiting.clear()
        self._open.clear()

    def _check_gap(self, text: bytes, begin: int, end: int, start: int) -> None:
        """Other text is the job's own, unless it looks like one of our lines gone wrong."""
        if begin and (cut := _CUT.match(text, begin)):
            self.cuts.append(start + begin)
            begin = cut.end()
        if damaged := _DAMAGED.search(text[begin:end]):
            shown = damaged[0][:60].decode(errors="replace")
            raise self.fault(
                start + begin + damaged.start(),
                f"cannot read {shown!r}: expected a letter, ranks, 'N bytes' and 'M msgs sent'",
            )

    def _read_members(self, procs: bytes, offset: int) -> tuple[int, ...]:
        if procs not in self._members:
            members = tuple(int(n) for n in re.findall(rb"-?[0-9]{1,99}", procs))
            self._check_rank(max(members, default=0), offset)
            self._members[procs] = tuple(max(member, -1) for member in members)
        return self._members[procs]

    def _check_rank(self, rank: int, offset: int) -> None:
        if rank >= MAX_RANKS:
            raise self.fault(offset, f"rank {rank} is past the limit of {MAX_RANKS:,} ranks")

    def _add_total(self, token: re.Match[bytes], offset: int) -> None:
        rank, size, calls = int(token["rank"]), int(token["bytes"]), int(token["calls"])
        self._check_rank(rank, offset)
        if max(size, calls) > MAX_COUNT:
            raise self.fault(offset, f"a count is past the limit, {MAX_COUNT:,}")
        if rank not in self._open or token["pattern"] in self._open[rank].totals:
            self._open[rank] = self._claim(rank, offset)
        self._open[rank].totals[token["pattern"]] = (size, calls)
        self._last_heard[rank] = offset

    def _claim(self, rank: int, offset: int) -> Description:
        """The D line that a rank's totals belong to. It does not name the rank itself."""
        waiting = self._waiting
        if len(waiting) > 1:
            heard = self._last_heard.get(rank, -1)
            waiting = [one for one in waiting if one.offset > heard and rank in one.members]
            had = self._names_of[rank]
            waiting = [one for one in waiting if one.name not in had] or waiting
            self.interleaved |= len({(one.name, one.members) for one in waiting}) > 1
        if not waiting:
            raise self.fault(
                offset, f"no D line names the communicator of this line of rank {rank}"
            )
        description = waiting[0]
        self._waiting.remove(description)
        description.rank = rank
        self._names_of[rank].add(description.name)
        self.descriptions.append(description)
        return description

    def _read_batch(self) -> None:
        if not self._batch:
            return
        runs, run_offsets, run_blocks = zip(*self._batch, strict=True)
        self._batch, self._batch_bytes = [], 0
        text = np.frombuffer(b"".join(runs), np.uint8)
        line_starts = np.append(0, np.flatnonzero(text == ord("\n"))[:-1] + 1)
        run_starts = np.cumsum([0, *map(len, runs)])
        run = np.searchsorted(run_starts, line_starts, side="right") - 1
        offsets = np.array(run_offsets)[run] + line_starts - run_starts[run]

        starts, filled, values = _numbers(text)
        firsts = np.searchsorted(starts, line_starts)
        filled_in_line = np.diff(np.searchsorted(filled, firsts), append=len(filled))
        line = np.repeat(np.arange(len(firsts)), filled_in_line)
        column = filled - firsts[line]
        buckets = np.diff(firsts, append=len(starts)) - _PAIR_NUMBERS
        if (values < 0).any():
            raise self.fault(
                offsets[line[values.argmin()]], f"a number is past the limit, {MAX_COUNT:,}"
            )
        if buckets.max() > BUCKETS:
            raise self.fault(
                offsets[buckets.argmax()], f"the histogram has more than {BUCKETS} buckets"
            )

        head = column < _PAIR_NUMBERS
        numbers = np.zeros((_PAIR_NUMBERS, len(line_starts)), np.int64)
        numbers[column[head], line[head]] = values[head]
        highest = numbers[:2].max(axis=0)
        self._check_rank(int(highest.max()), offsets[highest.argmax()])
        self._pairs.append(
            PairLines(
                text[line_starts].astype(np.int8),
                numbers[0].astype(np.int32),
                numbers[1].astype(np.int32),
                numbers[2],
                numbers[3],
                buckets.astype(np.int8),
                offsets,
                np.array(run_blocks, np.int32)[run],
            )
        )
        bucket = (column[~head] - _PAIR_NUMBERS).astype(np.int8)
        self._buckets.append(Buckets(line[~head] + self._rows, bucket, values[~head]))
        self._rows += len(line_starts)


def read_text(path: Path) -> bytes:
    """The file, with every line ended by a newline."""
    text = path.read_bytes()
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return text if text.endswith(b"\n") else text + b"\n"


def _numbers(text: NDArray[np.uint8]) -> tuple[Ints, Ints, Ints]:
    """Where the numbers start, which of them are not a lone 0, and their values (-1 if too big)."""
    digits = text - np.uint8(ord("0"))
    is_digit = digits < 10
    starts = np.flatnonzero(is_digit[1:] > is_digit[:-1]) + 1
    filled = np.flatnonzero(((digits[:-1] > 0) | is_digit[1:]).take(starts))
    at = starts.take(filled)
    values = digits.take(at).astype(np.uint64)
    longer, so_far = np.arange(len(at)), values
    for length in range(1, _MAX_DIGITS + 1):
        at += 1
        digit = digits.take(at)
        more = np.flatnonzero(digit < 10)
        if not len(more):
            break
        longer, at = longer.take(more), at.take(more)
        so_far = so_far.take(more) * np.uint64(10) + digit.take(more)
        values[longer] = so_far if length < _MAX_DIGITS else MAX_COUNT + 1
    return starts, filled, values.astype(np.int64)
