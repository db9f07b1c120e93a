"""Which component and algorithm served the collectives."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Served:
    """The calls of one routine and range of sizes that one algorithm served, on all ranks."""

    routine: str
    component: str
    algorithm: str | None  # None if it could not be told
    min_bytes: int  # of one block
    max_bytes: int | None  # None for any size
    calls: int
    seconds: float  # of the mean rank
    messages: int | None  # the internal traffic that they caused; None if it cannot be told apart
    bytes: int | None

    @property
    def server(self) -> str:
        """Such as `tuned's ring`."""
        return f"{self.component}'s {self.algorithm}" if self.algorithm else self.component


@dataclass(frozen=True)
class Algorithms:
    served: Sequence[Served] = ()  # by routine, then by size
    sees_fallbacks: bool = True  # or else an algorithm may have handed its calls on to another
    # What makes some algorithms wrong, if they are forced. Both are True if they are not known.
    has_ordered_operation: bool = True  # one that does not commute
    has_odd_elements: bool = True  # a broadcast's, that do not divide a segment
