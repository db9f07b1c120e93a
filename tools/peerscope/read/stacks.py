"""Join the collectors' stacks into one tree. No file that they name is opened."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from peerscope.model.arrays import Ints, count_within, ramps, rows_of
from peerscope.model.stacks import Frame, LastStacks, Module, SampledRanks, Stacks, StackTimes
from peerscope.read.index import Snapshots
from peerscope.read.rows import Rows
from peerscope.snapshots import Snapshot

_DEEPEST = 1024
_SLICES = 32
_ALL = slice(None)
_LONGEST = 10 * 365 * 86400 * 10**9


def latest_of_each(snapshots: Snapshots) -> Snapshots:
    """A collector stores each part again and again, under the first rank that came to it."""
    in_order = snapshots.take(np.argsort(snapshots.header("taken"), kind="stable"))
    keys = rows_of(in_order.rank, in_order.fact("since")[1], in_order.fact("part")[1])
    return in_order.take(np.array(list({key: at for at, key in enumerate(keys)}.values()), int))


def read_stacks(stored: Snapshots, node_of_rank: Ints, stand_in: Ints | None) -> Stacks | None:
    """Of a large job, it reads the times of the stand-ins alone."""
    stored, ranks = stored.take(stored.has("stacks")), len(node_of_rank)
    is_wanted = np.ones(len(stored), np.bool_)
    if stand_in is not None:
        nodes = node_of_rank[stand_in == np.arange(ranks)]
        is_wanted = np.isin(node_of_rank[stored.rank.clip(0, ranks - 1)], nodes)
    wanted = stored.take(is_wanted | stored.has("last_stacks"))
    if not (snapshots := list(wanted)):
        return None
    frames, frame_of_row, frame_counts = _frames(snapshots)
    rows = Rows(snapshots, "stacks")
    starts = np.cumsum(rows.counts) - rows.counts
    position = count_within(rows.counts)
    rows.refuse((rows["callers"] >= position) & (position > 0), "has an impossible stack")
    rows.refuse((rows["frame"] >= rows.each(frame_counts)) & (position > 0), "lacks a frame")
    frame = np.append(frame_of_row, 0)[
        np.where(
            position > 0, rows["frame"] + rows.each(np.cumsum(frame_counts) - frame_counts), -1
        )
    ]
    joined, callers, frame, depths = _joined(
        rows, rows["callers"] + rows.each(starts), frame, position
    )

    def stacks_in(table: Rows, chosen: Ints | slice = _ALL) -> Ints:
        found: Ints = joined[table.resolve("stack", "stack", rows.counts, starts)[chosen]]
        return found

    last = Rows(snapshots, "last_stacks")
    last.refuse((last["rank"] < 0) | (last["rank"] >= ranks), "has an impossible rank")
    sampled, step, times = _times(snapshots, ranks, stacks_in, stand_in)
    if stand_in is not None:
        sampled, times = _weighted(sampled, times, stand_in)
    rank, *rest = last.ints("rank", "state", "threads", "age")
    return Stacks(
        frames,
        callers,
        frame,
        depths,
        sampled,
        step,
        times,
        LastStacks(rank, stacks_in(last), *rest),
        has_running_code=not stored.has_fact("running", "absent").any(),
        stand_in=stand_in,
    )


def _weighted(
    ranks: SampledRanks, times: StackTimes, stand_in: Ints
) -> tuple[SampledRanks, StackTimes]:
    count = np.bincount(stand_in, minlength=len(stand_in))
    ranks = replace(ranks, stands_for=count[ranks.rank]).take(count[ranks.rank] > 0)
    weight = count[times.rank] * len(ranks) / max(int(ranks.stands_for.sum()), 1)
    return ranks, replace(times, time=np.rint(times.time * weight).astype(np.int64))


def _frames(snapshots: Sequence[Snapshot]) -> tuple[list[Frame], Ints, Ints]:
    """The distinct frames, which of them each row is, and each snapshot's number of rows."""
    index = {"": 0}
    modules, rows = Rows(snapshots, "modules"), Rows(snapshots, "frames")
    of_module = np.array(
        [modules.names("path", index), modules.names("build_id", index), modules["is_public"] != 0]
    )
    starts = np.cumsum(modules.counts) - modules.counts
    columns = (
        *of_module[:, rows.resolve("module", "module", modules.counts, starts)],
        rows.names("function", index),
        rows.names("file", index),
        *rows.ints("line", "flags"),
    )
    which = np.zeros(len(columns[0]), np.int64)
    first = which[:0]
    for column in columns:
        _, first, which = np.unique(which << 32 | column, return_index=True, return_inverse=True)
    names = list(index)
    known: dict[tuple[int, int, int], Module] = {}
    frames = [
        Frame(
            names[function],
            known.setdefault(
                (path, build, public), Module(names[path], names[build], bool(public))
            ),
            names[file],
            line,
            flags,
        )
        for path, build, public, function, file, line, flags in np.array(columns).T[first].tolist()
    ]
    return frames or [Frame("", Module(""))], which, rows.counts


