"""`peerscope site`. Only what indexes needs NumPy."""

import argparse
import math
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from peerscope.errors import PeerscopeError
from peerscope.launch.installation import find_installation
from peerscope.site import folders
from peerscope.site.find import find
from peerscope.site.settings import site_lines
from peerscope.site.unrecorded import why_unrecorded
from peerscope.wording import counted, size

if TYPE_CHECKING:
    from peerscope.site.keeper import Keeper

_FORMATS = ("text", "json", "csv", "html", "prometheus")
_FORMAT_OF_SUFFIX = {".json": "json", ".csv": "csv", ".html": "html", ".prom": "prometheus"}
_SUBJECTS = ("node", "library")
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

    init = add(_init, "make the spool, and print the lines for openmpi-mca-params.conf")
    init.add_argument(
        "--index", metavar="FOLDER", type=Path, help="keep the index there, as on a local disk"
    )

    index = add(_index, "summarise the jobs that are new or have changed")
    index.add_argument("--day", metavar="DATE", type=_day, help=f"only this day: {_DATE_HELP}")
    index.add_argument("--again", action="store_true", help="also the jobs that have not changed")
    _add_limits(index)

    report = add(
        _report, "say who loses core-hours, which nodes are slow, or which libraries are used"
    )
    report.add_argument("--since", metavar="DATE", type=_day, default=date.min, help=_DATE_HELP)
    report.add_argument("--until", metavar="DATE", type=_day, default=date.max, help="the last day")
    report.add_argument(
        "--by", choices=("application", "user", "account", *_SUBJECTS), default="application"
    )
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
        type=_number(1e-6),
        default=4,
        help="for reading one job, whose files may have five times as much (default: 4)",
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


def _say(message: str) -> None:
    print(f"peerscope: {message}", file=sys.stderr)


def _init(args: argparse.Namespace) -> int:
    from peerscope.site.index import place_index, require_locks

    lines = site_lines(find_installation(), args.spool)
    folders.make_spool(args.spool)
    if args.index:
        place_index(args.spool, args.index)
    with folders.as_owner(args.spool):
        require_locks(args.spool)
    if os.geteuid() != 0:
        _say(
            "runs are private, so this account can index only its own. For all users' jobs, run "
            "`site prune`, `index` and `report` as root. That also works under NFS's root_squash."
        )
    sys.stdout.buffer.write(os.fsencode(lines))
    return 0


def _find(args: argparse.Namespace) -> int:
    found = False
    for path in find(args.spool, args.batch_id, args.user):
        sys.stdout.buffer.write(os.fsencode(path) + b"\n")
        found = True
    if not found:
        whose = "" if os.geteuid() == 0 else " of yours"
        _say(
            f"{args.spool} holds no such job{whose}. A job is not there if it used no Open MPI, "
            "had a run folder, opted out, or has been pruned."
        )
    return 0 if found else _NOTHING_FOUND


@contextmanager
def _keeper(args: argparse.Namespace) -> Iterator["Keeper"]:
    from peerscope.site.keeper import Keeper
    from peerscope.site.workers import Limits, Workers

    count = int(args.workers or min(len(os.sched_getaffinity(0)), _MOST_WORKERS))
    limits = Limits(int(args.memory_limit * 1e9), args.time_limit)
    folders.require_owner(args.spool)
    with folders.as_owner(args.spool), Workers(count, limits) as workers:
        yield Keeper(args.spool.absolute(), workers)


def _index(args: argparse.Namespace) -> int:
    with _keeper(args) as keeper:
        tally = keeper.index(args.day or date.min, args.day or date.max, args.again)
    print(
        f"Indexed {counted(tally.indexed_jobs, 'job')}, "
        f"and skipped {counted(tally.skipped_files, 'file')}."
    )
    return 0


def _report(args: argparse.Namespace) -> int:
    from peerscope.cli import options
    from peerscope.render.site import DETAILED_GROUPS, FORMATS, surveys
    from peerscope.site.index import index_path

    if args.since > args.until:
        raise PeerscopeError(f"--since {args.since} is after --until {args.until}")
    chosen = args.format or _FORMAT_OF_SUFFIX.get(
        args.output and args.output.suffix.lower(), "text"
    )
    detailed = DETAILED_GROUPS if chosen == "html" else 0
    with _keeper(args) as keeper:
        if args.by in _SUBJECTS:
            survey = keeper.survey(args.by, args.since, args.until)
            text, not_recorded = surveys.FORMATS[chosen](survey), survey.not_recorded
        else:
            report = keeper.report(args.by, args.since, args.until, detailed)
            text, not_recorded = FORMATS[chosen](report), report.not_recorded
    for sentence in not_recorded if args.output or chosen != "text" else ():
        _say(sentence)
    with options.open_output(args.output, [index_path(args.spool)]) as stream:
        stream.write(text)
    return 0


def _prune(args: argparse.Namespace) -> int:
    with _keeper(args) as keeper:
        for sentence in why_unrecorded(args.spool):
            _say(sentence)
        done = keeper.prune(args.older_than)
    strays = f", and {counted(done.strays, 'other file')}" if done.strays else ""
    print(f"Removed {counted(done.jobs, 'job')} of {size(done.bytes)}{strays}.")
    if done.left:
        raise PeerscopeError(
            f"{counted(done.left, 'old file')} could not be read or removed, and "
            f"{'stays' if done.left == 1 else 'stay'}. Prune as root, with the newest peerscope. A "
            "run with a second hard link is not read until that has gone."
        )
    return 0
