"""Read and analyse what peerscope recorded of an MPI job.

`peerscope.load(path)` gives a `Job`, with its matrices, times, efficiencies, waits and diagnosis.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from peerscope.errors import PeerscopeError

if TYPE_CHECKING:
    from peerscope.analyse.diagnosis import Diagnosis
    from peerscope.analyse.functions import Function, Library, Pause
    from peerscope.analyse.losses import CoreHours
    from peerscope.analyse.times import CallSum
    from peerscope.analyse.waits import Wait, WaitedFor
    from peerscope.api import Efficiency, Job, load
    from peerscope.model.breakdown import Breakdown
    from peerscope.model.critical_path import Delay
    from peerscope.model.rank_times import RankTimes

__version__ = "0.1.0"
__all__ = [
    "Breakdown",
    "CallSum",
    "CoreHours",
    "Delay",
    "Diagnosis",
    "Efficiency",
    "Function",
    "Job",
    "Library",
    "Pause",
    "PeerscopeError",
    "RankTimes",
    "Wait",
    "WaitedFor",
    "load",
]

if not TYPE_CHECKING:
    # Resolved on first use: `peerscope run` imports this package on nodes that may lack NumPy.
    def __getattr__(name: str) -> object:
        if name in __all__:
            return getattr(import_module("peerscope.api"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
