"""Times in the tables and the JSON of a report."""

from peerscope.analyse.times import CallSum, RankTimes, Spread
from peerscope.model.profile import Profile
from peerscope.render.blocks import Cell, Number, count_cell, size_cell
from peerscope.wording import duration

# The report on one rank is asked for to see it all.
_ROWS_OF_ONE_RANK = 100


def text_rows(profile: Profile, usual: int) -> int:
    return usual if profile.only_rank is None else _ROWS_OF_ONE_RANK


def time_cell(seconds: float) -> Number:
    return Number(duration(seconds), f"{seconds:,.9f} s")


def share_cell(part: float, whole: float, bar: bool = True) -> Number:
    share = part / whole if whole else 0.0
    return Number(f"{100 * share:.1f}%", share=min(share, 1.0) if bar else None)


def volume_cells(total: CallSum) -> list[Cell]:
    """Calls and bytes."""
    return [count_cell(total.calls), size_cell(total.bytes) if total.bytes else Number("-")]


SPREAD_COLUMNS = ["least", "on rank", "mean", "most", "on rank"]


def spread_cells(spread: Spread) -> list[Cell]:
    return [
        time_cell(spread.least),
        Number(str(spread.least_rank)),
        time_cell(spread.mean),
        time_cell(spread.most),
        Number(str(spread.most_rank)),
    ]


def spread_json(spread: Spread) -> dict[str, object]:
    return {
        "min_seconds": spread.least,
        "mean_seconds": spread.mean,
        "max_seconds": spread.most,
        "min_rank": spread.least_rank,
        "max_rank": spread.most_rank,
    }


def calls_json(total: CallSum) -> dict[str, object]:
    return {
        "calls": total.calls,
        "seconds": total.seconds,
        "min_seconds": total.shortest,
        "max_seconds": total.longest,
        "bytes": total.bytes,
        "over_ranks": spread_json(total.spread),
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
