"""The last calls of unfinished ranks, in words, as a table and as JSON."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from peerscope.model.progress import ANY_SOURCE, ANY_TAG, Call, CallFlag, LastSeen
from peerscope.render.blocks import Cell, Number, Table, known
from peerscope.wording import duration, rank_list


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
    kinds = {
        "send": CallFlag.SENDS,
        "receive": CallFlag.RECEIVES,
        "collective": CallFlag.COLLECTIVE,
    }
    kind = next((name for name, flag in kinds.items() if flag in request.flags), "other")
    shown = call_json(request)
    return {
        "kind": kind,
        **{key: shown[key] for key in ("peer", "tag", "communicator") if key in shown},
    }


def span(seconds: Iterable[float]) -> str:
    """2.10 s, or 2.10 s to 3.00 s."""
    values = sorted(seconds)
    low, high = duration(values[0]), duration(values[-1])
    return high if low == high else f"{low} to {high}"


def call_table(unfinished: Mapping[int, LastSeen], text_rows: int) -> Table:
    """A row for ranks that do the same, with one peer or with peers at one distance."""
    alike: dict[tuple[str, ...], dict[int | None, list[tuple[int, Call]]]] = {}
    for rank, seen in unfinished.items():
        for call in seen.calls:
            state = ("in " if call.inside else "after ") + call.routine
            for end in call.pending or [call]:
                tag = "" if end.tag is None else "any" if end.tag == ANY_TAG else str(end.tag)
                way = f", {_request_json(end)['kind']}" if call.pending else ""
                key = state + way, tag, end.communicator or ""
                shown = replace(end, seconds=call.seconds)
                alike.setdefault(key, {}).setdefault(end.peer, []).append((rank, shown))

    rows: list[tuple[list[int], list[Cell]]] = []
    for (state, tag, communicator), by_peer in alike.items():
        for peer, members in _by_peer_or_distance(by_peer):
            ranks = sorted({rank for rank, _ in members})
            since = Number(span(call.seconds for _, call in members))
            who = rank_list(ranks).partition(" ")[2]
            rows.append((ranks, [who, state, peer, tag, communicator, since]))
    # The few who differ from the rest are usually the cause.
    rows.sort(key=lambda row: (len(row[0]), row[0][0]))
    columns = ["ranks", "last call", "peer", "tag", "communicator", "since it began"]
    return Table(columns, [cells for _, cells in rows], text_rows)


def _by_peer_or_distance(
    by_peer: Mapping[int | None, list[tuple[int, Call]]],
) -> Iterable[tuple[str, list[tuple[int, Call]]]]:
    by_distance: dict[int, list[tuple[int, Call]]] = {}
    for peer, members in by_peer.items():
        if peer is None or peer == ANY_SOURCE:
            yield "" if peer is None else "any", members
        elif len(members) > 1:
            yield str(peer), members
        else:
            by_distance.setdefault(peer - members[0][0], []).extend(members)
    for distance, members in by_distance.items():
        yield f"rank{distance:+}" if len(members) > 1 else str(members[0][1].peer), members
