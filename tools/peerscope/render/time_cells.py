"""Times in the tables and the JSON of a report."""

from peerscope.analyse.times import CallSum, OverRanks
from peerscope.model.profile import Profile
from peerscope.model.rank_times import RankTimes
from peerscope.render.blocks import Cell, Number, OnTimeline, count_cell, size_cell
from peerscope.wording import duration

# The report on one rank is asked for to see it all.
_ROWS_OF_ONE_RANK = 100


def text_rows(profile: Profile, usual: int) -> int:
    return usual if profile.only_rank is None else _ROWS_OF_ONE_RANK


def time_cell(seconds: float, call: OnTimeline | None = None) -> Number:
    return Number(duration(seconds), f"{seconds:,.9f} s", call=call)


def longest_cell(total: CallSum) -> Number:
    call = OnTimeline(total.longest_rank, total.routine, None, round(total.longest * 1e9))
    return time_cell(total.longest, call)


def share_cell(part: float, whole: float, bar: bool = True) -> Number:
    share = part / whole if whole else 0.0
    return Number(f"{100 * share:.1f}%", share=min(share, 1.0) if bar else None)


def volume_cells(total: CallSum) -> list[Cell]:
    """Calls and bytes."""
    return [count_cell(total.calls), size_cell(total.bytes) if total.bytes else Number("-")]


OVER_RANKS_COLUMNS = ["least", "on rank", "mean", "most", "on rank"]


def over_ranks_cells(over_ranks: OverRanks) -> list[Cell]:
    return [
        time_cell(over_ranks.min_seconds),
        Number(str(over_ranks.min_rank)),
        time_cell(over_ranks.mean_seconds),
        time_cell(over_ranks.max_seconds),
        Number(str(over_ranks.max_rank)),
    ]


def calls_json(total: CallSum) -> dict[str, object]:
    return {
        "calls": total.calls,
        "seconds": total.seconds,
        "min_seconds": total.shortest,
        "max_seconds": total.longest,
        "bytes": total.bytes,
        "over_ranks": vars(total.over_ranks),
    }


def times_json(times: RankTimes) -> dict[str, object]:
    """The means over ranks."""
    return {
        "elapsed_seconds": float(times.elapsed.mean()),
        "mpi_seconds": float(times.mpi.mean()),
        "compute_seconds": float(times.compute.mean()),
        "mpi_percent": 100 * times.mpi_share,
        "compute_percent": 100 * (1 - times.mpi_share),
    }
