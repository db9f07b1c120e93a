"""The site's report for people: text, and one page."""

import math
import shlex
from collections.abc import Iterator, Mapping, Sequence
from datetime import date

from peerscope.analyse.diagnosis.entry import MEANINGS
from peerscope.model.site import (
    NO_ACCOUNT,
    CauseTotal,
    Detail,
    Group,
    IndexedJob,
    JobSummary,
    Period,
    SiteReport,
    Totals,
)
from peerscope.render.blocks import (
    Block,
    Cell,
    Note,
    Number,
    Part,
    Sentences,
    Table,
    Widget,
    count_cell,
)
from peerscope.render.charts import Series, by_date
from peerscope.render.html import render_html
from peerscope.render.text import render_text
from peerscope.render.uses import bar, in_words
from peerscope.wording import counted, duration, percent

_TEXT_GROUPS = 10
_NAMED_CAUSES = 2
_LOSS_COLOUR = "#cf4e1e"


def as_text(report: SiteReport) -> str:
    return render_text(_parts(report))


def as_html(report: SiteReport) -> str:
    return render_html("the site's core-hours", _parts(report))


def hours(core_hours: float) -> str:
    """Three figures or more: 0.0123, 12.3, 4,210."""
    if core_hours <= 0:
        return "0"
    return f"{core_hours:,.{min(max(2 - math.floor(math.log10(core_hours)), 0), 6)}f}"


def days_in_words(days: tuple[date, date]) -> str:
    first, last = days
    return f"On {first}" if first == last else f"From {first} to {last}"


def _parts(report: SiteReport) -> Iterator[Part]:
    yield "Site", list(_summary(report))
    if report.days:
        trend = report.detail.trend
        how = Widget("hint.html", {"text": "Open a row for its jobs, and a job for its diagnosis."})
        losing = [one for one in report.detail.worst_jobs if one.summary.lost_core_hours]
        yield f"{report.by.capitalize()}s", [_groups(report), how]
        yield "Causes", [_causes(report.whole)] if report.whole.causes else []
        yield "Where the core-hours went", list(_uses(report.whole))
        yield "Trend", [_trend_chart(trend, report.period), _trend(trend, report.period)]
        yield "Worst jobs", [_jobs(losing)] if losing else []
    yield "Caveats", list(_caveats(report))


def _summary(report: SiteReport) -> Iterator[Block]:
    sums = report.whole.totals
    if report.days is None:
        yield Note("No job was recorded on these days.")
    else:
        loss = (
            f"Lost: {hours(sums.lost_core_hours)} of {hours(sums.core_hours)} core-hours "
            f"({percent(sums.lost_core_hours, sums.core_hours)})"
        )
        worst = next(iter(_by_loss(report.whole)), None)
        if worst and worst.lost_core_hours:
            loss += (
                f", {percent(worst.lost_core_hours, sums.lost_core_hours)} of that to {worst.code}"
            )
            loss += f": {MEANINGS[worst.code]}" if worst.code in MEANINGS else ""
        yield Sentences([f"{loss}."], "finding")
        yield Note(
            f"{days_in_words(report.days)} there {'was' if sums.jobs == 1 else 'were'} "
            f"{counted(sums.jobs, 'job')}, with {percent(sums.mpi_core_hours, sums.core_hours)} of "
            "the time in MPI. Core-hours count as lost if the diagnosis charges them to a cause."
        )
    if report.not_recorded:
        yield Sentences(report.not_recorded, "caveat")


def _uses(group: Group) -> Iterator[Block]:
    if uses := group.uses:
        yield bar(uses)
        if sum(uses.values()) < 0.995 * group.totals.core_hours:
            share = percent(sum(uses.values()), group.totals.core_hours)
            yield Note(f"The bar is of the {share} of the core-hours whose uses are in the index.")


def _caveats(report: SiteReport) -> Iterator[Block]:
    sums, sentences = report.whole.totals, []
    if sums.unfinished_jobs:
        sentences.append(
            f"Killed or still running: {counted(sums.unfinished_jobs, 'job')} of "
            f"{hours(sums.unfinished_core_hours)} core-hours. These count up to their last "
            "snapshot, and as lost only with a cause such as a hang, since a job may have saved "
            "its work."
        )
    if sums.partial_jobs:
        sentences.append(
            f"Ranks, times or the diagnosis are missing from {counted(sums.partial_jobs, 'job')}, "
            "whose figures are too low."
        )
    if report.skipped:
        reasons = ", ".join(f"{files:,} {reason}" for reason, files in report.skipped.items())
        sentences.append(
            f"Skipped {counted(sum(report.skipped.values()), 'file')} ({reasons}). The index's "
            "table `skipped` names them. A job that was too large or too slow to read still counts "
            "with its core-hours."
        )
    if sentences:
        yield Sentences(sentences, "caveat")


def _by_loss(group: Group) -> list[CauseTotal]:
    return sorted(group.causes, key=lambda one: -one.lost_core_hours)


def _loss_cell(lost: float, most: float) -> Number:
    return Number(hours(lost), share=lost / (most or 1))


