"""`peerscope scale`."""

import argparse
import mimetypes
from collections.abc import Sequence
from pathlib import Path

from peerscope import progress
from peerscope.analyse import study
from peerscope.cli import options
from peerscope.errors import PeerscopeError
from peerscope.read import load_each
from peerscope.render.scale import FORMATS

_PICTURES = ("png", "svg", "pdf")
_MOST_RANKS = 2**31 - 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        metavar="RUN",
        nargs="+",
        type=Path,
        help="runs of one program on different numbers of ranks; every job in a run folder counts",
    )
    parser.add_argument(
        "--weak", action="store_true", help="the problem grows in proportion to the ranks"
    )
    parser.add_argument(
        "--predict",
        metavar="N",
        type=rank_count,
        help=f"predict traffic on N ranks (default: {study.DEFAULT_REACH} times the largest run)",
    )
    parser.add_argument(
        "--any-program", action="store_true", help="accept executables of different names"
    )
    parser.add_argument(
        "--format", choices=FORMATS, help="default: text, or what the name given to -o ends in"
    )
    options.add_output(parser, "write the result here, or draw the curves: FILE.png, .svg or .pdf")


def rank_count(text: str) -> int:
    if not (text.isdecimal() and 2 <= int(text) <= _MOST_RANKS):
        raise argparse.ArgumentTypeError(f"{text!r} is not a rank count from 2 to {_MOST_RANKS}")
    return int(text)


def run(args: argparse.Namespace) -> int:
    output = args.output
    suffix = output.suffix[1:].lower() if output else ""
    if suffix not in _PICTURES and mimetypes.types_map.get(f".{suffix}", "").startswith("image/"):
        raise PeerscopeError(f"{output}: a picture's name must end in .{', .'.join(_PICTURES)}")
    runs, inputs = _read(args.paths)
    found = study.of_runs(runs, args.weak, args.predict, args.any_program)
    if suffix in _PICTURES:
        # Only a picture needs matplotlib, which is slow to import.
        from peerscope.render.scale import curves

        options.protect([output], inputs)
        output.write_bytes(curves.as_bytes(found, output))
        output = None
    form = args.format or (suffix if suffix in FORMATS else "text")
    text = FORMATS[form](found)
    with options.open_output(output, inputs) as stream:
        stream.write(text)
    if form == "csv":
        options.warn(found.caveats)
    return 0


def _read(paths: Sequence[Path]) -> tuple[list[study.Run], list[Path]]:
    """The runs, each once however often it was named, and their files."""
    runs = {}
    inputs: list[Path] = []
    for path in progress.track(paths, "reading runs"):
        inputs += path.glob("run.json")
        for name, job in load_each(path):
            runs[(job.folder or job.inputs[0]).resolve()] = study.Run.of(str(name), job)
            inputs += job.inputs
    if not runs:
        raise PeerscopeError(f"{paths[0]} holds no MPI job")
    return list(runs.values()), inputs
