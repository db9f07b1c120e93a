"""Made-up jobs for the tests of the site, and the spool that the fixture `site` makes."""

import sqlite3
from contextlib import closing
from datetime import timedelta
from pathlib import Path

from peerscope.site import folders
from synthetic_spool import MadeUpJob

SPOOL = Path("spool")
INDEX = SPOOL / "index/index.sqlite"
TODAY = folders.today()


def ago(days):
    return TODAY - timedelta(days=days)


# An hour on 4 cores. Even work would take 2,250 s, which makes 1,350 s, or 1.5 core-hours, lost.
UNEVEN = MadeUpJob("uneven", 3600, [3600, 1800, 1800, 1800], ago(10), batch_id=1)
# Two hours on 8 cores, with 5% in MPI.
HEALTHY = MadeUpJob("healthy", 7200, [6840] * 8, ago(3), account="biology", batch_id=2)
# Half an hour on 128 cores of 2 nodes.
KILLED = MadeUpJob("healthy", 1800, [1710] * 128, ago(3), batch_id=3, killed=True)


def query(statement):
    with closing(sqlite3.connect(INDEX)) as index, index:
        return index.execute(statement).fetchall()


def name(number, suffix="run"):
    return f"9.{number:016x}.{0:016x}.{suffix}"
