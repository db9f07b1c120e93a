"""scipy.sparse, imported at its first use: that is slow, and a small job's diagnosis needs none."""

from importlib import import_module
from typing import Any

csr_array: Any
coo_array: Any


def __getattr__(name: str) -> Any:
    if name not in ("csr_array", "coo_array"):
        raise AttributeError(name)
    return getattr(import_module("scipy.sparse"), name)
