"""The arguments and the output that the commands which read a run have in common."""

import argparse
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from peerscope.errors import PeerscopeError
from peerscope.model import KINDS, Job, Kind
from peerscope.read import load
from peerscope.render.heat_maps import HeatMap
from peerscope.wording import choices, printable

RUN_HELP = "a run folder, a path from `site find`, or .prof files as a prefix, a list or a folder"


def add_run(parser: argparse.ArgumentParser, description: str = RUN_HELP) -> None:
    """RUN and --job, which `load_run` reads."""
    parser.add_argument("paths", metavar="RUN", nargs="+", type=Path, help=description)
    parser.add_argument(
        "--job", metavar="N", type=int, help="which launch in the run folder (default: the first)"
    )


def load_run(args: argparse.Namespace) -> Job:
    return load(*args.paths, job=args.job)


def kind_list(text: str) -> tuple[Kind, ...]:
    """The argument type of `--kind user,internal`."""
    known = {str(kind): kind for kind in KINDS}
    words = [word.strip().lower() for word in text.split(",")]
    for word in words:
        if word not in known:
            raise argparse.ArgumentTypeError(f"{word!r} is not one of {choices(KINDS)}")
    return tuple(dict.fromkeys(known[word] for word in words))


def add_selection(parser: argparse.ArgumentParser, several: str) -> None:
    """Which matrix to show; `several` says what a list of kinds does."""
    parser.add_argument(
        "--kind",
        metavar="K",
        type=kind_list,
        default=("user",),
        help=f"user (default), internal, collective or rma; several, with commas, are {several}",
    )
    parser.add_argument("--phase", metavar="P", help="only this phase")
    parser.add_argument("--comm", metavar="C", help="only the communicators of this name")
    parser.add_argument("--by", choices=("rank", "node"), default="rank", help="default: rank")


def add_output(parser: argparse.ArgumentParser, description: str, required: bool = False) -> None:
    parser.add_argument(
        "-o", "--output", metavar="FILE", type=Path, required=required, help=description
    )


def protect(outputs: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Refuse to write over an input, under whatever name or link."""

    def identity(path: Path) -> tuple[int, int]:
        status = path.stat()
        return status.st_dev, status.st_ino

    if existing := [path for path in outputs if path and path.is_file()]:
        read = {identity(path) for path in inputs if path.exists()}
        for path in existing:
            if identity(path) in read:
                raise PeerscopeError(f"{path} is an input, and is not overwritten")


@contextmanager
def open_output(path: Path | None, inputs: Iterable[Path]) -> Iterator[TextIO]:
    """The file, or standard output."""
    protect([path], inputs)
    if path is None:
        yield sys.stdout
    else:
        with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream:
            yield stream


def save_picture(heat_map: HeatMap, path: Path, inputs: Iterable[Path]) -> None:
    # Only a picture needs matplotlib, which is slow to import.
    from peerscope.render.heat_maps import picture

    protect([path], inputs)
    path.write_bytes(picture.as_bytes(heat_map, path))


def warn(sentences: Iterable[str], program: str = "peerscope") -> None:
    """Caveats, for a command whose output has no place for them."""
    for sentence in sentences:
        print(f"{program}: {printable(sentence)}", file=sys.stderr)


def selection_caveats(job: Job, kinds: Sequence[Kind], phase: str | None) -> list[str]:
    absent = [f"This run holds no record of {k} traffic." for k in kinds if k not in job.kinds]
    nested = job.nested_phases(phase) if phase else []
    if busy := [one for one in nested if any(job.total(kind, phase=one) for kind in kinds)]:
        absent.append(f"This leaves out the traffic of the nested phases: {choices(busy)}.")
    return job.caveats_on(kinds) + absent
