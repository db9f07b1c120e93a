"""Make a job of .prof files. docs/prof-files.md gives the rules."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from peerscope.compat.prof_format import ESCAPES, FLOW_OF_LETTER, PATTERNS
from peerscope.compat.prof_lines import Description, ProfText, read_text
from peerscope.errors import PeerscopeError
from peerscope.model import KINDS, MAX_RANKS, Job, Kind, Launch, Record
from peerscope.model.arrays import Ints, Mask, run_starts, sum_by
from peerscope.model.job import NOT_TURNED
from peerscope.model.tables import (
    BUCKETS,
    COLLECTIVE_FLOWS,
    NOBODY,
    UNKNOWN,
    USER_AND_INTERNAL,
    Counters,
    Counts,
    Flow,
    Groups,
    Memberships,
    Sizes,
)
from peerscope.wording import choices, rank_list

RANK_FILE = re.compile(r"(?P<prefix>.*)\.(?P<rank>[0-9]+)\.prof", re.DOTALL)
# As the first versions of the built-in monitoring named them.
_OLD_RANK_FILE = re.compile(r"(?P<prefix>.*)_(?P<rank>[0-9]+)\.prof", re.DOTALL)
_SOURCE = re.compile(rb"^[EISRC][\t ]+([0-9]{1,9})[\t ]", re.MULTILINE)

_PREDEFINED = (b"MPI_COMM_WORLD", b"MPI_COMM_SELF")


def rank_of(file: Path) -> int | None:
    """Of a file PREFIX.RANK.prof or PREFIX_RANK.prof."""
    if named := RANK_FILE.fullmatch(file.name):
        return int(named["rank"])
    if not (named := _OLD_RANK_FILE.fullmatch(file.name)):
        return None
    # All the ranks of phase 2 make phase_2.prof, so only the lines tell the two apart.
    rank = int(named["rank"])
    return rank if all(int(line[1]) == rank for line in _SOURCE.finditer(read_text(file))) else None


def find_prof_files(path: Path) -> list[Path]:
    """The files that a file name, a folder or a prefix stands for."""
    if path.is_dir() and (files := sorted(path.glob("*.prof"))):
        prefixes = {named["prefix"] for file in files if (named := RANK_FILE.fullmatch(file.name))}
        if len(prefixes) > 1:
            raise PeerscopeError(
                f"{path} holds the .prof files of several runs or phases. Give one prefix: "
                f"{choices(str(path / prefix) for prefix in sorted(prefixes))}."
            )
        return files
    if path.exists() and not path.is_dir() and not _has_rank_files(path):
        return [path]
    if files := rank_files(path):
        return files
    if path.is_dir():
        raise PeerscopeError(f"{path} is not a run folder, and holds no .prof files")
    raise PeerscopeError(f"{path}: no such run folder, file, or prefix of .prof files")


def _has_rank_files(path: Path) -> bool:
    """An application and its prefix often share a name: `./melt` and `melt.0.prof`."""
    return path.suffix != ".prof" and bool(rank_files(path))


def rank_files(prefix: Path) -> list[Path]:
    """The files PREFIX.RANK.prof, or else PREFIX_RANK.prof."""
    files = sorted(prefix.parent.glob("*.prof"))

    def named_by(pattern: re.Pattern[str]) -> list[Path]:
        names = ((pattern.fullmatch(file.name), file) for file in files)
        return [file for named, file in names if named and named["prefix"] == prefix.name]

    if usual := named_by(RANK_FILE):
        return usual
    old = named_by(_OLD_RANK_FILE)
    return [] if None in map(rank_of, old) else old


def read_prof_files(paths: list[Path]) -> Job:
    text = ProfText(paths)
    pairs = text.pairs
    if not len(pairs) and not text.descriptions and not any(text.headings):
        raise PeerscopeError(
            f"{paths[0]} holds no line of a .prof file. It must be plain text, in ASCII or UTF-8."
        )
    named = _ranks_in_names(text)
    groups = list(dict.fromkeys(_distinct_members(text.descriptions)))
    writers, blocks, offsets = _writers(text)
    ranks = 1 + max(
        int(writers.max(initial=0)),
        int(pairs.destination.max(initial=0)),
        *(max(members, default=0) for members in groups),
        *named.values(),
    )

    recorded = np.zeros(ranks, np.bool_)
    recorded[writers] = True
    recorded[[rank for file, rank in named.items() if text.headings[file]]] = True
    cut = np.zeros(ranks, np.bool_)
    cut[list(_cut_ranks(text, named, writers, offsets, recorded))] = True
    copies = _copies(text, writers, blocks, ranks)
    keep = _first_copies(text, copies)
    record = _record(text, keep, _single_descriptions(text, copies), groups, ranks)

    kinds = _measured_kinds(text)
    launch = Launch(number=1, ranks=ranks, completed=bool((recorded & ~cut).all()))
    return Job(
        launch=launch,
        launches=[launch],
        kinds=kinds,
        totals=record,
        recorded=recorded,
        completed=recorded & ~cut,
        node_of_rank=np.full(ranks, UNKNOWN, np.int32),
        caveats=list(_caveats(text, record, kinds, recorded, cut, repeated=not keep.all())),
        inputs=paths,
    )


def _distinct_members(descriptions: list[Description]) -> list[tuple[int, ...]]:
    # Equal lists share one tuple, and hashing each again would cost ranks squared.
    return list({id(one.members): one.members for one in descriptions}.values())


def _ranks_in_names(text: ProfText) -> dict[int, int]:
    """For files named PREFIX.RANK.prof that are too short to tell their rank otherwise."""
    offsets = np.append(text.pairs.offset, [one.offset for one in text.descriptions])
    told = set((np.unique(np.searchsorted(text.file_starts, offsets, "right")) - 1).tolist())
    ranks = {}
    for file, path in enumerate(text.paths):
        if file not in told and (named := RANK_FILE.fullmatch(path.name)):
            ranks[file] = int(named["rank"])
            if ranks[file] >= MAX_RANKS:
                raise PeerscopeError(f"{path}: the rank is past the limit of {MAX_RANKS:,} ranks")
    return ranks


def _writers(text: ProfText) -> tuple[Ints, Ints, Ints]:
    """Rank, block and offset of each stretch of lines that one rank wrote, in the files' order."""
    pairs = text.pairs.take(run_starts(text.pairs.source, text.pairs.block))
    described = np.array([(d.rank, d.block, d.offset) for d in text.descriptions], np.int64)
    rows = np.hstack([[pairs.source, pairs.block, pairs.offset], described.reshape(-1, 3).T])
    rows = rows[:, np.argsort(rows[2])]
    return rows[0], rows[1], rows[2]


