"""`peerscope tune`."""

import argparse
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from peerscope.analyse.diagnosis import findings
from peerscope.analyse.diagnosis.spelling import OTHER_NUMBER, Spelling
from peerscope.cli.options import warn
from peerscope.errors import PeerscopeError
from peerscope.launch.folder import DESCRIPTION, claim_folder
from peerscope.model import Job
from peerscope.model.tuning import Best, Tuning
from peerscope.render import tune
from peerscope.tune.runner import Outcome, Runner
from peerscope.tune.search import MOST_RUNS, OutOfTimeError, Search
from peerscope.tune.written import written_since
from peerscope.wording import ROUNDING, choices, duration

_FORMATS = {"text": tune.as_text, "json": tune.as_json}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "peerscope tune [OPTION...] -- COMMAND..."
    parser.add_argument(
        "-o", "--output", metavar="FOLDER", help="for the runs (default: peerscope-DATE-TIME)"
    )
    parser.add_argument(
        "--budget",
        metavar="SECONDS",
        type=_seconds,
        help=f"the time for all runs (default: up to {MOST_RUNS} runs, however long)",
    )
    parser.add_argument(
        "--allow-rounding", action="store_true", help="also try other algorithms of reductions"
    )
    parser.add_argument("--yes", action="store_true", help="go on if the job writes files")
    parser.add_argument("--format", choices=_FORMATS, default="text", help="default: text")
    parser.add_argument(
        "command", metavar="COMMAND", nargs=argparse.REMAINDER, help="such as: mpirun -n 8 ./app"
    )


def _seconds(text: str) -> float:
    try:
        if 0 < (seconds := float(text)) < 1e9:
            return seconds
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds above 0")


def run(args: argparse.Namespace) -> int:
    command = args.command[1:] if args.command[:1] == ["--"] else args.command
    if not command:
        raise PeerscopeError("name the command to tune, as in: peerscope tune -- mpirun -n 8 ./app")
    deadline = args.budget and time.monotonic() + args.budget
    folder = Path(claim_folder(args.output, command, {}).name)
    limit = f"for up to {duration(args.budget)}" if args.budget else f"up to {MOST_RUNS} in all"
    warn([f"the job will run several times, {limit}. Its output goes to files in {folder}."])
    runner = Runner(command, folder)
    search = Search(runner, lambda line: warn([line]), deadline, args.allow_rounding)
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    notes, status = [], 0
    try:
        first = search.begin()
        if search.baseline.discarded:
            raise PeerscopeError(
                f"nothing can be tried, since {search.baseline.discarded}. See "
                f"{first.folder}/stderr."
            )
        runner.major = Spelling.of(first.jobs[0]).major
        if not search.has_cures:
            notes += ["No change of set-up is worth trying.", *findings(first.jobs[0])[:1]]
        elif not args.yes:
            _ask_leave(first, folder / DESCRIPTION)
        search.go_on()
    except OutOfTimeError:
        notes.append("The budget ran out before all was tried and repeated.")
    except KeyboardInterrupt:
        notes.append("It was interrupted before all was tried and repeated.")
        status = 128 + signal.SIGINT
    best = _best(search, runner)
    found = Tuning(search.baseline, search.trials, best, [*notes, *_notes(search, best)])
    sys.stdout.write(_FORMATS[args.format](_with_warm_baseline(found)))
    return status


def _ask_leave(first: Outcome, mark: Path) -> None:
    seen = [name for job in first.jobs for name in job.set_up.files.values()]
    files = list(map(str, written_since(mark, first.command, seen)))
    if not files and not any(map(_has_written, first.jobs)):
        return
    what = choices(files) if files else "files outside the working folder"
    wrote = f"the job wrote {what}. Running it again may overwrite them"
    if not (sys.stdin and sys.stdin.isatty()):
        raise PeerscopeError(f"{wrote}: add --yes if that is all right.")
    warn([f"{wrote}. Go on? [y/N]"])
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise PeerscopeError("nothing was tried.")


def _has_written(job: Job) -> bool:
    return job.set_up.wrote_files


def _best(search: Search, runner: Runner) -> Best | None:
    if search.leader is None or (error := search.error_of_win()) is None:
        return None
    change = search.leader.change
    rules = runner.folder.absolute() / "rules.conf" if change.rules else None
    return Best(search.leader, runner.command_with(change), error, rules)


def _with_warm_baseline(found: Tuning) -> Tuning:
    """Its first run may have filled caches, and is left out if there are others."""
    runs: Sequence[float] = found.baseline.runs
    return replace(found, baseline=replace(found.baseline, runs=list(runs[1:] or runs)))


def _notes(search: Search, best: Best | None) -> Iterator[str]:
    if search.baseline.discarded:
        yield (
            f"The job does not repeat: the second time, {search.baseline.discarded}. If it resumes "
            "from a checkpoint, let the command remove that first."
        )
    elif search.leader and not best and not search.leader.discarded:
        yield f"This looked faster, but the runs do not prove it: {search.leader.change.title}."
    change = best.trial.change if best else None
    if change and change.rules:
        yield (
            "The rules are safe for the operations and datatypes that this job used, and no others."
        )
    if change and change.changes_rounding:
        yield ROUNDING
    if change and change.changes_threads:
        yield OTHER_NUMBER.format("threads")
    if search.withheld:
        yield (
            "With --allow-rounding it would try other algorithms for "
            f"{choices(sorted(search.withheld))}."
        )
