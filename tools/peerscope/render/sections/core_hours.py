"""Where the job's core-hours went, as one bar."""

from collections.abc import Iterator

from peerscope.analyse.uses import CoreHours, core_hours
from peerscope.model import Job
from peerscope.render.blocks import Block, Note, Section, Widget
from peerscope.render.uses import LEAST_SHARE, LOOKS, text_bar
from peerscope.wording import counted, duration, percent

_TEXT_WIDTH = 96
_LEGEND_ENTRIES = 3  # in a line of text


def _amount(hours: float) -> str:
    value, unit = (hours, "hours") if hours >= 0.1 else (3600 * hours, "seconds")
    return f"{value:,.0f} core-{unit}" if value >= 100 else f"{value:.3g} core-{unit}"


def _blocks(job: Job) -> Iterator[Block]:
    if (spent := core_hours(job)) is None:
        return
    shown = {use: share for use, share in spent.shares.items() if share >= LEAST_SHARE}
    parts = [
        LOOKS[use]._asdict()
        | {"share": share, "percent": percent(share, 1), "amount": _amount(share * spent.total)}
        for use, share in shown.items()
    ]
    entries = ["{letter} {name} {percent}".format(**part) for part in parts]
    starts = range(0, len(entries), _LEGEND_ENTRIES)
    legend = ["   ".join(entries[start : start + _LEGEND_ENTRIES]) for start in starts]
    lines = [f"[{text_bar(spent.shares, _TEXT_WIDTH)}]", *legend]
    yield Widget("core_hours.html", {"parts": parts}, lines)
    yield Note(" ".join(_remarks(job, spent)))


def _remarks(job: Job, spent: CoreHours) -> Iterator[str]:
    seconds = duration(3600 * spent.total / spent.cores)
    yield f"{_amount(spent.total)}: {counted(spent.cores, 'core')} for {seconds}."
    if job.timing is None:
        yield "That is one for each rank; threads were not counted."
    elif spent.busy_threads > spent.cores:
        yield f"The bar divides the time of the {counted(job.ranks, 'rank')} that ran on them."
    timed = len(job.timing.usage) if job.timing else spent.cores
    if timed < job.ranks:
        yield f"Only {timed:,} of the {job.ranks:,} ranks were timed."


def _json(job: Job) -> dict[str, object]:
    return {"core_hours": vars(spent)} if (spent := core_hours(job)) else {}


SECTION = Section("Where the core-hours went", _blocks, _json)
