"""`peerscope matrix`."""

import argparse
import csv

import numpy as np

from peerscope import progress
from peerscope.cli import options, window
from peerscope.model import Traffic
from peerscope.model.arrays import rows_of

_ROWS_AT_ONCE = 100_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_run(parser)
    options.add_selection(parser, several="added up")
    window.add_window(parser)
    options.add_output(parser, "write the CSV here instead of to standard output")


def run(args: argparse.Namespace) -> int:
    job = options.load_run(args)
    if window.is_chosen(args):
        traffic = Traffic.of_pairs(job.ranks, window.pairs_in_window(job, args))
    else:
        traffic = job.traffic(*args.kind, phase=args.phase, comm=args.comm, by=args.by).in_cells()
    options.warn(options.selection_caveats(job, args.kind, args.phase))
    with options.open_output(args.output, job.inputs) as stream:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(["source", "destination", "bytes", "messages"])
        if stream.isatty():
            progress.terminal.set(None)
        labels = np.array(job.node_labels, object)
        for pairs in traffic.each_part(lambda pairs: pairs):
            for start in range(0, len(pairs), _ROWS_AT_ONCE):
                columns = pairs.take(slice(start, start + _ROWS_AT_ONCE)).columns()
                if args.by == "node":
                    writer.writerows(rows_of(*(labels[one] for one in columns[:2]), *columns[2:]))
                else:  # three times as quick
                    numbers = np.column_stack(columns)
                    stream.write("%d,%d,%d,%d\n" * len(numbers) % tuple(numbers.ravel().tolist()))
    return 0
