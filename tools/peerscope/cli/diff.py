"""`peerscope diff`."""

import argparse
import math
from pathlib import Path

from peerscope import parallel
from peerscope.analyse import diff, diff_set_up, diff_times
from peerscope.analyse.comparable import why_incomplete
from peerscope.analyse.digest import digested
from peerscope.cli import options
from peerscope.errors import PeerscopeError
from peerscope.model import KINDS, Job
from peerscope.read import load
from peerscope.render.diff import FORMATS, Outcome
from peerscope.render.heat_maps import subjects


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Exit status: 0 the same, 1 different, 2 trouble. With --fail-on worse, 1 means worse."
    )
    where = "a run folder, or .prof files as a prefix, a folder or one file"
    parser.add_argument("before", metavar="RUN1", type=Path, help=where)
    parser.add_argument("after", metavar="RUN2", type=Path, help="the run to compare with it")
    parser.add_argument(
        "--job",
        metavar="N[,M]",
        type=job_numbers,
        default=[None],
        help="which launch of both runs, or of each",
    )
    parser.add_argument(
        "--tolerance",
        metavar="PERCENT",
        type=percentage,
        default=0.0,
        help="ignore changes up to this share of the first run's value (default: 0)",
    )
    parser.add_argument(
        "--kind",
        metavar="K",
        type=options.kind_list,
        help="compare only these kinds (default: all)",
    )
    parser.add_argument(
        "--time-tolerance",
        metavar="PERCENT",
        type=percentage,
        help="times that change by more than this make the runs differ (default: none do)",
    )
    parser.add_argument(
        "--fail-on",
        choices=("any", "worse"),
        default="any",
        help="exit with 1 after any change (default), or only after growth beyond the tolerance",
    )
    parser.add_argument("--format", choices=FORMATS, default="text")
    parser.add_argument(
        "-o", "--plot", metavar="FILE", type=Path, help="draw the changes: FILE.png, .svg or .pdf"
    )


def job_numbers(text: str) -> list[int]:
    return [int(number) for number in text.split(",", 1)]


def percentage(text: str) -> float:
    value = float(text.removesuffix("%"))
    if not (math.isfinite(value) and value >= 0):
        raise argparse.ArgumentTypeError(f"{text!r} is not a percentage of 0 or more")
    return value


def run(args: argparse.Namespace) -> int:
    chosen = (args.before, args.job[0]), (args.after, args.job[-1])
    before, after = digests = dict(digested(_loaded(path, job)) for path, job in chosen)
    only_worse = args.fail_on == "worse"
    if only_worse:
        _require_whole(before, args.before)
        _require_whole(after, args.after)
    kinds = [kind for kind in args.kind or KINDS if kind in before.kinds and kind in after.kinds]
    if not kinds and (args.kind or not (before.profile and after.profile)):
        raise PeerscopeError(
            f"the runs do not both record {' or '.join(args.kind or ['any'])} traffic"
        )
    runs = diff.Runs(before, after, kinds, args.tolerance)
    if args.plot:
        changes = subjects.of_changes(runs, str(args.before), str(args.after))
        options.save_picture(changes, args.plot, [*before.inputs, *after.inputs])
    comparisons, caveats = diff.comparisons(runs), list(diff.caveats(runs))
    if not args.kind:
        comparisons += diff_times.of_calls(runs)
    if not args.kind or args.time_tolerance is not None:
        comparisons += diff_times.of_times(runs, digests, args.time_tolerance)
        caveats += diff_times.caveats(runs, digests, args.time_tolerance)
    settings, causes = diff_set_up.settings(digests), diff_set_up.causes(digests)
    outcome = Outcome(comparisons, settings, causes, caveats, args.tolerance, only_worse)
    print(FORMATS[args.format](outcome), end="")
    return int(outcome.fails)


def _loaded(path: Path, number: int | None) -> Job:
    parallel.release_memory()
    job = load(path, job=number)
    parallel.release_memory()
    return job


def _require_whole(job: Job, path: Path) -> None:
    """A job that died early has sent less, and would pass."""
    if gap := why_incomplete(job):
        raise PeerscopeError(
            f"the record in {path} is incomplete: {gap}. It cannot show which run is worse."
        )
