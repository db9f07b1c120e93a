"""What the spool's owner does with it, step by step."""

import sqlite3
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from pathlib import Path

from peerscope.model.site import Grouping, SiteReport, Subject, Survey
from peerscope.site import folders, full_disk, prune
from peerscope.site.index import NoRoomError, open_index
from peerscope.site.prune import Cutoff, Pruned
from peerscope.site.queries import site_report
from peerscope.site.surveys import survey
from peerscope.site.unrecorded import old_notes, why_unrecorded
from peerscope.site.update import Tally, sum_days, update
from peerscope.site.workers import Workers
from peerscope.spool import days_of


@dataclass(frozen=True)
class Keeper:
    spool: Path
    workers: Workers

    def index(self, since: date, until: date, again: bool) -> Tally:
        with self._open() as index:
            return self._update(index, since, until, again)

    def report(self, by: Grouping, since: date, until: date, detailed: int) -> SiteReport:
        not_recorded = why_unrecorded(self.spool, since, until)
        with self._open() as index:
            self._update(index, since, until)
            sum_days(index)
            report = site_report(index, self.spool, by, since, until, detailed)
        return replace(report, not_recorded=not_recorded)

    def survey(self, by: Subject, since: date, until: date) -> Survey:
        not_recorded = why_unrecorded(self.spool, since, until)
        with self._open() as index:
            self._update(index, since, until)
            sum_days(index)
            return replace(survey(index, by, since, until), not_recorded=not_recorded)

    def prune(self, days: float) -> Pruned:
        cutoff, pruned = Cutoff.days_ago(days), Pruned()
        with suppress(NoRoomError):
            return self._prune(cutoff, days, pruned)
        full_disk.remove_indexed(self.spool, cutoff, pruned)
        with suppress(NoRoomError):
            return self._prune(cutoff, days, pruned)
        full_disk.remove_others(self.spool, cutoff, self.workers, pruned)
        try:
            return self._prune(cutoff, days, pruned)
        except NoRoomError:
            spare = full_disk.spare_path(self.spool)
            waiting = f" Keep {spare}: it has summaries that the index will take over."
            raise NoRoomError(
                f"the index's file system is still full, with {pruned.jobs:,} old jobs removed. "
                f"Prune with a lower --older-than, or free other space.{waiting * spare.exists()}"
            ) from None

    def _prune(self, cutoff: Cutoff, days: float, pruned: Pruned) -> Pruned:
        with self._open() as index:
            self._update(index)
            prune.remove_old(index, self.spool, cutoff, pruned)
            self._update(index)
        prune.remove_empty_days(self.spool, cutoff)
        first_kept = folders.today() - timedelta(days=min(days, 10**5))
        for path, status in old_notes(self.spool, first_kept):
            prune.remove(path, status.st_uid, stat.S_ISDIR(status.st_mode))
        return pruned

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        folders.keep_up(self.spool)
        with open_index(self.spool) as index:
            full_disk.take_over_spare(index, self.spool)
            yield index

    def _update(
        self,
        index: sqlite3.Connection,
        since: date = date.min,
        until: date = date.max,
        again: bool = False,
    ) -> Tally:
        days = [day for day in days_of(self.spool) if since <= day <= until]
        return update(index, self.spool, days, self.workers, again)
