"""The site's report for people: text, and one page."""

import shlex
from collections.abc import Iterator, Sequence
from datetime import date

from peerscope.model.site import NO_ACCOUNT, Group, IndexedJob, JobSummary, SiteReport
from peerscope.render.blocks import Block, Cell, Note, Number, Sentences, Table, Widget, count_cell
from peerscope.render.html import render_html
from peerscope.render.site.charts import hours, period_name, trend_chart
from peerscope.render.text import render_text
from peerscope.render.uses import bar, in_words
from peerscope.wording import counted, duration, percent

_TEXT_GROUPS = 10
_NAMED_CAUSES = 2


def as_text(report: SiteReport) -> str:
    return render_text(
        [
            ("Site", _summary(report)),
            (_groups_title(report), [_groups(report, report.groups)]),
            ("Causes", [_causes(report.whole)]),
            ("Trend", [_trend(report)]),
            ("Worst jobs", [_worst_jobs(report.detail.worst_jobs)]),
            ("Caveats", _caveats(report)),
        ]
    )


def as_html(report: SiteReport) -> str:
    parts: list[tuple[str, Sequence[Block]]] = [("Site", list(_summary(report)))]
    if report.days:
        trend = trend_chart(report.detail.trend, report.period)
        worst = _job_list(report.detail.worst_jobs)
        parts += [
            ("Trend", [Widget("site.html", {"trend": trend})]),
            ("Causes", [_causes(report.whole)] if report.whole.causes else []),
            (_groups_title(report), list(_open_groups(report))),
            ("Worst jobs", [Widget("site.html", {"jobs": worst})]),
        ]
    return render_html("the site's core-hours", [*parts, ("Caveats", _caveats(report))])


def _groups_title(report: SiteReport) -> str:
    return f"{report.by.capitalize()}s"


def days_in_words(days: tuple[date, date]) -> str:
    first, last = days
    return f"On {first}" if first == last else f"From {first} to {last}"


def _summary(report: SiteReport) -> Iterator[Block]:
    sums = report.whole.totals
    if report.not_recorded:
        yield Sentences(report.not_recorded, "caveat")
    if report.days is None:
        yield Note("No job was recorded on these days.")
        return
    days = days_in_words(report.days)
    yield Note(
        f"{days}, {counted(sums.jobs, 'job')} used {hours(sums.core_hours)} core-hours, "
        f"{percent(sums.mpi_core_hours, sums.core_hours)} of them in MPI. The diagnosis charges "
        f"{hours(sums.lost_core_hours)} ({percent(sums.lost_core_hours, sums.core_hours)}) to a "
        "cause, and counts those as lost."
    )
    if uses := report.whole.uses:
        yield bar(uses)
        if sum(uses.values()) < 0.995 * sums.core_hours:
            share = percent(sum(uses.values()), sums.core_hours)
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


def _commonest(group: Group) -> str:
    return ", ".join(f"{one.code} ({one.jobs:,})" for one in group.causes[:_NAMED_CAUSES])


def _groups(report: SiteReport, groups: Sequence[Group]) -> Table:
    rows: list[list[Cell]] = [
        [
            one.name,
            Number(hours(one.totals.lost_core_hours)),
            Number(hours(one.totals.core_hours)),
            Number(percent(one.totals.mpi_core_hours, one.totals.core_hours)),
            count_cell(one.totals.jobs),
            _commonest(one),
        ]
        for one in groups
    ]
    columns = [report.by, "lost", "core-hours", "in MPI", "jobs", "commonest causes (jobs)"]
    return Table(columns, rows, _TEXT_GROUPS)


def _causes(group: Group) -> Table:
    causes = sorted(group.causes, key=lambda one: -one.lost_core_hours)
    most = max((one.lost_core_hours for one in causes), default=0) or 1
    rows: list[list[Cell]] = [
        [
            one.code,
            count_cell(one.jobs),
            Number(
                hours(one.lost_core_hours) if one.lost_core_hours else "-",
                share=one.lost_core_hours / most,
            ),
        ]
        for one in causes
    ]
    return Table(["cause", "jobs", "core-hours lost"], rows)


