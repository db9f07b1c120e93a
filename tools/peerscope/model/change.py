"""A change to how a job is started."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Rule:
    """One of coll/tuned's algorithms for a routine."""

    number: int
    segment_bytes: int = 0
    from_bytes: int = 0  # smaller calls keep Open MPI's own choice


@dataclass(frozen=True)
class Change:
    title: str
    parameters: Mapping[str, str] = field(default_factory=dict)  # of MCA
    variables: Mapping[str, str] = field(default_factory=dict)
    binding: int | Literal["none"] | None = None  # the cores for each rank
    rules: Mapping[str, Rule] = field(default_factory=dict)  # by routine
    changes_threads: bool = False
    changes_rounding: bool = False  # of MPI's reductions

    def then(self, other: "Change") -> "Change":
        return Change(
            " + ".join(filter(None, (self.title, other.title))),
            {**self.parameters, **other.parameters},
            {**self.variables, **other.variables},
            other.binding or self.binding,
            {**self.rules, **other.rules},
            self.changes_threads or other.changes_threads,
            self.changes_rounding or other.changes_rounding,
        )


UNCHANGED = Change("")
