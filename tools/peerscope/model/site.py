"""Many jobs: what the site's index keeps of each, and their sums."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Literal

Grouping = Literal["application", "user", "account"]
Subject = Literal["node", "library"]
Period = Literal["day", "week", "month"]
# `unfinished` is for a job that still runs, or was killed together with its collectors.
Ending = Literal["finished", "killed", "unfinished"]

UNKNOWN_APPLICATION = "(unknown)"
NO_ACCOUNT = "(none)"
PRIVATE_LIBRARIES = "(private)"


@dataclass(frozen=True)
class Cause:
    """One entry of a job's diagnosis."""

    code: str
    lost_core_hours: float | None
    sentence: str


@dataclass(frozen=True)
class NodeOfJob:
    node: str
    core_hours: float
    slowness: float | None  # the logarithm of its ranks' time over their peers'
    failed_first: bool  # a hang or a crash began there
    chance: float  # of that, if all the job's nodes were alike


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
    # These two are stored, and read only as sums over many jobs.
    by_node: Sequence[NodeOfJob] = ()
    by_library: Mapping[str, float] = field(default_factory=dict)  # core-hours by path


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


@dataclass(frozen=True)
class SuspectNode:
    """The fields are keys of the JSON."""

    name: str
    is_slow: bool
    is_failing: bool
    jobs: int
    users: int
    core_hours: float
    compared_jobs: int
    slowness: float  # 0.15 if its ranks take 15% longer
    error: float  # of that, 19 times in 20
    lost_core_hours: float
    failures: int


@dataclass(frozen=True)
class LibraryUse:
    path: str
    jobs: int
    users: Mapping[str, float]  # core-hours, the most first
    applications: Mapping[str, float]

    @property
    def core_hours(self) -> float:
        return sum(self.users.values())


@dataclass(frozen=True)
class Survey:
    """The site by node or by library."""

    by: Subject
    days: tuple[date, date] | None
    jobs: int
    core_hours: float
    covered_core_hours: float  # of the jobs whose nodes, or libraries, are in the index
    nodes: Sequence[SuspectNode] = ()
    seen_nodes: int = 0
    compared_nodes: int = 0
    libraries: Sequence[LibraryUse] = ()
    not_recorded: Sequence[str] = ()
