"""The last calls of unfinished ranks, in words, as a table and as JSON."""

import numpy as np

from peerscope.model.arrays import Ints, Mask, compact, run_starts
from peerscope.model.progress import ANY_SOURCE, ANY_TAG, Call, CallFlag
from peerscope.model.unfinished import NO_PEER, NO_TAG, Unfinished
from peerscope.render.blocks import Cell, Number, RowsOnDemand, Table, known
from peerscope.wording import duration_range, rank_list

_KINDS = {"send": CallFlag.SENDS, "receive": CallFlag.RECEIVES, "collective": CallFlag.COLLECTIVE}
_KIND_NAMES = (*_KINDS, "other")


def call_json(call: Call) -> dict[str, object]:
    return known(
        routine=call.routine,
        peer="any" if call.peer == ANY_SOURCE else call.peer,
        tag="any" if call.tag == ANY_TAG else call.tag,
        communicator=call.communicator,
        inside=call.inside,
        seconds=call.seconds,
        pending=list(map(_request_json, call.pending)) or None,
        pending_count=call.pending_count or None,
    )


def _request_json(request: Call) -> dict[str, object]:
    kind = next((name for name, flag in _KINDS.items() if flag in request.flags), "other")
    shown = call_json(request)
    return {
        "kind": kind,
        **{key: shown[key] for key in ("peer", "tag", "communicator") if key in shown},
    }


def call_table(unfinished: Unfinished, text_rows: int, of_ranks: Mask | None = None) -> Table:
    """A row for ranks that do the same, with one peer or, if more do, at one distance."""
    calls, ends = unfinished.calls, unfinished.ends
    ends = ends if of_ranks is None else ends.take(of_ranks[calls.rank[ends.call]])
    kind = np.select(
        [ends.has(one) for one in _KINDS.values()],
        list(np.arange(len(_KINDS), dtype=np.int8)),
        len(_KINDS),
    )
    kind[(calls.listed == 0)[ends.call]] = -1
    inside, rank, peer = calls.has(CallFlag.INSIDE), calls.rank[ends.call], ends.peer
    names = ends.communicator.clip(0)  # the first is empty
    alike = _numbered((2 * calls.routine + inside)[ends.call], kind, ends.tag, names)
    is_distance = (peer >= 0) & (_company(alike, peer - rank) > _company(alike, peer))
    row_of_end = _numbered(alike, is_distance, np.where(is_distance, peer - rank, peer))
    order = np.argsort(row_of_end, kind="stable").astype(np.int32)
    edges = np.append(run_starts(row_of_end[order]), len(order))
    ranks = np.bincount(row_of_end[order[run_starts(row_of_end[order], rank[order])]])
    # The few who differ from the rest are usually the cause.
    shown = np.lexsort((order[edges[:-1]], ranks))

    def cells(at: int) -> list[Cell]:
        members = order[edges[shown[at]] : edges[shown[at] + 1]]
        end, seconds = members[0], calls.seconds[ends.call[members]]
        call = ends.call[end]
        state = f"{'in' if inside[call] else 'after'} {unfinished.routines[calls.routine[call]]}"
        other = {NO_PEER: "", ANY_SOURCE: "any"}.get(peer[end], str(peer[end]))
        return [
            rank_list(np.unique(rank[members])).partition(" ")[2],
            state if kind[end] < 0 else f"{state}, {_KIND_NAMES[kind[end]]}",
            f"rank{peer[end] - rank[end]:+}" if is_distance[end] and len(members) > 1 else other,
            {NO_TAG: "", ANY_TAG: "any"}.get(ends.tag[end], str(ends.tag[end])),
            unfinished.names[names[end]],
            Number(duration_range(seconds.min(), seconds.max())),
        ]

    columns = ["ranks", "last call", "peer", "tag", "communicator", "since it began"]
    return Table(columns, RowsOnDemand(len(shown), cells), text_rows)


def _company(*keys: Ints) -> Ints:
    """For each row of these columns, how many are equal to it."""
    numbers = _numbered(*keys)
    return np.bincount(numbers).astype(np.int32).take(numbers)


def _numbered(*keys: Ints | Mask) -> Ints:
    """A number for each distinct row of these columns, from 0 up."""
    numbers = np.zeros(len(keys[0]), np.int32)
    for key in (one.astype(np.int64) for one in keys if len(one) and one.min() != one.max()):
        key -= key.min()
        numbers = compact(key + numbers.astype(np.int64) * (key.max() + 1))[1].astype(np.int32)
    return numbers
