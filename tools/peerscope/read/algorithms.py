"""The algorithms of the collectives, summed over the ranks."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from peerscope.model import Amount, Record
from peerscope.model.algorithms import Algorithms, Served
from peerscope.model.arrays import distinct, float_sums, rows_of, sum_by
from peerscope.read.index import Snapshots
from peerscope.read.rows import Rows
from peerscope.snapshots import State

_ANY_SIZE = 63

# By routine, bucket, component and algorithm: calls, nanoseconds, messages and bytes.
Sums = Mapping[tuple[str, int, str, str], Sequence[float]]
# The same by the first two, and then by the others.
_Sums = dict[tuple[str, int], dict[tuple[str, str], list[float]]]


def read_algorithms(
    totals: Snapshots, of_every: Sequence[Sums], record: Record, is_whole: bool
) -> Algorithms:
    """`of_every` has the sums of all snapshots, from which those that do not count are taken.

    Unless the job `is_whole`, a rank's counters were not all read at one moment.
    """
    if not len(having := totals.take(totals.has("algorithms"))):
        return Algorithms()
    is_left_out = totals.index.all.has("algorithms")
    is_left_out[totals.rows] = False
    sums = _by_size(of_every, sums_of(totals.index.all.take(is_left_out)))
    hazards = having.said("hazard")
    return Algorithms(
        list(_served(sums, record, len(totals), is_whole)),
        not having.has_fact("fallbacks").any(),
        "operation" in hazards,
        "elements" in hazards,
    )


def sums_of(snapshots: Snapshots) -> Sums:
    is_own = snapshots.header("state") <= State.PHASE.value
    if not len(snapshots := snapshots.take(snapshots.has("algorithms") & is_own)):
        return {}
    rows, index = Rows(snapshots, "algorithms"), dict[str, int]()
    calls, time, messages, size, bucket = rows.ints("calls", "time", "messages", "bytes", "bucket")
    named = [rows.names(column, index) for column in ("routine", "component", "algorithm")]
    keys, row = distinct(*named, bucket.clip(0, _ANY_SIZE))
    counts = [sum_by(row, one.clip(0), len(keys)) for one in (calls, messages, size)]
    columns = rows_of(counts[0], float_sums(row, time.clip(0), len(keys)), *counts[1:])
    names = list(index)
    return {
        (names[routine], place, names[component], names[algorithm]): figures
        for (routine, component, algorithm, place), figures in zip(keys, columns, strict=True)
    }


def _by_size(added: Sequence[Sums], taken: Sums) -> _Sums:
    sums: _Sums = defaultdict(dict)
    for sign, some in (*((1, one) for one in added), (-1, taken)):
        for key, figures in some.items():
            so_far = sums[key[:2]].setdefault(key[2:], [0] * len(figures))
            so_far[:] = [a + sign * b for a, b in zip(so_far, figures, strict=True)]
    # A call has the row of the last one until its own algorithm shows, and may send meanwhile.
    for alike in sums.values():
        busiest = max(alike.values())
        for server in [key for key, one in alike.items() if not one[0] and one is not busiest]:
            busiest[:] = [a + b for a, b in zip(busiest, alike.pop(server), strict=True)]
    is_left = {key: any(one[0] or one[2] for one in alike.values()) for key, alike in sums.items()}
    return {key: alike for key, alike in sorted(sums.items()) if is_left[key]}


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
