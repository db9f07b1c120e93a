"""The options of `peerscope run` and `peerscope env`, one row each."""

import argparse
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from peerscope.launch import collector, profiler_values, trace_values


@dataclass(frozen=True)
class Option:
    """A flag that sets one environment variable in the job."""

    flag: str
    variable: str
    help: str
    # An option with a metavar takes a value, which `parse` checks. Any other sets `value`.
    metavar: str | None = None
    parse: Callable[[str], str] = str
    value: str = "1"
    # Whether the profiler shim must be preloaded.
    shim: bool = False
    # Whether --all implies it.
    in_all: bool = False
    # Whether `run` ends with a summary and a heat map.
    summary: bool = False


_SHIM = "OMPI_MCA_peerscope_"
_OFF = ("0", "no", "false", "off")

OPTIONS: tuple[Option, ...] = (
    Option(
        "--interval",
        "OMPI_MCA_pml_monitoring_interval",
        "the time between snapshots of the running job (default: 10; 0 for none)",
        metavar="SECONDS",
        parse=collector.interval,
    ),
    Option(
        "--profile",
        _SHIM + "profile",
        "measure the time in each MPI routine and phase",
        shim=True,
        in_all=True,
        summary=True,
    ),
    Option(
        "--call-sites",
        _SHIM + "call_sites",
        "profile by function, file and line",
        shim=True,
        summary=True,
    ),
    Option(
        "--log-calls",
        _SHIM + "log_calls",
        "profile, and log each call of these routines, such as MPI_Send,MPI_Wait",
        metavar="ROUTINES",
        parse=profiler_values.routine_list,
        shim=True,
        summary=True,
    ),
    Option(
        "--log-limit",
        _SHIM + "log_limit",
        "log at most this many calls on each rank (default: 10000)",
        metavar="N",
        parse=profiler_values.log_limit,
    ),
    Option(
        "--start-stopped",
        _SHIM + "start_stopped",
        "profile only from MPI_Pcontrol(1) on",
        shim=True,
        summary=True,
    ),
    Option(
        "--phase-every",
        _SHIM + "phase_every",
        "profile, and start a new phase after every N calls of a routine",
        metavar="ROUTINE:N",
        parse=profiler_values.routine_and_period,
        shim=True,
        summary=True,
    ),
    Option(
        "--trace",
        _SHIM + "trace",
        "record when each call and message happened, for export and the HTML timeline",
        shim=True,
        in_all=True,
    ),
    Option(
        "--trace-limit",
        _SHIM + "trace_limit",
        "with --trace, stop a rank's trace at this size (default: 500MB)",
        metavar="SIZE",
        parse=trace_values.size,
    ),
    Option(
        "--sync-interval",
        _SHIM + "sync_interval",
        "with --trace, compare the clocks again after this time (default: 120)",
        metavar="SECONDS",
        parse=trace_values.seconds,
    ),
    Option(
        "--critical-path",
        _SHIM + "critical_path",
        "profile, and find the critical path, the efficiencies and who waits for whom",
        shim=True,
        in_all=True,
        summary=True,
    ),
    Option(
        "--skip-serial",
        _SHIM + "skip_serial",
        "as --critical-path, but only inside OpenMP's parallel regions",
        shim=True,
        summary=True,
    ),
    Option(
        "--peak-memory",
        _SHIM + "peak_memory",
        "as --critical-path, and each rank prints its peak memory at the end",
        shim=True,
        summary=True,
    ),
    Option(
        "--verbose",
        _SHIM + "verbose",
        "as --critical-path, and each rank prints its own figures at the end",
        shim=True,
        summary=True,
    ),
    Option(
        "--timing",
        "PEERSCOPE_TIMING",
        "print and record init, checkpoints, restarts, suspends and the end",
        shim=True,
        in_all=True,
    ),
    Option(
        "--timing-all-ranks",
        "PEERSCOPE_TIMING",
        "the same, with every rank printing even above 16 ranks",
        value="all",
        shim=True,
    ),
    Option(
        "--checkpoint-files",
        _SHIM + "checkpoint_files",
        "as --timing, and time the writing and reading of the files that match",
        metavar="GLOB",
        parse=profiler_values.patterns,
        shim=True,
    ),
)


def add_options(parser: argparse.ArgumentParser) -> None:
    folder = parser.add_mutually_exclusive_group()
    folder.add_argument(
        "-o",
        "--output",
        metavar="RUN",
        help="the run folder to create (default: peerscope-DATE-TIME)",
    )
    folder.add_argument(
        "--resume", metavar="RUN", help="add to this run after a restart, with its first settings"
    )
    for option in OPTIONS:
        how: dict[str, Any] = {"action": "store_const", "const": option.value}
        if option.metavar:
            how = {"metavar": option.metavar, "type": option.parse}
        parser.add_argument(option.flag, dest=option.variable, help=option.help, **how)
    if implied := [option.flag for option in OPTIONS if option.in_all]:
        parser.add_argument("--all", action="store_true", help="the same as " + " ".join(implied))


def chosen_options(
    args: argparse.Namespace, environment: Mapping[str, str], earlier: Mapping[str, str]
) -> dict[Option, str]:
    """The options that the user gave, with the values of their variables.

    A flag outranks a variable, which outranks the `earlier` settings of a run that is resumed.
    """
    chosen = {}
    for option in OPTIONS:
        value = getattr(args, option.variable)
        if value is None and option.in_all and args.all:
            value = "1"
        if value is None:
            value = _from_environment(option, environment) or earlier.get(option.variable)
        if value is not None and (option.metavar or value.lower() not in _OFF):
            chosen[option] = value
    return chosen


def _from_environment(option: Option, environment: Mapping[str, str]) -> str | None:
    short = "PEERSCOPE_" + option.variable.removeprefix(_SHIM).upper()
    return environment.get(option.variable) or environment.get(short)
