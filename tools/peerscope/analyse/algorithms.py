"""The algorithms of the collectives in brief, and how they differ between runs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from peerscope.model.algorithms import Served
from peerscope.wording import size


def in_ranges(served: Iterable[Served]) -> list[Served]:
    """Joins the sizes that one algorithm serves in a row. The most time comes first."""
    found: list[Served] = []
    for one in served:
        last = found[-1] if found else None
        if last is None or (last.routine, last.server) != (one.routine, one.server):
            found.append(one)
            continue
        found[-1] = replace(
            one,
            min_bytes=min(last.min_bytes, one.min_bytes),
            calls=last.calls + one.calls,
            seconds=last.seconds + one.seconds,
            messages=None if one.messages is None else (last.messages or 0) + one.messages,
            bytes=None if one.bytes is None else (last.bytes or 0) + one.bytes,
        )
    return sorted(found, key=lambda one: (-one.seconds, -(one.bytes or 0), -one.calls))


def sizes_of(one: Served) -> str:
    if one.max_bytes is None:
        return "any size"
    if one.min_bytes == one.max_bytes:
        return size(one.min_bytes)
    return f"{size(one.min_bytes)} to {size(one.max_bytes)}"


def chief(served: Iterable[Served], routine: str) -> Served | None:
    """What served most of a routine's bytes, or else of its calls."""
    own = in_ranges(one for one in served if one.routine == routine)
    return max(own, key=lambda one: (one.bytes or 0, one.calls)) if own else None


def changes(before: Sequence[Served], after: Sequence[Served]) -> Iterator[tuple[Served, str]]:
    """Among the sizes that both runs have: each range of `before`, and what serves it now."""

    def by_size(served: Sequence[Served]) -> dict[tuple[str, int | None], Served]:
        return {(o.routine, o.max_bytes): o for o in sorted(served, key=lambda one: one.calls)}

    old, new = by_size(before), by_size(after)
    changed: dict[str, list[Served]] = {}
    for one in before:
        now = new.get(key := (one.routine, one.max_bytes))
        if now and old[key] is one and now.server != one.server:
            changed.setdefault(now.server, []).append(one)
    return ((one, server) for server, rows in changed.items() for one in in_ranges(rows))