def _trend(report: SiteReport) -> Table:
    rows: list[list[Cell]] = [
        [
            period_name(start, report.period),
            count_cell(sums.jobs),
            Number(hours(sums.core_hours)),
            Number(hours(sums.lost_core_hours)),
            Number(percent(sums.lost_core_hours, sums.core_hours)),
        ]
        for start, sums in reversed(list(report.detail.trend.items()))
    ]
    return Table([report.period, "jobs", "core-hours", "lost", ""], rows, text_rows=6)


def _batch_name(job: JobSummary) -> str:
    return ".".join(filter(None, (job.batch_id, job.batch_step)))


def _start(job: JobSummary) -> str:
    return (job.started or "")[:16].replace("T", " ")


def _codes(job: JobSummary) -> str:
    return ", ".join(list(dict.fromkeys(one.code for one in job.causes))[:_NAMED_CAUSES])


def _worst_jobs(jobs: Sequence[IndexedJob]) -> Table:
    rows: list[list[Cell]] = [
        [
            one.application,
            one.user,
            _batch_name(one),
            _start(one),
            Number(hours(one.lost_core_hours)),
            _codes(one),
        ]
        for one in (job.summary for job in jobs)
        if one.lost_core_hours
    ]
    columns = ["application", "user", "batch job", "started (UTC)", "lost", "causes"]
    return Table(columns, rows, complete=False)


def _open_groups(report: SiteReport) -> Iterator[Block]:
    most = max(one.totals.lost_core_hours for one in report.groups) or 1
    groups = [
        {
            "name": group.name,
            "lost": hours(group.totals.lost_core_hours),
            "bar": round(100 * group.totals.lost_core_hours / most, 1),
            "used": hours(group.totals.core_hours),
            "share": percent(group.totals.lost_core_hours, group.totals.core_hours),
            "count": f"{group.totals.jobs:,}",
            "commonest": _commonest(group),
            "about": _about(group, len(detail.worst_jobs)),
            "trend": trend_chart(detail.trend, report.period),
            "jobs": _job_list(detail.worst_jobs),
        }
        for group, detail in zip(report.groups, report.details, strict=False)
    ]
    yield Note("In core-hours. Open a row for its jobs, and a job for its diagnosis.")
    yield Widget("site.html", {"by": report.by, "groups": groups})
    if rest := report.groups[len(groups) :]:
        yield _groups(report, rest)


def _about(group: Group, listed: int) -> str:
    sums = group.totals
    in_mpi = f"{percent(sums.mpi_core_hours, sums.core_hours)} of the time is in MPI"
    sentences = [f"{in_words(group.uses) or in_mpi}."]
    if causes := sorted(group.causes, key=lambda one: -one.lost_core_hours):
        costs = (
            f"{one.code} in {counted(one.jobs, 'job')}"
            + (f" ({hours(one.lost_core_hours)} lost)" if one.lost_core_hours else "")
            for one in causes
        )
        sentences.append(f"Causes: {', '.join(costs)}.")
    if listed < sums.jobs:
        sentences.append(f"Below are the worst {listed} of {counted(sums.jobs, 'job')}.")
    return " ".join(sentences)


def _job_list(jobs: Sequence[IndexedJob]) -> list[dict[str, object]]:
    return [
        {
            "application": one.application,
            "user": one.user,
            "batch": _batch_name(one),
            "started": _start(one),
            "lost": hours(one.lost_core_hours),
            "used": hours(one.core_hours),
            "codes": _codes(one),
            "about": _describe(one),
            "findings": [cause.sentence for cause in one.causes],
            "command": path and f"peerscope report {shlex.quote(path)}",
        }
        for one, path in ((job.summary, job.path) for job in jobs)
    ]


def _describe(job: JobSummary) -> str:
    facts = [
        f"{counted(job.ranks, 'rank')} on {counted(job.cores, 'core')} of "
        f"{counted(job.nodes, 'node')} for {duration(job.seconds)}",
        in_words(job.uses) or f"{percent(job.mpi_core_hours, job.core_hours)} in MPI",
        "still running, or killed" if job.ending == "unfinished" else job.ending,
        job.account != NO_ACCOUNT and f"account {job.account}",
        job.partition and f"partition {job.partition}",
        job.is_partial and "ranks, times or the diagnosis are missing",
    ]
    return "; ".join(one for one in facts if one) + "."
