"""`peerscope matrix`."""

import argparse
import csv

from peerscope import progress
from peerscope.cli import options, window

_ROWS_AT_ONCE = 100_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_run(parser)
    options.add_selection(parser, several="added up")
    window.add_window(parser)
    options.add_output(parser, "write the CSV here instead of to standard output")


def run(args: argparse.Namespace) -> int:
    job = options.load_run(args)
    if window.is_chosen(args):
        pairs = window.pairs_in_window(job, args)
    else:
        pairs = job.traffic(*args.kind, phase=args.phase, comm=args.comm, by=args.by).expanded()
    options.warn(options.selection_caveats(job, args.kind))
    with options.open_output(args.output, job.inputs) as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(["source", "destination", "bytes", "messages"])
        starts = range(0, len(pairs), _ROWS_AT_ONCE)
        for start in starts if stream.isatty() else progress.track(starts, "writing"):
            part = pairs.take(slice(start, start + _ROWS_AT_ONCE))
            columns = [column.tolist() for column in part.columns()]
            if args.by == "node":
                labels = job.node_labels
                columns[:2] = [[labels[node] for node in nodes] for nodes in columns[:2]]
            writer.writerows(zip(*columns, strict=True))
    return 0