def _cut_ranks(
    text: ProfText, named: dict[int, int], ranks: Ints, offsets: Ints, recorded: Mask
) -> Iterator[int]:
    """The ranks whose lines end early, or that lack what most other ranks have."""
    buckets = text.pairs.buckets
    yield from text.pairs.source[(buckets > 0) & (buckets < BUCKETS)]
    usual = max((len(one.totals) for one in text.descriptions), default=0)
    yield from (one.rank or 0 for one in text.descriptions if len(one.totals) < usual)

    for name in _PREDEFINED:
        having = {one.rank for one in text.descriptions if one.name.strip() == name}
        if 2 * len(having) >= recorded.sum():
            yield from (rank for rank in np.flatnonzero(recorded) if rank not in having)

    most = max(map(len, text.headings))
    short = [text.file_starts[f + 1] - 1 for f, h in enumerate(text.headings) if 0 < len(h) < most]
    starts = text.block_starts
    for offset in text.cuts + short:
        file, before = text.file_of(offset), int(np.searchsorted(offsets, offset)) - 1
        if file in named:
            yield named[file]
        elif before >= 0 and offsets[before] >= starts[bisect_right(starts, offset) - 1]:
            yield ranks[before]


def _copies(text: ProfText, writers: Ints, blocks: Ints, ranks: int) -> Ints:
    """How many times each rank's output occurs."""
    counts = [
        np.bincount([d.rank or 0 for d in text.descriptions if d.name == name], minlength=ranks)
        for name in _PREDEFINED
    ]
    copies: Ints = np.maximum(np.minimum(*counts), 1)
    stretches = run_starts(writers, blocks)
    if len(stretches) == len(run_starts(blocks)):
        copies = np.maximum(copies, np.bincount(writers[stretches], minlength=ranks))
    return copies


def _twice(text: ProfText, rank: int | None, offset: int, detail: str) -> PeerscopeError:
    return text.fault(
        offset,
        f"rank {rank} occurs twice with different numbers: {detail}. "
        "Give the files of one run or phase only.",
    )


def _first_copies(text: ProfText, copies: Ints) -> Mask:
    """Which pair lines to count: exact repeats are dropped, and anything else is refused."""
    pairs, buckets = text.pairs, text.buckets
    key = (pairs.source.astype(np.int64) << 40) | (pairs.letter.astype(np.int64) << 32)
    key |= pairs.destination
    order = np.argsort(key, kind="stable")
    starts = run_starts(key[order])
    repeats = np.diff(starts, append=len(key))
    if len(starts) < len(key):
        first = np.repeat(order[starts], repeats)
        # Equal histograms give equal sums of buckets weighted by large odd numbers.
        weights = np.random.default_rng(0).integers(2**62, size=BUCKETS) | 1
        shape = sum_by(buckets.row, buckets.messages * weights[buckets.bucket], len(key))
        for column in (pairs.bytes, pairs.messages, shape):
            if len(differing := np.flatnonzero(column[order] != column[first])):
                row, other = order[differing[0]], first[differing[0]]
                detail = f"compare {text.where(pairs.offset[other])}"
                raise _twice(text, pairs.source[row], pairs.offset[row], detail)
    if len(lone := order[starts][repeats < copies[pairs.source[order[starts]]]]):
        detail = "the other copy lacks this line"
        raise _twice(text, pairs.source[lone.min()], pairs.offset[lone.min()], detail)
    keep = np.zeros(len(key), np.bool_)
    keep[order[starts]] = True
    return keep


