"""Site mode: indexing 10,000 jobs, and reports over a million, on synthetic spools."""

import sqlite3
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from peerscope.site import folders, index
from synthetic_spool import mixed_jobs
from targets import judge, verdict
from usage import measure

SITE = (sys.executable, "-m", "peerscope", "site")
JOBS, DAYS, COPIES = 10_000, 4, 100
USERS, ACCOUNTS, APPLICATIONS = 1000, 300, 2000
MOST_INDEX_SECONDS, MOST_REPORT_SECONDS, MOST_REPORT_BYTES = 60, 5, 500 * 10**6


def fill(spool: Path) -> None:
    """Encoding takes longer than indexing, so every 500th job is the same."""
    folders.make_spool(spool)
    size = 0
    for job in mixed_jobs(500, folders.today() - timedelta(days=2), DAYS):
        data = None if job.killed else b"".join(map(job.snapshot, range(len(job.useful))))
        for copy in range(JOBS // 500):
            paths = replace(job, batch_id=job.batch_id + 500 * copy).write(spool, data)
            size += sum(path.stat().st_size for path in paths)
    print(f"{JOBS:,} jobs in {size / 1e9:.2f} GB")


def multiply(spool: Path) -> None:
    """Copies the summaries to earlier days and other names, as if their runs were pruned."""
    changed = {
        "user": f"'user' || abs(random() % {USERS})",
        "account": f"'project' || abs(random() % {ACCOUNTS})",
        "application": f"'solver' || abs(random() % {APPLICATIONS})",
    }
    columns = ", ".join(index.SUMMARY_COLUMNS)
    values = ", ".join(changed.get(name, name) for name in index.SUMMARY_COLUMNS)
    with closing(sqlite3.connect(index.index_path(spool))) as tables, tables:
        tables.execute("PRAGMA cache_size = -1000000")
        for copy in range(1, COPIES):
            tables.execute(
                f"INSERT INTO jobs (id, day, uid, launch, signature, {columns}) "
                f"SELECT id + {copy * JOBS}, date(day, '-{copy * DAYS} days'), uid, launch, '', "
                f"{values} FROM jobs WHERE id <= {JOBS}"
            )
            tables.execute(
                f"INSERT INTO causes SELECT job + {copy * JOBS}, position, code, lost_core_hours, "
                f"sentence FROM causes WHERE job <= {JOBS}"
            )
        for (day,) in tables.execute("SELECT DISTINCT day FROM jobs").fetchall():
            index.sum_day(tables, day)
        (count,) = tables.execute("SELECT count(*) FROM jobs").fetchone()
    print(f"{count:,} jobs in an index of {index.index_path(spool).stat().st_size / 1e9:.2f} GB")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        spool, output = Path(folder, "spool"), Path(folder, "report")
        fill(spool)
        cost = measure(*SITE, "index", spool, "--workers", "2")
        print(f"index              {cost}  {verdict(cost.seconds < MOST_INDEX_SECONDS)}")
        print(f"index again        {measure(*SITE, 'index', spool)}")
        print(f"find one           {measure(*SITE, 'find', spool, '--batch-id', '1234')}")
        # Apart, since a command's peak memory starts at that of its parent.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(multiply, spool).result()
        for by, form in [
            *(("application", form) for form in ("text", "json", "html", "prometheus")),
            ("user", "html"),
            ("account", "html"),
        ]:
            cost = measure(*SITE, "report", spool, "--by", by, "--format", form, "-o", output)
            met = cost.seconds < MOST_REPORT_SECONDS and cost.peak_bytes < MOST_REPORT_BYTES
            size = f"writes {output.stat().st_size / 1e6:.1f} MB"
            print(f"report by {by:12}{form:11}{cost}, {size}  {verdict(met)}")


if __name__ == "__main__":
    judge(main)
