"""Checks the values of options before the job starts."""

import argparse
import contextlib
import difflib
import re
from collections.abc import Callable
from functools import partial

from peerscope.launch.installation import LIBRARIES
from peerscope.spec.options import Option

_NUMBER = r"\s*([0-9]{1,18}\.?[0-9]{0,18}|\.[0-9]{1,18})\s*"
_FACTORS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9}
_SMALLEST_LIMIT = 10**4

# The profiler measures between these, and never sees them as calls.
_BOUNDS = ("MPI_Init", "MPI_Init_thread", "MPI_Finalize", "MPI_Abort")


def checker_of(option: Option) -> Callable[[str], str]:
    """It gives the value in the form that the job gets, or raises ArgumentTypeError."""
    checkers: dict[str, Callable[[str], str]] = {
        "count": partial(count, most=option.most or 10**18),
        "interval": interval,
        "patterns": patterns,
        "routine_and_period": routine_and_period,
        "routines": routine_list,
        "seconds": seconds,
        "size": size,
        "text": str,
    }
    return checkers[option.type]


def routine(text: str) -> str:
    """The routine's proper name. Case and the MPI_ prefix do not matter."""
    listing = LIBRARIES / "routines.txt"
    if not listing.is_file():
        return text
    names = {_bare(name): name for name in listing.read_text().split()}
    if _bare(text) not in names:
        nearest = difflib.get_close_matches(_bare(text), names, n=1, cutoff=0)[0]
        raise argparse.ArgumentTypeError(
            f"{text} is no MPI routine. Did you mean {names[nearest]}?"
        )
    if (name := names[_bare(text)]) in _BOUNDS:
        raise argparse.ArgumentTypeError(f"{name} lies outside the profile. Time it with --timing.")
    return name


def routine_list(text: str) -> str:
    if not (words := re.findall(r"[^,;\s]+", text)):
        raise argparse.ArgumentTypeError("name one or more routines, as in MPI_Send,MPI_Wait")
    return ",".join(map(routine, words))


def routine_and_period(text: str) -> str:
    found = re.fullmatch(r"\s*(\w+)\s*(?::\s*0*([1-9][0-9]{0,17}))?\s*", text)
    if found is None:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a routine and a count of 1 or more, as in MPI_Allreduce:100"
        )
    return f"{routine(found[1])}:{found[2] or 1}"


def count(text: str, most: int) -> str:
    if not re.fullmatch(r"\s*[0-9]{1,18}\s*", text) or int(text) > most:
        raise argparse.ArgumentTypeError(f"{text!r} is not a count from 0 to {most}")
    return str(int(text))


def patterns(text: str) -> str:
    if not text.strip(", "):
        raise argparse.ArgumentTypeError("name the files with a pattern, as in '*.restart'")
    return text


def size(text: str) -> str:
    found = re.fullmatch(rf"{_NUMBER}([kmg]?)b?\s*", text.lower())
    if not found or (amount := round(float(found[1]) * _FACTORS[found[2]])) < _SMALLEST_LIMIT:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size of 10kB or more, such as 2GB")
    return str(amount)


def seconds(text: str) -> str:
    found = re.fullmatch(rf"{_NUMBER}s?\s*", text.lower())
    if not found or not float(found[1]):
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive time, such as 60 or 0.5")
    return found[1]


def interval(text: str) -> str:
    with contextlib.suppress(ValueError):
        if (time := float(text)) == 0 or 0.01 <= time <= 1e6:
            return repr(time)
    raise argparse.ArgumentTypeError(
        f"{text!r} is not a number of seconds from 0.01 to 1000000, or 0 for no snapshots"
    )


def _bare(name: str) -> str:
    return re.sub(r"^mpix?_", "", name.lower())
