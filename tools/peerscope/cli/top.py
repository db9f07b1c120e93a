"""`peerscope top`: it reads what the collectors store, and never touches a rank."""

import argparse
import sys
import time

import numpy as np

from peerscope import progress
from peerscope.analyse.rates import ages, rates_between
from peerscope.cli import options
from peerscope.cli.window import seconds
from peerscope.errors import PeerscopeError
from peerscope.launch import collector
from peerscope.model import Job
from peerscope.render.top import as_text
from peerscope.wording import duration

_CLEAR_SCREEN = "\x1b[H\x1b[2J"
_SHORTEST_PAUSE = 0.1
# After this many intervals without a snapshot, and some seconds for a slow file system, a node
# counts as gone.
_SILENT_INTERVALS = 3
_SILENT_SECONDS = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_run(parser, "the run folder of a running job")
    parser.add_argument(
        "--every", metavar="S", type=seconds, default=2, help="seconds between views (default: 2)"
    )
    parser.add_argument(
        "--stalled",
        metavar="S",
        type=seconds,
        default=5,
        help="list the ranks that have begun no MPI call for this long (default: 5)",
    )
    parser.add_argument(
        "--once", action="store_true", help="print one view, with rates since the start, and exit"
    )


def run(args: argparse.Namespace) -> int:
    progress.terminal.set(None)
    shown: Job | None = None
    shown_at = time.monotonic()
    while True:
        began = time.monotonic()
        collector.refresh(args.paths[0])
        job = options.load_run(args)
        if job.folder is None:
            raise PeerscopeError("top needs a run folder: .prof files are written only at the end")
        running = job.unfinished.seen.take(~job.unfinished.seen.ended)
        interval = np.nan_to_num(running.interval).max(initial=0)
        if running and not interval:
            raise PeerscopeError("this job takes no snapshots: it was started with --interval 0")
        patience = _SILENT_INTERVALS * interval + _SILENT_SECONDS
        overdue = began - shown_at > patience
        advanced = (ages(job) > (ages(shown) if shown else 0))[running.rank]

        if shown and running and overdue and not advanced.any():
            print(f"\nNo snapshot for {duration(began - shown_at)}: the job is probably gone.")
            return 0
        if shown is None or advanced.all() or overdue:
            view = as_text(job, rates_between(shown, job), _state(job), args.stalled)
            live = sys.stdout.isatty() and not args.once
            print(_CLEAR_SCREEN if live else "\n" * bool(shown), view, sep="", end="", flush=True)
            shown, shown_at = job, began
        if args.once or not running:
            return 0
        # Reading a large run must not keep a core and the file system busy.
        time.sleep(max(args.every, _SHORTEST_PAUSE, 2 * (time.monotonic() - began)))


def _state(job: Job) -> str:
    if job.launch.completed or job.launch.has_only_gaps:
        return "finished"
    taken = job.unfinished.seen.taken[~job.unfinished.seen.ended]
    return f"as of {time.strftime('%X', time.localtime(taken.min()))}" if len(taken) else "ended"
