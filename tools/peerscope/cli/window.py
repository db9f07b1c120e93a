"""`--from` and `--to`: the traffic of a stretch of the job."""

import argparse
import math
from dataclasses import replace

from peerscope.analyse import over_time
from peerscope.cli import options
from peerscope.errors import PeerscopeError
from peerscope.model import Job, Pairs
from peerscope.read.history import record_at


def seconds(text: str) -> float:
    value = float(text)
    if not 0 <= value < math.inf:
        raise ValueError(text)
    return value


def add_window(parser: argparse.ArgumentParser) -> None:
    for flag, name in (("--from", "start"), ("--to", "stop")):
        parser.add_argument(
            flag,
            dest=name,
            metavar="S",
            type=seconds,
            help=f"{name} at the snapshot nearest to S seconds after MPI_Init began",
        )


def is_chosen(args: argparse.Namespace) -> bool:
    return args.start is not None or args.stop is not None


def pairs_in_window(job: Job, args: argparse.Namespace) -> Pairs:
    """Says on stderr which stretch it really is."""
    if args.phase is not None or args.comm is not None:
        raise PeerscopeError("--from and --to cannot be combined with --phase or --comm")
    job = over_time.with_matrices(job)
    times = over_time.times_of(job)
    if len(times) <= 2:
        raise PeerscopeError(
            "this run holds no traffic over time. That needs a run folder, and a job that lasts "
            "longer than the --interval of `peerscope run`."
        )
    asked = args.start or 0.0, math.inf if args.stop is None else args.stop
    if asked[0] >= asked[1]:
        raise PeerscopeError("--from must be less than --to")

    def nearest(wanted: float) -> float:
        return min(times, key=lambda time: abs(time - wanted))

    start, stop = (nearest(min(one, times[-1])) for one in asked)
    if start == stop:
        raise PeerscopeError(
            f"both ends are nearest to the snapshot at {start:.2f} s. The job lasted "
            f"{times[-1]:.2f} s, and its snapshots are {times[1]:.2f} s apart."
        )

    def totals_at(time: float) -> Pairs:
        then = job
        if time != times[-1]:
            then = replace(job, totals=record_at(job, over_time.samples_near(job, time)))
        return then.traffic(*args.kind, by=args.by).expanded()

    pairs = over_time.growth(totals_at(start) if start else Pairs.empty(), totals_at(stop))
    options.warn(
        [f"This is the traffic from {start:.2f} s to {stop:.2f} s.", *over_time.caveats(job)]
    )
    return pairs
