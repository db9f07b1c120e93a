"""Read and analyse what peerscope recorded of an MPI job.

`peerscope.load(path)` gives a `Job`, whose matrices are SciPy arrays.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from peerscope.errors import PeerscopeError

if TYPE_CHECKING:
    from peerscope.model import Job
    from peerscope.read import load

__all__ = ["Job", "PeerscopeError", "load"]

# Resolved on first use: `peerscope run` imports this package on nodes that may lack NumPy.
_LAZY = {"Job": "peerscope.model", "load": "peerscope.read"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name in _LAZY:
            return getattr(import_module(_LAZY[name]), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
