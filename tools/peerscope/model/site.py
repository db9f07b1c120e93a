"""Many jobs: what the site's index keeps of each, and their sums."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Literal

Grouping = Literal["application", "user", "account"]
Period = Literal["day", "week", "month"]
# `unfinished` is for a job that still runs, or was killed together with its collectors.
Ending = Literal["finished", "killed", "unfinished"]

UNKNOWN_APPLICATION = "(unknown)"
NO_ACCOUNT = "(none)"


@dataclass(frozen=True)
class Cause:
    """One entry of a job's diagnosis."""

    code: str
    lost_core_hours: float | None
    sentence: str


@dataclass(frozen=True)
class JobSummary:
    user: str
    application: str
    account: str
    partition: str | None
    batch_id: str | None
    batch_step: str | None
    started: str | None
    ending: Ending
    is_partial: bool  # it lacks ranks, times or a diagnosis, so its figures are too low
    ranks: int
    nodes: int
    cores: int
    seconds: float
    core_hours: float
    mpi_core_hours: float
    lost_core_hours: float
    causes: Sequence[Cause]
    uses: Mapping[str, float] = field(default_factory=dict)  # core-hours


@dataclass(frozen=True)
class IndexedJob:
    summary: JobSummary
    path: str | None  # None once it is pruned


@dataclass(frozen=True)
class Totals:
    jobs: int = 0
    unfinished_jobs: int = 0  # killed, or still running
    partial_jobs: int = 0
    core_hours: float = 0
    mpi_core_hours: float = 0
    lost_core_hours: float = 0
    unfinished_core_hours: float = 0


@dataclass(frozen=True)
class CauseTotal:
    code: str
    jobs: int
    lost_core_hours: float


@dataclass(frozen=True)
class Group:
    name: str
    totals: Totals
    causes: Sequence[CauseTotal]  # the commonest first
    uses: Mapping[str, float] = field(
        default_factory=dict
    )  # core-hours, of the jobs that have them


@dataclass(frozen=True)
class Detail:
    trend: Mapping[date, Totals]  # by each period's first day, without gaps
    worst_jobs: Sequence[IndexedJob]


@dataclass(frozen=True)
class SiteReport:
    by: Grouping
    days: tuple[date, date] | None  # the first and last with a job
    period: Period
    whole: Group
    detail: Detail
    groups: Sequence[Group]  # by falling loss
    details: Sequence[Detail]  # of the first few groups
    skipped: Mapping[str, int]  # files, by the reason
    not_recorded: Sequence[str] = ()  # why jobs do not reach the spool
