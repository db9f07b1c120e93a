"""Dispatch to a subcommand, and turn its faults into a message and an exit status."""

import argparse
import difflib
import io
import os
import re
import signal
import sys
from collections.abc import Callable, Sequence
from importlib import import_module

from peerscope import progress
from peerscope.errors import PeerscopeError

TROUBLE = 2

# Subcommand NAME lives in peerscope/cli/NAME.py, which has `add_arguments(parser)` and
# `run(args) -> int`. Only the chosen one is imported, so `run` and `env` work without NumPy.
COMMANDS = {
    "run": "run an MPI job and record its communication",
    "env": "print the settings that monitor the jobs of a batch script",
    "report": "say why a job is slow, and where its time and traffic went",
    "matrix": "print who sent how much to whom, as CSV",
    "plot": "draw the traffic as a heat map",
    "waits": "show who waits for whom, and each rank's share of the critical path",
    "tune": "try the cures that need no change of code, by running the job with each",
    "diff": "show what changed between two runs",
    "scale": "show how a code scales, from runs of several sizes",
    "place": "map ranks to nodes so that fewer bytes cross between nodes",
    "export": "write a run in another tool's format",
    "postmortem": "show what each rank of a dead or hung job was doing",
    "top": "watch a running job",
    "site": "record every job of a site, and report where its core-hours go",
    "doctor": "check that monitoring works on this machine",
}


def main(argv: Sequence[str] | None = None) -> int:
    """The `peerscope` command."""
    words = list(sys.argv[1:] if argv is None else argv)
    return guarded("peerscope", lambda: _dispatch(words))


def guarded(program: str, action: Callable[[], int]) -> int:
    """Run `action`, and report what the user can mend as one line instead of a traceback."""
    progress.terminal.set(sys.stderr if sys.stderr and sys.stderr.isatty() else None)
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        # A path need not be text in the locale's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = action()
        if sys.stdout:
            sys.stdout.flush()
        return status
    except BrokenPipeError:
        # Python flushes stdout again at exit, and would complain of the same pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except PeerscopeError as error:
        message = str(error)
    except MemoryError:
        message = (
            "out of memory. A million ranks need up to 2 GB; `place`, `export` and a profile or "
            "trace need more. Use a machine or a limit (ulimit -v) that allows that."
        )
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        message = (
            f"this command needs the Python package {package}, which {sys.executable} lacks. "
            f"Install it (on Debian, python3-{package}), or read the run on another machine."
        )
    print(f"{program}: {message}", file=sys.stderr)
    return TROUBLE


def _dispatch(words: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="peerscope", description="Exact, cheap monitoring of Open MPI jobs."
    )
    parser.add_argument(
        "--version",
        action="store_true",
        help="name peerscope's version, and the Open MPI that it was built for",
    )
    if words[:1] == ["--version"]:
        print(import_module("peerscope.launch.installation").version())
        return 0
    subparsers = parser.add_subparsers(dest="subcommand", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        if words[:1] == [name]:
            import_module(f"peerscope.cli.{name}").add_arguments(subparser)
    args, unknown = parser.parse_known_args(words)
    if unknown:
        known = re.findall(r"--\w[\w-]*", subparsers.choices[args.subcommand].format_help())
        nearest = difflib.get_close_matches(unknown[0].partition("=")[0], known, n=1)
        hint = f". Did you mean {nearest[0]}?" if nearest else ""
        parser.error(f"unrecognized arguments: {' '.join(unknown)}{hint}")
    status: int = import_module(f"peerscope.cli.{args.subcommand}").run(args)
    return status