def _groups(report: SiteReport) -> Table:
    most = max(one.totals.lost_core_hours for one in report.groups)
    rows: list[list[Cell]] = [
        [
            one.name,
            _loss_cell(one.totals.lost_core_hours, most),
            ", ".join(map(_cause_with_loss, _by_loss(one)[:_NAMED_CAUSES])),
            Number(hours(one.totals.core_hours)),
            Number(percent(one.totals.lost_core_hours, one.totals.core_hours)),
            Number(percent(one.totals.mpi_core_hours, one.totals.core_hours)),
            count_cell(one.totals.jobs),
        ]
        for one in report.groups
    ]
    columns = [report.by, "core-hours lost", "causes", "used", "lost", "in MPI", "jobs"]
    opened = [
        list(_group(group, detail, report.period))
        for group, detail in zip(report.groups, report.details, strict=False)
    ]
    return Table(columns, rows, _TEXT_GROUPS, opens_to=opened)


def _cause_with_loss(one: CauseTotal) -> str:
    return one.code + f" ({hours(one.lost_core_hours)})" * (one.lost_core_hours > 0)


def _group(group: Group, detail: Detail, period: Period) -> Iterator[Block]:
    sums = group.totals
    in_mpi = f"{percent(sums.mpi_core_hours, sums.core_hours)} of the time is in MPI"
    sentences = [f"{in_words(group.uses) or in_mpi}."]
    if causes := _by_loss(group):
        costs = (f"{_cause_with_loss(one)} in {counted(one.jobs, 'job')}" for one in causes)
        sentences.append(f"Causes: {', '.join(costs)}.")
    if (listed := len(detail.worst_jobs)) < sums.jobs:
        sentences.append(f"Below are the worst {listed} of {counted(sums.jobs, 'job')}.")
    yield Note(" ".join(sentences))
    if sums.lost_core_hours:
        yield _trend_chart(detail.trend, period)
    yield _jobs(detail.worst_jobs)


def _causes(group: Group) -> Table:
    causes = _by_loss(group)
    rows: list[list[Cell]] = [
        [
            one.code,
            _loss_cell(one.lost_core_hours, causes[0].lost_core_hours),
            count_cell(one.jobs),
            MEANINGS.get(one.code, ""),
        ]
        for one in causes
    ]
    return Table(["cause", "core-hours lost", "jobs", "meaning"], rows, folds=False)


def _period_name(start: date, period: Period) -> str:
    return start.isoformat()[: 7 if period == "month" else None]


def _trend_chart(trend: Mapping[date, Totals], period: Period) -> Widget:
    names = [_period_name(start, period) for start in trend]
    tips = [
        f"{name}: {counted(sums.jobs, 'job')}\n{hours(sums.lost_core_hours)} of "
        f"{hours(sums.core_hours)} core-hours lost "
        f"({percent(sums.lost_core_hours, sums.core_hours)})"
        for name, sums in zip(names, trend.values(), strict=True)
    ]
    losses = [sums.lost_core_hours for sums in trend.values()]
    series = Series(f"core-hours lost each {period}", _LOSS_COLOUR, losses)
    return by_date(names, series, lambda lost: f"{lost:,.12g}", tips)


def _trend(trend: Mapping[date, Totals], period: Period) -> Table:
    rows: list[list[Cell]] = [
        [
            _period_name(start, period),
            Number(hours(sums.lost_core_hours)),
            Number(hours(sums.core_hours)),
            Number(percent(sums.lost_core_hours, sums.core_hours)),
            count_cell(sums.jobs),
        ]
        for start, sums in reversed(list(trend.items()))
    ]
    return Table([period, "core-hours lost", "used", "lost", "jobs"], rows, text_rows=6)


def _jobs(jobs: Sequence[IndexedJob]) -> Table:
    rows: list[list[Cell]] = [
        [
            one.application,
            Number(hours(one.lost_core_hours)),
            _costliest(one),
            one.user,
            ".".join(filter(None, (one.batch_id, one.batch_step))),
            (one.started or "")[:16].replace("T", " "),
        ]
        for one in (job.summary for job in jobs)
    ]
    columns = ["application", "core-hours lost", "causes", "user", "batch job", "started (UTC)"]
    return Table(columns, rows, complete=False, opens_to=[list(_job(one)) for one in jobs])


def _costliest(job: JobSummary) -> str:
    causes = sorted(job.causes, key=lambda one: -(one.lost_core_hours or 0))
    return ", ".join(list(dict.fromkeys(one.code for one in causes))[:_NAMED_CAUSES])


def _job(job: IndexedJob) -> Iterator[Block]:
    yield Note(_describe(job.summary))
    findings = [cause.sentence for cause in job.summary.causes]
    yield Sentences(findings, "finding") if findings else Note("The diagnosis found no cause.")
    if job.path:
        yield Widget("command.html", {"text": f"peerscope report {shlex.quote(job.path)}"})
    else:
        yield Note("Its run has been pruned.")


def _describe(job: JobSummary) -> str:
    facts = [
        f"{counted(job.ranks, 'rank')} on {counted(job.cores, 'core')} of "
        f"{counted(job.nodes, 'node')} for {duration(job.seconds)}",
        f"{hours(job.core_hours)} core-hours",
        in_words(job.uses) or f"{percent(job.mpi_core_hours, job.core_hours)} in MPI",
        "still running, or killed" if job.ending == "unfinished" else job.ending,
        job.account != NO_ACCOUNT and f"account {job.account}",
        job.partition and f"partition {job.partition}",
        job.is_partial and "ranks, times or the diagnosis are missing",
    ]
    return "; ".join(one for one in facts if one) + "."
