"""Asks the index what a report shows."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import fields
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from peerscope.model.site import (
    Cause,
    CauseTotal,
    Detail,
    Group,
    Grouping,
    IndexedJob,
    JobSummary,
    Period,
    SiteReport,
    Totals,
)
from peerscope.site.index import SUMMARY_COLUMNS, USE_COLUMNS
from peerscope.spool import day_folder

WORST_JOBS = 20

_MOST_PERIODS = 45
_SUMS = ", ".join(f"sum({one.name})" for one in fields(Totals))
_DAYS = "day BETWEEN :since AND :until"
_CHOSEN = f"grouping = :by AND {_DAYS}"


def site_report(
    index: sqlite3.Connection, spool: Path, by: Grouping, since: date, until: date, detailed: int
) -> SiteReport:
    """The first `detailed` groups get a trend and their worst jobs too."""
    with index:
        index.execute("BEGIN")  # so that all figures are of one moment
        return _Questions(index, spool, by, since, until).report(detailed)


class _Questions:
    def __init__(
        self, index: sqlite3.Connection, spool: Path, by: Grouping, since: date, until: date
    ) -> None:
        self._index, self._spool, self._by = index, spool, by
        self._choice: dict[str, object] = {"by": by, "since": str(since), "until": str(until)}

    def report(self, detailed: int) -> SiteReport:
        by_day = self._rows(f"SELECT day, {_SUMS} FROM totals WHERE {_CHOSEN} GROUP BY day")
        days = [date.fromisoformat(row[0]) for row in by_day]
        span = (min(days), max(days)) if days else None
        period = _period_for(span)
        starts = _periods(span, period)
        groups = self._groups()
        details = [
            Detail(_trend(self._days_of(one.name, days), period, starts), self._worst(one.name))
            for one in groups[:detailed]
        ]
        causes = [(c.code, c.jobs, c.lost_core_hours) for one in groups for c in one.causes]
        uses: dict[str, float] = defaultdict(float)
        for use, hours in (item for one in groups for item in one.uses.items()):
            uses[use] += hours
        skipped = f"SELECT reason, sum(files) FROM skipped WHERE {_DAYS} GROUP BY reason"
        return SiteReport(
            by=self._by,
            days=span,
            period=period,
            whole=Group(
                "", Totals(*_sum(row[1:] for row in by_day)), _cause_totals(causes), dict(uses)
            ),
            detail=Detail(_trend(by_day, period, starts), self._worst(None)),
            groups=groups,
            details=details,
            skipped=dict(self._rows(skipped)),
        )

    def _rows(self, query: str, **more: object) -> list[Any]:
        return self._index.execute(query, {**self._choice, **more}).fetchall()

    def _groups(self) -> list[Group]:
        causes = defaultdict(list)
        for name, *cause in self._rows(
            "SELECT name, code, sum(jobs), sum(lost_core_hours) FROM cause_totals "
            f"WHERE {_CHOSEN} GROUP BY name, code"
        ):
            causes[name].append(cause)
        uses: dict[str, dict[str, float]] = defaultdict(dict)
        of_uses = ", ".join(f"sum({use})" for use in USE_COLUMNS)
        for name, *hours in self._rows(
            f"SELECT name, {of_uses} FROM use_totals WHERE {_CHOSEN} GROUP BY name"
        ):
            pairs = zip(USE_COLUMNS, hours, strict=True)
            uses[name] = {use: one for use, one in pairs if one is not None}
        rows = self._rows(
            f"SELECT name, {_SUMS} FROM totals WHERE {_CHOSEN} GROUP BY name "
            "ORDER BY sum(lost_core_hours) DESC, sum(core_hours) DESC, name"
        )
        return [
            Group(name, Totals(*sums), _cause_totals(causes[name]), uses[name])
            for name, *sums in rows
        ]

    def _days_of(self, name: str, days: Iterable[date]) -> list[Any]:
        """Day by day, for the table is in that order."""
        columns = ", ".join(one.name for one in fields(Totals))
        query = (
            f"SELECT day, {columns} FROM totals WHERE (grouping, day, name) = (:by, :day, :name)"
        )
        return [row for day in days for row in self._rows(query, day=day.isoformat(), name=name)]

    def _worst(self, name: str | None) -> list[IndexedJob]:
        order, chosen = ("worst", "1") if name is None else (f"worst_by_{self._by}", self._by)
        rows = self._rows(
            f"SELECT id, day, file, {', '.join(SUMMARY_COLUMNS)} FROM jobs INDEXED BY {order} "
            f"WHERE {chosen} = coalesce(:name, 1) AND {_DAYS} "
            f"ORDER BY lost_core_hours DESC, core_hours DESC LIMIT {WORST_JOBS}",
            name=name,
        )
        return [self._job(*row) for row in rows]

    def _job(self, number: int, day: str, file: str | None, *columns: Any) -> IndexedJob:
        query = (
            "SELECT code, lost_core_hours, sentence FROM causes WHERE job = :job ORDER BY position"
        )
        causes = [Cause(*row) for row in self._rows(query, job=number)]
        named = dict(zip(SUMMARY_COLUMNS, columns, strict=True))
        named["is_partial"] = bool(named["is_partial"])
        path = file and str(day_folder(self._spool, date.fromisoformat(day)) / file)
        named["uses"] = json.loads(named["uses"])
        return IndexedJob(JobSummary(**named, causes=causes), path)


def _sum(rows: Iterable[Iterable[Any]]) -> list[Any]:
    return [sum(column) for column in zip(*rows, strict=True)]


def _cause_totals(rows: Iterable[Iterable[Any]]) -> list[CauseTotal]:
    by_code = defaultdict(list)
    for code, *figures in rows:
        by_code[code].append(figures)
    totals = (CauseTotal(code, *_sum(figures)) for code, figures in by_code.items())
    return sorted(totals, key=lambda one: (-one.jobs, -one.lost_core_hours, one.code))


def _period_for(span: tuple[date, date] | None) -> Period:
    days = (span[1] - span[0]).days if span else 0
    return "day" if days < _MOST_PERIODS else "week" if days < 7 * _MOST_PERIODS else "month"


def _start_of(day: date, period: Period) -> date:
    if period == "week":
        return day - timedelta(days=day.weekday())
    return day.replace(day=1) if period == "month" else day


def _periods(span: tuple[date, date] | None, period: Period) -> list[date]:
    days = (span[0] + timedelta(n) for n in range((span[1] - span[0]).days + 1)) if span else ()
    return sorted({_start_of(day, period) for day in days})


def _trend(by_day: Iterable[Any], period: Period, starts: Iterable[date]) -> dict[date, Totals]:
    rows = defaultdict(list)
    for day, *sums in by_day:
        rows[_start_of(date.fromisoformat(day), period)].append(sums)
    return {start: Totals(*_sum(rows[start])) for start in starts}
