"""`peerscope export`."""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np

from peerscope import progress
from peerscope.analyse.code import code_of
from peerscope.cli import export_trace, options
from peerscope.compat.read_prof import rank_files
from peerscope.compat.write_prof import ProfFiles
from peerscope.errors import PeerscopeError
from peerscope.model import SENT_KINDS, Job
from peerscope.render.folded import folded


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_run(parser)
    parser.add_argument("--format", choices=EXPORTERS, required=True)
    parser.add_argument("--phase", metavar="P", help="prof: only this phase")
    parser.add_argument(
        "-o",
        "--output",
        metavar="PATH",
        help="folded: a FILE, by default standard output; "
        "otf2: a folder for traces.otf2, or NAME.otf2; perfetto: FILE.json or FILE.json.gz; "
        "prof: the PREFIX of PREFIX.<rank>.prof, a folder for them, or one FILE.prof for all",
    )


def run(args: argparse.Namespace) -> int:
    if args.output is None and args.format != "folded":
        raise PeerscopeError(f"--format {args.format} needs -o PATH")
    job = options.load_run(args)
    EXPORTERS[args.format](job, args)
    options.warn(job.caveats_on(SENT_KINDS))
    return 0


def _export_prof(job: Job, args: argparse.Namespace) -> None:
    files = ProfFiles(job, args.phase)
    ranks = np.flatnonzero(job.recorded).tolist()
    output = Path(args.output)
    if output.is_dir() or args.output.endswith("/"):
        output /= "monitoring"
    targets = {Path(f"{output}.{rank}.prof"): [rank] for rank in ranks}
    if output.suffix == ".prof":
        targets = {output: ranks}
    options.protect(targets, job.inputs)
    if stale := [path for path in rank_files(output) if path not in targets]:
        raise PeerscopeError(
            f"{stale[0]} would be taken for part of this run: remove it, or choose another prefix"
        )
    output.parent.mkdir(parents=True, exist_ok=True)
    for path in progress.track(list(targets), "writing"):
        with path.open("w", encoding="utf-8") as stream:
            stream.writelines(map(files.text, targets[path]))


def _export_folded(job: Job, args: argparse.Namespace) -> None:
    if (code := code_of(job)) is None or not len(code.times):
        raise PeerscopeError(
            "this run has no stacks: it was too short, or they were not sampled. "
            "`peerscope doctor` says whether they can be."
        )
    with options.open_output(args.output and Path(args.output), job.inputs) as stream:
        stream.writelines(sorted(folded(code)))


EXPORTERS: dict[str, Callable[[Job, argparse.Namespace], None]] = {
    "folded": _export_folded,
    "otf2": export_trace.export_otf2,
    "perfetto": export_trace.export_perfetto,
    "prof": _export_prof,
}
