"""A sparse matrix as the lines of a dense .mat file."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from peerscope.model.arrays import Ints


def mat_lines(size: int, rows: Ints, columns: Ints, values: Ints) -> Iterator[str]:
    """Each number is followed by a space. The cells must be in order."""
    for start, stop in pairwise(np.searchsorted(rows, np.arange(size + 1))):
        layout = np.full(size, b"0 ", "S3")
        layout[columns[start:stop]] = b"%d "
        pattern = layout.tobytes().replace(b"\0", b"").decode()
        yield pattern % tuple(values[start:stop].tolist()) + "\n"
