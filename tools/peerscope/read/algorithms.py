"""The algorithms of the collectives, summed over the ranks."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from peerscope.model import Amount, Record
from peerscope.model.algorithms import Algorithms, Served
from peerscope.model.arrays import distinct, float_sums, rows_of, sum_by
from peerscope.read.rows import Rows
from peerscope.snapshots import Snapshot

_ANY_SIZE = 63

# By routine and bucket, then by component and algorithm: calls, nanoseconds, messages and bytes.
_Sums = dict[tuple[str, int], dict[tuple[str, str], list[float]]]


def read_algorithms(totals: Sequence[Snapshot], record: Record, is_whole: bool) -> Algorithms:
    """Unless the job `is_whole`, a rank's counters were not all read at one moment."""
    if not (having := [one for one in totals if one.has("algorithms")]):
        return Algorithms()
    hazards = {hazard for one in having for hazard in one.facts.get("hazard", ())}
    return Algorithms(
        list(_served(_sums(having), record, len(totals), is_whole)),
        not any(one.fact("fallbacks") for one in having),
        "operation" in hazards,
        "elements" in hazards,
    )


def _sums(snapshots: Sequence[Snapshot]) -> _Sums:
    rows, index = Rows(snapshots, "algorithms"), dict[str, int]()
    calls, time, messages, size, bucket = rows.ints("calls", "time", "messages", "bytes", "bucket")
    named = [rows.names(column, index) for column in ("routine", "component", "algorithm")]
    keys, row = distinct(*named, bucket.clip(0, _ANY_SIZE))
    counts = [sum_by(row, one.clip(0), len(keys)) for one in (calls, messages, size)]
    columns = rows_of(counts[0], float_sums(row, time.clip(0), len(keys)), *counts[1:])
    names, sums = (
        list(index),
        defaultdict[tuple[str, int], dict[tuple[str, str], list[float]]](dict),
    )
    for (routine, component, algorithm, place), figures in zip(keys, columns, strict=True):
        sums[names[routine], place][names[component], names[algorithm]] = list(figures)
    # A call has the row of the last one until its own algorithm shows, and may send meanwhile.
    for alike in sums.values():
        busiest = max(alike.values())
        for key in [key for key, one in alike.items() if not one[0] and one is not busiest]:
            busiest[:] = [a + b for a, b in zip(busiest, alike.pop(key), strict=True)]
    return dict(sorted(sums.items()))


def _served(sums: _Sums, record: Record, ranks: int, is_whole: bool) -> Iterator[Served]:
    caused: defaultdict[str, Amount] = defaultdict(Amount)
    for entry in record.ledger:
        if entry.kind == "internal":
            caused[entry.cause] += entry.amount
    seen, rows = Counter[str](), Counter[str]()
    for (routine, _), alike in sums.items():
        seen[routine] += sum(int(one[2]) for one in alike.values())
        rows[routine] += len(alike)
    for (routine, bucket), alike in sums.items():
        # A nonblocking collective goes on sending after its call.
        is_told = seen[routine] == caused[routine].messages or not (is_whole or "_I" in routine)
        for (component, algorithm), (calls, time, messages, size) in sorted(alike.items()):
            sent = Amount(int(size), int(messages)) if is_told else None
            sent = caused[routine] if rows[routine] == 1 else sent
            if calls:
                yield Served(
                    routine,
                    component,
                    algorithm or None,
                    0 if bucket == _ANY_SIZE else 2**bucket // 2,
                    None if bucket == _ANY_SIZE else 2**bucket - 1,
                    int(calls),
                    time / 1e9 / ranks,
                    None if sent is None else sent.messages,
                    None if sent is None else sent.bytes,
                )
