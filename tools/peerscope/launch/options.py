"""The options of `peerscope run` and `peerscope env`. spec/options.txt lists them."""

import argparse
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from peerscope.launch.parameters import Setting, UserParameters
from peerscope.launch.values import checker_of
from peerscope.spec.options import OPTIONS, Option

_FLAGS = [option for option in OPTIONS if option.flag]
PROFILE = next(option for option in _FLAGS if option.name == "profile")
_OFF = ("", "0", "no", "false", "off")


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
    args: argparse.Namespace, user: UserParameters, earlier: Mapping[str, str]
) -> dict[Option, str | None]:
    """The options that the user set, with the value to export, or None if the job finds it itself.

    A flag outranks a variable, which outranks the `earlier` settings of a run that is resumed, and
    those a parameter file. Open MPI puts `--mca` and the site's override file above all of these.
    """
    chosen = {}
    for option in _FLAGS:
        value = getattr(args, option.variable)
        if value is None and option.in_all and args.all:
            value = "1"
        for variables in (user.environment, earlier):
            if value is None:
                value = _variable(option, variables)
        setting = user.get(option.parameter)
        strongest = user.above_environment(option.parameter)
        if _is_on(option, strongest.value if strongest else value, setting):
            chosen[option] = value
        elif value is not None and setting is not None:
            # Exported, so that it outranks a file on other hosts too.
            chosen[replace(option, shim=False, summary=False)] = value
    return chosen


def exported(options: Mapping[Option, str | None]) -> dict[str, str]:
    return {option.variable: value for option, value in options.items() if value is not None}


def _is_on(option: Option, value: str | None, otherwise: Setting | None) -> bool:
    if value is None:
        value = otherwise.value if otherwise else ""
    return bool(value) if option.metavar else value.lower() not in _OFF


def _variable(option: Option, variables: Mapping[str, str]) -> str | None:
    names = (option.variable, option.short_variable)
    values = [variables[name] for name in names if name in variables]
    return next(filter(None, values), "") if values else None
