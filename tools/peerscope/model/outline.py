"""What is known of a job that is too large to read whole."""

from dataclasses import dataclass

from peerscope.model.arrays import Ints
from peerscope.model.by_rank import ByRank
from peerscope.model.job import Launch
from peerscope.model.site import Ending


@dataclass(frozen=True)
class Outline:
    launch: Launch
    ending: Ending
    seconds: float  # of its whole life
    # For each rank that has a record, as in `Usage`; 0 if unknown.
    busy_threads: Ints
    processor: Ints
    observed: Ints
    nodes: Ints
    processors: ByRank[str]  # that it may use
