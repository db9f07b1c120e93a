"""`aggregate_profile`, with the arguments and output of the built-in monitoring's script."""

import argparse
import codecs
import os
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from peerscope.cli.main import guarded
from peerscope.errors import PeerscopeError

_PROGRAM = "aggregate_profile"


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog=_PROGRAM, description="Merge NAME_<phase>.<rank>.prof into NAME_<phase>.prof."
    )
    parser.add_argument("names", metavar="NAME", nargs="+", help="such as prof/phase")
    return max([guarded(_PROGRAM, partial(_aggregate, n)) for n in parser.parse_args(argv).names])


def _aggregate(name: str) -> int:
    # Imported here, where a missing NumPy becomes a message.
    from peerscope.compat.read_prof import rank_of

    folder, prefix = os.path.split(name)
    # No dot in a phase: the merged file of phase "1.5" would pass for rank 5 of phase 1.
    pattern = re.compile(re.escape(prefix) + r"_([^.]+)[._][0-9]+\.prof")
    phases: dict[str, list[tuple[int, Path]]] = {}
    for path in Path(folder).glob("*.prof"):
        if (named := pattern.fullmatch(path.name)) and (rank := rank_of(path)) is not None:
            phases.setdefault(named[1], []).append((rank, path))
    if not phases:
        raise PeerscopeError(f"no file is named {name}_<phase>.<rank>.prof, or with _<rank>")
    status = 0
    for phase in sorted(phases, key=lambda phase: (len(phase), phase)):
        paths = [path for _, path in sorted(phases[phase])]
        merge = partial(_merge, paths, Path(f"{name}_{phase}.prof"))
        status = max(status, guarded(_PROGRAM, merge))
    return status


def _merge(paths: list[Path], output: Path) -> int:
    from peerscope.cli import options
    from peerscope.compat.prof_lines import read_text
    from peerscope.compat.read_prof import read_prof_files

    job = read_prof_files(paths)
    options.protect([output], paths)
    options.warn((f"{output}: {one}" for one in job.caveats_on(["user"])), _PROGRAM)
    print(f"Building {output}")
    with output.open("wb") as stream:
        stream.writelines(read_text(path).removeprefix(codecs.BOM_UTF8) for path in paths)
    return 0
