"""The site's report for programs: JSON, CSV and Prometheus's text format."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields
from datetime import date

from peerscope.model.site import Group, IndexedJob, SiteReport, Totals
from peerscope.render.blocks import known
from peerscope.render.json import dump_json

SCHEMA = 1

# A spreadsheet takes a cell that starts with one of these for a formula.
_FORMULA = ("=", "+", "-", "@")
_METRICS = {
    "jobs": "Launches of Open MPI programs.",
    "unfinished_jobs": "Jobs that were killed or still run.",
    "partial_jobs": "Jobs whose record lacks ranks, times or the diagnosis.",
    "core_hours": "Core-hours of the jobs.",
    "mpi_core_hours": "Core-hours spent in MPI.",
    "lost_core_hours": "Core-hours that the diagnosis charges to a cause.",
    "unfinished_core_hours": "Core-hours of the jobs that were killed or still run.",
}


def as_json(report: SiteReport) -> str:
    first, last = map(str, report.days) if report.days else (None, None)
    return dump_json(
        known(
            schema=SCHEMA,
            by=report.by,
            first_day=first,
            last_day=last,
            total=_figures(report.whole),
            groups=[known(name=one.name, **_figures(one)) for one in report.groups],
            period=report.period,
            trend=[_period(day, sums) for day, sums in report.detail.trend.items()],
            worst_jobs=list(map(_job, report.detail.worst_jobs)),
            skipped=sum(report.skipped.values()),
            skipped_by_reason=report.skipped,
            not_recorded=report.not_recorded,
        )
    )


def _figures(group: Group) -> dict[str, object]:
    return {**vars(group.totals), "causes": list(map(vars, group.causes)), "uses": group.uses}


def _period(start: date, sums: Totals) -> dict[str, object]:
    return {"from": str(start), **vars(sums)}


def _job(job: IndexedJob) -> dict[str, object]:
    causes = [known(**vars(one)) for one in job.summary.causes]
    summary = vars(job.summary) | {"causes": causes, "by_node": None, "by_library": None}
    return known(**summary, path=job.path)


def as_csv(report: SiteReport) -> str:
    rows = (
        [group.name, *vars(group.totals).values(), " ".join(one.code for one in group.causes)]
        for group in report.groups
    )
    return csv_text([["name", *(one.name for one in fields(Totals)), "causes"], *rows])


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    def cell(value: object) -> object:
        is_formula = isinstance(value, str) and value.lstrip().startswith(_FORMULA)
        return f"'{value}" if is_formula else value

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(cell, row) for row in rows)
    return text.getvalue()


def as_prometheus(report: SiteReport) -> str:
    """Gauges, since all of them fall when the report's first day moves on."""
    groups = [({str(report.by): one.name}, one) for one in report.groups]
    causes = [({**labels, "cause": c.code}, c) for labels, one in groups for c in one.causes]
    lines: list[str] = []
    for name, meaning in _METRICS.items():
        samples = [(labels, getattr(one.totals, name)) for labels, one in groups]
        lines += gauge(name, meaning, samples)
    uses = [
        ({**labels, "use": use}, hours) for labels, one in groups for use, hours in one.uses.items()
    ]
    lines += gauge("use_core_hours", "Core-hours spent on this use.", uses)
    lines += gauge("cause_jobs", "Jobs with this cause.", [(key, c.jobs) for key, c in causes])
    lines += gauge(
        "cause_lost_core_hours",
        "Core-hours charged to this cause.",
        [(labels, cause.lost_core_hours) for labels, cause in causes],
    )
    skipped = [({"reason": reason}, files) for reason, files in report.skipped.items()]
    lines += gauge("skipped_files", "Files in the spool that were not indexed.", skipped)
    faults: list[tuple[dict[str, str], float]] = [({}, len(report.not_recorded))]
    lines += gauge("recording_faults", "Reasons why jobs are not recorded.", faults)
    return "".join(f"{line}\n" for line in lines)


def gauge(
    name: str, meaning: str, samples: Iterable[tuple[Mapping[str, str], float]]
) -> Iterator[str]:
    # Prometheus wants base units.
    scale = 3600 if name.endswith("_hours") else 1
    name = f"peerscope_{name.replace('_hours', '_seconds')}"
    yield f"# HELP {name} {meaning.replace('-hours', '-seconds')}"
    yield f"# TYPE {name} gauge"
    for labels, value in samples:
        pairs = ",".join(f'{label}="{_escaped(text)}"' for label, text in labels.items())
        yield f"{name}{f'{{{pairs}}}' if pairs else ''} {value * scale}"


def _escaped(text: str) -> str:
    return text.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")
