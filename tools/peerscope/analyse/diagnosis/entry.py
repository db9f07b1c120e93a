"""One cause of a slow job."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from peerscope.analyse.loss_tree import Branch
from peerscope.model.change import Change
from peerscope.model.stacks import Frame
from peerscope.wording import duration

Charges = Mapping[Branch, float]
Code = Literal[
    "hang",
    "incomplete",
    "wrong-launcher",
    "start-up",
    "shut-down",
    "shared-cores",
    "too-many-threads",
    "throttled",
    "idle-cores",
    "slow-transport",
    "imbalance",
    "serial-phase",
    "serialisation",
    "sleeping",
    "small-messages",
    "collective-algorithm",
    "placement",
    "hot-spot",
    "mpi-overhead",
    "file-io",
    "system-time",
    "memory-growth",
    "lock-contention",
    "unoptimised",
    "slow-library",
    "interpreter",
]


@dataclass(frozen=True)
class Diagnosis:
    code: Code
    title: str
    ranks: Sequence[int]  # those that cause it, ascending
    evidence: str
    advice: str
    seconds_lost: float | None = None  # how much shorter its cure would make the job
    modelled: bool = False  # the seconds rest on typical speeds, and not on this run's times alone
    is_upper_bound: bool = False  # they are the time in that code, of which a cure saves a part
    where: Frame | None = None
    from_seconds: float | None = None  # these two only if it holds for a part of the run
    to_seconds: float | None = None
    changes: Sequence[Change] = field(default=(), repr=False)  # of set-up: each may cure it
    # What a rule claims of the job's losses. `diagnose` makes `seconds_lost` of it.
    charges: Charges = field(default_factory=dict, repr=False)

    def sentence(self, job_seconds: float | None) -> str:
        """The cost, the evidence and the cure."""
        if self.seconds_lost is None or job_seconds is None:
            return f"{self.title}: {continued(self.evidence)} {self.advice}"
        cost = f"{duration(self.seconds_lost)} of {duration(job_seconds)}"
        cost = f"the cure saves at most {cost}" if self.is_upper_bound else f"about {cost}"
        return f"{self.title}: {cost}{', modelled' * self.modelled}. {self.evidence} {self.advice}"


def continued(sentence: str) -> str:
    is_word = sentence[1:2].islower() or sentence[1:2] == " "
    return sentence[:1].lower() + sentence[1:] if is_word else sentence


def listed(ranks: Iterable[int]) -> list[int]:
    found: list[int] = np.sort(ranks if isinstance(ranks, np.ndarray) else list(ranks)).tolist()
    return found


def agreeing(ranks: Sequence[int], singular: str, plural: str) -> str:
    return singular if len(ranks) == 1 else plural
