"""Asks the index about nodes and libraries."""

import sqlite3
from collections import Counter, defaultdict
from datetime import date
from typing import Any

from peerscope.analyse.nodes import Sums, suspects
from peerscope.model.site import LibraryUse, Subject, Survey

_DAYS = "day BETWEEN :since AND :until"


def survey(index: sqlite3.Connection, by: Subject, since: date, until: date) -> Survey:
    def rows(query: str) -> list[Any]:
        return index.execute(query, {"since": str(since), "until": str(until)}).fetchall()

    with index:
        index.execute("BEGIN")  # so that all figures are of one moment
        [(first, last, jobs, hours)] = rows(
            "SELECT min(day), max(day), total(jobs), total(core_hours) FROM totals "
            f"WHERE grouping = 'account' AND {_DAYS}"
        )
        table = "nodes" if by == "node" else "libraries"
        [(covered,)] = rows(
            f"SELECT total(core_hours) FROM jobs WHERE {_DAYS} "
            f"AND EXISTS (SELECT 1 FROM {table} WHERE job = id)"
        )
        days = first and (date.fromisoformat(first), date.fromisoformat(last))
        joined = f"FROM jobs JOIN {table} AS own ON job = id WHERE {_DAYS}"
        if by == "library":
            uses = rows(
                "SELECT path, user, application, count(*), total(own.core_hours) "
                f"{joined} GROUP BY path, user, application"
            )
            return Survey(by, days, int(jobs), hours, covered, libraries=_libraries(uses))
        sums = rows(
            "SELECT node, count(*), total(own.core_hours), count(slowness), total(slowness), "
            "total(slowness * slowness), sum(failed_first), total(chance) "
            f"{joined} GROUP BY node, uid ORDER BY node"
        )
    nodes = list(map(Sums._make, sums))
    seen = len({one.node for one in nodes}), len({one.node for one in nodes if one.compared})
    return Survey(by, days, int(jobs), hours, covered, suspects(nodes), *seen)


def _libraries(rows: list[Any]) -> list[LibraryUse]:
    jobs = Counter[str]()
    users, applications = (defaultdict[str, dict[str, float]](dict) for _ in range(2))
    for path, user, application, count, hours in rows:
        jobs[path] += count
        for sums, name in ((users[path], user), (applications[path], application)):
            sums[name] = sums.get(name, 0) + hours
    found = [
        LibraryUse(path, count, _falling(users[path]), _falling(applications[path]))
        for path, count in jobs.items()
    ]
    return sorted(found, key=lambda one: (-one.core_hours, one.path))


def _falling(hours: dict[str, float]) -> dict[str, float]:
    return dict(sorted(hours.items(), key=lambda item: -item[1]))
