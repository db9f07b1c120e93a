"""The options of `peerscope run` and `peerscope env`. spec/options.txt lists them."""

import argparse
from collections.abc import Mapping
from typing import Any

from peerscope.launch.values import checker_of
from peerscope.spec.options import OPTIONS, Option

__all__ = ["Option", "add_options", "chosen_options"]

_FLAGS = [option for option in OPTIONS if option.flag]
_OFF = ("0", "no", "false", "off")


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
    for option in _FLAGS:
        how: dict[str, Any] = {"action": "store_const", "const": option.value}
        if option.metavar:
            how = {"metavar": option.metavar, "type": checker_of(option)}
        default = f" (default: {option.default})" if option.default else ""
        parser.add_argument(option.flag, dest=option.variable, help=option.help + default, **how)
    implied = " ".join(option.flag for option in _FLAGS if option.in_all)
    parser.add_argument("--all", action="store_true", help=f"the same as {implied}")


def chosen_options(
    args: argparse.Namespace, environment: Mapping[str, str], earlier: Mapping[str, str]
) -> dict[Option, str]:
    """The options that the user gave, with the values of their variables.

    A flag outranks a variable, which outranks the `earlier` settings of a run that is resumed.
    """
    chosen = {}
    for option in _FLAGS:
        value = getattr(args, option.variable)
        if value is None and option.in_all and args.all:
            value = "1"
        if value is None:
            value = _variable(option, environment) or _variable(option, earlier)
        if value is not None and (option.metavar or value.lower() not in _OFF):
            chosen[option] = value
    return chosen


def _variable(option: Option, variables: Mapping[str, str]) -> str | None:
    return variables.get(option.variable) or variables.get(option.short_variable) or None
