"""How the uses of a rank's time look, in the bar of core-hours and in the picture of the ranks."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from peerscope.analyse.uses import Use


class Look(NamedTuple):
    name: str
    colour: str
    letter: str  # in text
    ink: str = "white"  # for figures on that colour


# Computing is dark and MPI light, so that one slow rank stands out, in grey too.
LOOKS: dict[Use, Look] = {
    "computing": Look("computing", "#24764a", "#"),
    "mpi": Look("in MPI", "#9cc3ec", "=", "#1f2328"),
    "mpi_io": Look("in MPI-IO", "#8c613c", "+"),
    "processor_wait": Look("waiting for a processor", "#c95f16", "~"),
    "finished": Look("ended before other ranks", "#8b6bb1", "."),
    "unused": Look("cores left unused", "#737c86", "_"),
}

# A use with less of the time than this is not drawn.
LEAST_SHARE = 0.005


def text_bar(shares: Mapping[Use, float], width: int) -> str:
    edges = np.rint(np.cumsum([0, *shares.values()]) * width).astype(int)
    return "".join(LOOKS[use].letter * n for use, n in zip(shares, np.diff(edges), strict=True))
