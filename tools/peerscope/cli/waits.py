"""`peerscope waits`."""

import argparse
import csv
import os
import sys

from peerscope.analyse.diagnosis import findings
from peerscope.analyse.waits import by_routine
from peerscope.cli import options
from peerscope.errors import PeerscopeError
from peerscope.model import KINDS, Job
from peerscope.model.critical_path import CriticalPath
from peerscope.render.blocks import Sentences
from peerscope.render.heat_maps import subjects, text
from peerscope.render.report import as_json
from peerscope.render.sections import CRITICAL_PATH_SECTIONS, caveats, delays, waits
from peerscope.render.text import render_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_run(parser, "the folder of a run with --critical-path")
    parser.add_argument("--format", choices=("text", "json", "csv"), default="text")
    parser.add_argument(
        "--rows", metavar="N", type=row_count, default=15, help="of each text table (default: 15)"
    )
    options.add_output(parser, "also draw the heat map: FILE.png, FILE.svg or FILE.pdf")


def row_count(text: str) -> int:
    if not (text.isdecimal() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def run(args: argparse.Namespace) -> int:
    job = options.load_run(args)
    if (path := job.critical_path) is None:
        lost = " ".join(one for one in job.missing if "critical path" in one)
        cure = job.why_no_times(lost or "Measure them with `run --critical-path`.")
        options.warn(one for one in job.caveats if one not in cure)
        raise PeerscopeError(f"this run has no waits. {cure}")
    if args.output:
        options.save_picture(subjects.of_waits(path, job.ranks), args.output, job.inputs)

    if args.format == "json":
        print(*as_json(job, [*CRITICAL_PATH_SECTIONS, caveats.SECTION]), sep="", end="")
        return 0
    if args.format == "csv":
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(["rank", "on", "routine", "seconds"])
        writer.writerows(
            (wait.rank, wait.on, wait.routine, f"{wait.seconds:.9f}") for wait in by_routine(path)
        )
    else:
        _print_text(job, path, args.rows)
    options.warn(job.caveats_on(KINDS))
    return 0


def _print_text(job: Job, path: CriticalPath, rows: int) -> None:
    print(
        render_text(
            [
                ("Diagnosis", [Sentences(findings(job))]),
                (delays.SECTION.title, delays.blocks(job, rows)),
                (waits.TOTALS.title, waits.total_blocks(job, rows)),
                (waits.SECTION.title, waits.wait_blocks(job, rows)),
                (waits.SHARES.title, waits.share_blocks(job, rows)),
            ]
        )
    )
    coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    for line in text.lines(subjects.of_waits(path, job.ranks, text.SIDE), coloured):
        print(line)
