"""Checks the values of the profiler's options before the job starts."""

import argparse
import difflib
import re

from peerscope.launch.installation import LIBRARIES

HIGHEST_LOG_LIMIT = 10_000_000

# The profiler measures between these, and never sees them as calls.
_BOUNDS = ("MPI_Init", "MPI_Init_thread", "MPI_Finalize", "MPI_Abort")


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


def log_limit(text: str) -> str:
    if not re.fullmatch(r"\s*[0-9]{1,18}\s*", text) or int(text) > HIGHEST_LOG_LIMIT:
        raise argparse.ArgumentTypeError(f"{text!r} is not a count from 0 to {HIGHEST_LOG_LIMIT}")
    return str(int(text))


def patterns(text: str) -> str:
    if not text.strip(", "):
        raise argparse.ArgumentTypeError("name the files with a pattern, as in '*.restart'")
    return text


def _bare(name: str) -> str:
    return re.sub(r"^mpix?_", "", name.lower())
