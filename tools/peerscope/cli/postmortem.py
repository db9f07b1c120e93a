"""`peerscope postmortem`."""

import argparse

from peerscope.analyse.hangs import find_hangs
from peerscope.cli import options
from peerscope.launch import collector
from peerscope.render.postmortem import as_json, as_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_run(parser, "the run folder of a dead or hung job")
    parser.add_argument("--format", choices=("text", "json"), default="text")
    parser.add_argument("--full", action="store_true", help="every rank, group and frame")


def run(args: argparse.Namespace) -> int:
    collector.refresh(args.paths[0])
    job = options.load_run(args)
    hangs = find_hangs(job)
    for text in as_json(job, hangs) if args.format == "json" else [as_text(job, hangs, args.full)]:
        print(text, end="")
    return 0
