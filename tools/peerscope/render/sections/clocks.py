"""How the ranks' clocks differ from rank 0's."""

import math
from collections.abc import Iterator

from peerscope.model import Job
from peerscope.model.clocks import Clock
from peerscope.render.blocks import Block, Cell, Note, Number, Section, Table
from peerscope.wording import counted, duration, rank_list


def _entry(rank: int, clock: Clock) -> dict[str, float]:
    entry: dict[str, float] = {"rank": rank, "offset_seconds": 0.0, "error_seconds": 0.0}
    if clock.measurements:
        first = clock.measurements[0]
        entry["offset_seconds"] = first.offset / 1e9
        entry["error_seconds"] = clock.error / 1e9 + math.ulp(first.offset / 1e9)
        entry["at_seconds"] = (first.time - first.offset) / 1e9
    if clock.drift is not None:
        entry["drift_ppm"] = 1e6 * clock.drift / (1 - clock.drift)
        entry["drift_error_ppm"] = 1e6 * clock.drift_error / (1 - clock.drift) ** 2
    return entry


def _json(job: Job) -> dict[str, object]:
    if (trace := job.trace) is None:
        return {}
    return {
        "clocks": [_entry(rank, clock) for rank, clock in trace.clocks.items()],
        "clock_rounds": [{"seconds": one.duration / 1e9} for one in trace.rounds if one.rank == 0],
    }


def _blocks(job: Job) -> Iterator[Block]:
    if (trace := job.trace) is None:
        return
    ranks_of: dict[Clock, list[int]] = {}
    for rank, clock in trace.clocks.items():
        ranks_of.setdefault(clock, []).append(rank)
    lengths = [one.duration for one in trace.rounds if one.rank == 0]
    rounds = counted(len(lengths), "round")
    cost = f"Comparing clocks took {duration(sum(lengths) / 1e9)} on rank 0, in {rounds}."
    if len(ranks_of) == 1:
        yield Note(f"The times of {rank_list(*ranks_of.values())} come from one clock. {cost}")
        return
    yield Note(f"The trace corrects {len(ranks_of) - 1:,} of {len(ranks_of):,} clocks. {cost}")
    rows: list[list[Cell]] = []
    for clock in sorted(ranks_of, key=lambda clock: -clock.error)[:-1]:
        entry = _entry(0, clock)
        drift = "{drift_ppm:+,.1f} ± {drift_error_ppm:,.1f} ppm"
        rows.append(
            [
                rank_list(ranks_of[clock]),
                Number(f"{entry['offset_seconds']:+,.6f} s"),
                Number(duration(entry["error_seconds"])),
                Number("-" if clock.drift is None else drift.format(**entry)),
            ]
        )
    yield Table(["clock of", "minus rank 0's", "error", "drift"], rows, 3)


SECTION = Section("Clocks", _blocks, _json)