def _joined(
    rows: Rows, callers: Ints, frame: Ints, position: Ints
) -> tuple[Ints, Ints, Ints, list[int]]:
    """Each row's stack; each stack's callers and frame; and the first stack of each depth."""
    depth = np.minimum(position, 1)
    above = np.where(position > 0, callers, np.arange(len(callers)))
    # Each round doubles the reach.
    for _ in range(_DEEPEST.bit_length()):
        depth, above = depth + depth[above], above[above]
    rows.refuse(depth > _DEEPEST, "has an impossible stack")
    order = np.argsort(depth.astype(np.int16), kind="stable")
    joined = np.zeros(len(callers), np.int64)
    keys, depths = [np.zeros(1, np.int64)], [0, 1]
    for level in np.split(order, np.cumsum(np.bincount(depth))[:-1])[1:]:
        distinct, which = np.unique(
            joined[callers[level]] << 32 | frame[level], return_inverse=True
        )
        joined[level] = depths[-1] + which
        keys.append(distinct)
        depths.append(depths[-1] + len(distinct))
    every = np.concatenate(keys)
    return joined, every >> 32, every & 0xFFFFFFFF, depths


def _times(
    snapshots: Sequence[Snapshot],
    ranks: int,
    stacks_in: Callable[[Rows, Ints], Ints],
    stand_in: Ints | None,
) -> tuple[SampledRanks, int, StackTimes]:
    of_rank, rows = Rows(snapshots, "sampled_ranks"), Rows(snapshots, "stack_times")
    rank, counts, unit, length, *figures = of_rank.ints(
        "rank", "rows", "unit", "slice", "covered", "error", "own"
    )
    snapshot = of_rank.each(range(len(snapshots)))
    impossible = (rank < 0) | (rank >= ranks) | (unit < 1) | (unit > _LONGEST >> 31) | (length < 1)
    impossible |= np.any([one.clip(0, _LONGEST) != one for one in (length, *figures)], axis=0)
    impossible |= (np.bincount(snapshot, counts, len(snapshots)) != rows.counts)[snapshot]
    impossible |= figures[0] // _SLICES > length
    of_rank.refuse(impossible, "has an impossible rank")
    if len(rank) == 0:
        rows.refuse(np.ones(rows.counts.sum(), np.bool_), "has an impossible rank")
    step = int(length.max(initial=1))
    firsts = np.cumsum(counts) - counts
    counts = counts if stand_in is None else counts * (stand_in[rank] == rank)
    chosen = ramps(firsts, counts, 1)
    times = StackTimes(
        ramps(rank.astype(np.int32), counts),
        stacks_in(rows, chosen),
        rows["state"][chosen].astype(np.int8),
        (rows["slice"][chosen] // ramps(step // length, counts)).astype(np.int16),
        rows["time"][chosen] * ramps(unit, counts),
    )
    # With MPI sessions, a rank may have had several collectors.
    distinct, which = np.unique(rank, return_inverse=True)
    covered = np.zeros(len(distinct), np.int64)
    np.maximum.at(covered, which, figures[0])
    error, own = (np.bincount(which, one, len(distinct)).astype(np.int64) for one in figures[1:])
    return (
        SampledRanks(distinct, covered, error, own, np.ones(len(distinct), np.int64)),
        step,
        times,
    )
