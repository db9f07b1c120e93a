"""`profile2mat`, with the arguments and output of the built-in monitoring's script."""

import argparse
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from peerscope.cli.main import guarded
from peerscope.errors import PeerscopeError

_PROGRAM = "profile2mat"


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog=_PROGRAM,
        description="Write the symmetric, halved matrices "
        "FILE_{size,msg,avg}_{all,external,internal,osc,coll}.mat of each FILE.prof.",
    )
    parser.add_argument(
        "paths",
        metavar="FILE.prof",
        nargs="+",
        type=Path,
        help="the lines of one or many ranks; or a prefix, a folder of .prof files or a run folder",
    )
    paths = parser.parse_args(argv).paths
    # One bad file does not keep the others from being converted.
    return max([guarded(_PROGRAM, partial(_convert, path, paths)) for path in paths])


def _convert(path: Path, arguments: Sequence[Path]) -> int:
    # Imported here, where a missing NumPy becomes a message.
    from peerscope.cli import options
    from peerscope.compat.read_mat import MAX_DENSE_RANKS
    from peerscope.compat.symmetric import symmetric_matrices
    from peerscope.compat.write_mat import mat_lines
    from peerscope.model import SENT_KINDS
    from peerscope.read import load

    job = load(path)
    if job.ranks > MAX_DENSE_RANKS:
        raise PeerscopeError(
            f"{path} has {job.ranks:,} ranks, and dense matrices stop at {MAX_DENSE_RANKS:,}. "
            "`peerscope matrix` writes sparse ones."
        )
    options.warn((f"{path}: {one}" for one in job.caveats_on(SENT_KINDS)), _PROGRAM)
    stem = str(path if path.name not in ("", "..") else path.resolve()).removesuffix(".prof")
    for matrices in symmetric_matrices(job):
        print(f"{path} -> {matrices.suffix}")
        for name, values in matrices.values.items():
            output = Path(f"{stem}_{name}_{matrices.suffix}.mat")
            with options.open_output(output, [*job.inputs, *arguments]) as stream:
                stream.writelines(mat_lines(matrices.size, matrices.rows, matrices.columns, values))
            print(output)
        print()
    return 0
