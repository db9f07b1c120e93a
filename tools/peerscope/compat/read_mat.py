"""Read a .mat file: a square of numbers, one row a line."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from peerscope.errors import PeerscopeError

# A dense matrix of this many ranks takes 800 MB.
MAX_DENSE_RANKS = 10_000


def read_mat(path: Path) -> NDArray[np.float64]:
    """The matrix. Blank lines and lines that start with # are skipped."""
    matrix = np.zeros((0, 0))
    rows = 0
    with path.open(encoding="utf-8-sig", errors="replace") as lines:
        for number, line in enumerate(lines, 1):
            words = line.partition("#")[0].split()
            if not words:
                continue
            where = f"{path}:{number}"
            if len(words) > MAX_DENSE_RANKS:
                raise PeerscopeError(f"{where}: the limit is {MAX_DENSE_RANKS:,} columns")
            values = _numbers(words, where)
            if not rows:
                matrix = np.zeros((len(words), len(words)))
            if len(words) != len(matrix) or rows == len(matrix):
                raise PeerscopeError(
                    f"{where}: the matrix is not square: its first row has {len(matrix)} numbers, "
                    f"and this is row {rows + 1}, with {len(words)}"
                )
            matrix[rows] = values
            rows += 1
    if not rows:
        raise PeerscopeError(f"{path} holds no matrix")
    if rows < len(matrix):
        raise PeerscopeError(f"{path} is cut off: it has {rows} rows of {len(matrix)} numbers")
    return matrix


def _numbers(words: list[str], where: str) -> NDArray[np.float64]:
    try:
        values = np.array(words, np.float64)
    except ValueError as error:
        word = re.sub(r"^.*?: ", "", str(error))[:40]
        raise PeerscopeError(f"{where}: {word} is not a number; separate them by spaces") from error
    if not (np.isfinite(values) & (values >= 0)).all():
        raise PeerscopeError(f"{where}: a value is negative or not finite")
    return values
