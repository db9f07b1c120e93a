"""The options of `peerscope run` and `peerscope env`, one row each."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Option:
    """A flag that sets one environment variable in the job."""

    flag: str
    variable: str
    help: str
    # An option with a metavar takes a value, which `parse` checks. Any other sets "1".
    metavar: str | None = None
    parse: Callable[[str], str] = str
    # Whether the profiler shim must be preloaded.
    shim: bool = False
    # Whether --all implies it.
    in_all: bool = False


OPTIONS: tuple[Option, ...] = ()


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        metavar="RUN",
        help="the run folder to create (default: peerscope-DATE-TIME)",
    )
    for option in OPTIONS:
        how: dict[str, Any] = {"action": "store_const", "const": "1"}
        if option.metavar:
            how = {"metavar": option.metavar, "type": option.parse}
        parser.add_argument(option.flag, dest=option.variable, help=option.help, **how)
    if implied := [option.flag for option in OPTIONS if option.in_all]:
        parser.add_argument("--all", action="store_true", help="the same as " + " ".join(implied))


def chosen_options(args: argparse.Namespace) -> dict[Option, str]:
    """The options that the user gave, with the values of their variables."""
    chosen = {}
    for option in OPTIONS:
        value = getattr(args, option.variable)
        if value is None and option.in_all and args.all:
            value = "1"
        if value is not None:
            chosen[option] = value
    return chosen
