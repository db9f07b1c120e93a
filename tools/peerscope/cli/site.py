"""`peerscope site`. Only what indexes needs NumPy."""

import argparse
import math
import os
import sqlite3
import sys
from collections.abc import Callable, Sequence
from datetime import date, timedelta
from pathlib import Path

from peerscope.errors import PeerscopeError
from peerscope.launch.installation import find_installation
from peerscope.site import folders
from peerscope.site.find import find
from peerscope.site.settings import site_lines
from peerscope.spool import day_folder, days_of
from peerscope.wording import counted, size

_FORMATS = ("text", "json", "csv", "html", "prometheus")
_FORMAT_OF_SUFFIX = {".json": "json", ".csv": "csv", ".html": "html", ".prom": "prometheus"}
_DATE_HELP = "YYYY-MM-DD in UTC, or a number of days ago"
_MOST_WORKERS = 8  # unless asked for: a login node has other users
_NOTHING_FOUND = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    commands = parser.add_subparsers(metavar="ACTION", required=True)

    def add(action: Callable[[argparse.Namespace], int], summary: str) -> argparse.ArgumentParser:
        command = commands.add_parser(action.__name__[1:], help=summary, description=summary)
        command.add_argument("spool", metavar="SPOOL", type=Path, help="the spool's folder")
        command.set_defaults(action=action)
        return command

    add(_init, "make the spool, and print the lines for openmpi-mca-params.conf")

    index = add(_index, "summarise the jobs that are new or have changed")
    index.add_argument("--day", metavar="DATE", type=_day, help=f"only this day: {_DATE_HELP}")
    index.add_argument("--again", action="store_true", help="also the jobs that have not changed")
    _add_limits(index)

    report = add(_report, "rank applications, users or accounts by the core-hours that they lose")
    report.add_argument("--since", metavar="DATE", type=_day, default=date.min, help=_DATE_HELP)
    report.add_argument("--until", metavar="DATE", type=_day, default=date.max, help="the last day")
    report.add_argument("--by", choices=("application", "user", "account"), default="application")
    report.add_argument(
        "--format", choices=_FORMATS, help="default: text, or what the name given to -o ends in"
    )
    report.add_argument("-o", "--output", metavar="FILE", type=Path, help="write the report here")
    _add_limits(report)

    finder = add(_find, "print a path for each of your jobs, which `peerscope report` opens")
    finder.add_argument("--batch-id", metavar="ID", help="only this batch job, array or task")
    finder.add_argument("--user", metavar="NAME", help="for root: only this user's")

    prune = add(_prune, "remove old runs, and keep their summaries")
    prune.add_argument(
        "--older-than", metavar="DAYS", type=_number(0), required=True, help="since it last wrote"
    )
    _add_limits(prune)


def _add_limits(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--workers",
        metavar="N",
        type=_number(1),
        help=f"jobs to read at once (default: one for each processor, up to {_MOST_WORKERS})",
    )
    parser.add_argument(
        "--memory-limit",
        metavar="GB",
        type=_number(0.001),
        default=4,
        help="for reading one job, whose files may have an eighth of it (default: 4)",
    )
    parser.add_argument(
        "--time-limit",
        metavar="S",
        type=_number(0.001),
        default=5,
        help="processor time for one job, and again for each 10 MB of it (default: 5)",
    )


def _number(least: float) -> Callable[[str], float]:
    most = 10**6

    def read(text: str) -> float:
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not least <= value <= most:
            raise argparse.ArgumentTypeError(f"{text!r} is not a number from {least} to {most:,}")
        return value

    return read


def _day(text: str) -> date:
    try:
        if text.strip().isdecimal() and len(text.strip()) < 6:
            return folders.today() - timedelta(days=int(text))
        return date.fromisoformat(text.strip())
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not {_DATE_HELP}") from None


def run(args: argparse.Namespace) -> int:
    status: int = args.action(args)
    return status


def _init(args: argparse.Namespace) -> int:
    lines = site_lines(find_installation(), args.spool)
    folders.make_spool(args.spool)
    sys.stdout.buffer.write(os.fsencode(lines))
    return 0


def _find(args: argparse.Namespace) -> int:
    found = False
    for path in find(args.spool, args.batch_id, args.user):
        sys.stdout.buffer.write(os.fsencode(path) + b"\n")
        found = True
    if not found:
        whose = "" if os.geteuid() == 0 else " of yours"
        print(
            f"peerscope: {args.spool} holds no such job{whose}. A job is not there if it used no "
            "Open MPI, had a run folder, opted out, or has been pruned.",
            file=sys.stderr,
        )
    return 0 if found else _NOTHING_FOUND


def _update(index: sqlite3.Connection, args: argparse.Namespace, days: Sequence[date]) -> str:
    from peerscope.site.update import update
    from peerscope.site.workers import Limits, Workers

    folders.extend(args.spool)
    count = int(args.workers or min(len(os.sched_getaffinity(0)), _MOST_WORKERS))
    with Workers(count, Limits(int(args.memory_limit * 1e9), args.time_limit)) as workers:
        tally = update(index, args.spool, days, workers, getattr(args, "again", False))
    return (
        f"Indexed {counted(tally.indexed_jobs, 'job')}, "
        f"and skipped {counted(tally.skipped_files, 'file')}."
    )


def _index(args: argparse.Namespace) -> int:
    from peerscope.site.index import open_index

    with open_index(args.spool) as index:
        days = [args.day] if args.day else list(days_of(args.spool))
        print(_update(index, args, [day for day in days if day_folder(args.spool, day).is_dir()]))
    return 0


def _report(args: argparse.Namespace) -> int:
    from peerscope.cli import options
    from peerscope.render.site import DETAILED_GROUPS, FORMATS
    from peerscope.site.index import index_path, open_index
    from peerscope.site.queries import site_report
    from peerscope.site.update import sum_days

    if args.since > args.until:
        raise PeerscopeError(f"--since {args.since} is after --until {args.until}")
    chosen = args.format or _FORMAT_OF_SUFFIX.get(
        args.output and args.output.suffix.lower(), "text"
    )
    detailed = DETAILED_GROUPS if chosen == "html" else 0
    spool = args.spool.absolute()
    with open_index(spool) as index:
        _update(index, args, [day for day in days_of(spool) if args.since <= day <= args.until])
        sum_days(index)
        report = site_report(index, spool, args.by, args.since, args.until, detailed)
    text = FORMATS[chosen](report)
    with options.open_output(args.output, [index_path(spool)]) as stream:
        stream.write(text)
    return 0


def _prune(args: argparse.Namespace) -> int:
    from peerscope.site.index import open_index
    from peerscope.site.prune import prune

    with open_index(args.spool) as index:
        _update(index, args, list(days_of(args.spool)))
        done = prune(index, args.spool, args.older_than)
    strays = f", and {counted(done.strays, 'other file')}" if done.strays else ""
    print(f"Removed {counted(done.jobs, 'job')} of {size(done.bytes)}{strays}.")
    if done.left:
        raise PeerscopeError(
            f"{counted(done.left, 'old file')} could not be read or removed. Prune as root."
        )
    return 0