def _single_descriptions(text: ProfText, copies: Ints) -> list[Description]:
    """One copy of each rank's communicators. Within a copy, two may be alike."""

    def key(one: Description) -> object:
        return one.rank, one.name, id(one.members), tuple(one.totals.items())

    counts = Counter(map(key, text.descriptions))
    kept = []
    for one in reversed(text.descriptions):
        wanted = int(copies[one.rank])
        if counts[key(one)] % wanted:
            raise _twice(text, one.rank, one.offset, "the other copy differs in this communicator")
        if counts[key(one)]:
            counts[key(one)] -= wanted
            kept.append(one)
    return kept[::-1]


def _name(written: bytes) -> str:
    plain = {escaped: character for character, escaped in ESCAPES.items()}
    name = written.decode(errors="backslashreplace").strip(" \t")
    return re.sub(r"\\[\\tnr]", lambda escape: plain[escape[0]], name)


def _record(
    text: ProfText,
    keep: Mask,
    descriptions: list[Description],
    groups: list[tuple[int, ...]],
    ranks: int,
) -> Record:
    names = {"": 0}
    index = {members: group for group, members in enumerate(groups)}
    group_of = {id(members): index[members] for members in _distinct_members(descriptions)}
    memberships, totals = [], []
    for membership, one in enumerate(descriptions):
        group = group_of[id(one.members)]
        name = names.setdefault(_name(one.name), len(names))
        memberships.append((one.rank, name, group, group, -1, 0))
        for pattern, (size, calls) in one.totals.items():
            flow = COLLECTIVE_FLOWS[PATTERNS.index(pattern)]
            totals.append((one.rank, NOBODY, flow, membership, 0, size, calls))

    pairs, buckets = text.pairs, text.buckets
    buckets = buckets.take((keep & (pairs.buckets == BUCKETS))[buckets.row])
    sizes = Sizes(
        pairs.source[buckets.row],
        pairs.destination[buckets.row],
        np.full(len(buckets), USER_AND_INTERNAL, np.int8),
        buckets.bucket,
        buckets.messages,
    )
    flows = np.zeros(128, np.int8)
    flows[list(map(ord, FLOW_OF_LETTER))] = list(FLOW_OF_LETTER.values())
    pairs = pairs if keep.all() else pairs.take(keep)
    zeros = np.zeros(len(pairs), np.int32)
    ends = (pairs.source, pairs.destination)
    lines = Counters(
        *ends, flows[pairs.letter], zeros + UNKNOWN, zeros, pairs.bytes, pairs.messages
    )
    counters = Counters.join([lines, Counters(*np.array(totals, np.int64).reshape(-1, 7).T)])
    members = np.array([member for group in groups for member in group], np.int32)
    return Record(
        ranks,
        list(names),
        Groups(members, np.cumsum([0, *map(len, groups)])),
        Memberships(*np.array(memberships, np.int64).reshape(-1, 6).T),
        Counts.held(ranks, counters, sizes),
    )


def _measured_kinds(text: ProfText) -> list[Kind]:
    letters = set(map(chr, np.flatnonzero(np.bincount(text.pairs.letter))))
    headings = set().union(*text.headings)
    measured = {
        # Up to 3.0, Open MPI wrote no headings or histograms, and put all traffic on I lines.
        "user": letters != {"I"} or bool(headings or text.descriptions or len(text.buckets)),
        "internal": "I" in letters,
        "collective": "C" in letters or b"COLLECTIVES" in headings,
        "rma": bool(letters & {"S", "R"}) or b"OSC" in headings,
    }
    return [kind for kind in KINDS if measured[kind]]


def _caveats(
    text: ProfText, record: Record, kinds: list[Kind], recorded: Mask, cut: Mask, repeated: bool
) -> Iterator[str]:
    if len(missing := np.flatnonzero(~recorded)):
        yield f"No lines were found for {rank_list(missing)}: that traffic is missing."
    if len(short := np.flatnonzero(cut & recorded)):
        yield f"The output of {rank_list(short)} is cut off: some traffic may be missing."
    elif text.cuts:
        yield f"The line at {text.where(text.cuts[0])} is cut off, and is left out."
    if repeated:
        yield "Some lines occur more than once with the same numbers, and are counted once."
    if text.interleaved:
        yield "The ranks' lines are interleaved: a communicator may have another's totals."
    if "user" not in kinds:
        yield (
            "There are only I lines, on which Open MPI 3.0 and earlier also wrote user traffic: "
            "internal traffic includes it, and the two cannot be told apart."
        )
    if "internal" not in kinds:
        yield (
            "There are no I lines: unless pml_monitoring_enable was 2, "
            "user traffic includes internal traffic."
        )
    if record.counters.bytes[record.counters.flow == Flow.ALL_TO_ONE].any():
        yield NOT_TURNED
