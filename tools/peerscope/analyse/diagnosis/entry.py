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
# For readers who see a code without its job.
MEANINGS: Mapping[str, str] = {
    "hang": "ranks waited for each other for good",
    "incomplete": "the job crashed, was killed or still runs",
    "wrong-launcher": "each process became a job of one rank",
    "start-up": "much time went before the end of MPI_Init",
    "shut-down": "MPI_Finalize took long",
    "shared-cores": "ranks waited for processors that others had",
    "too-many-threads": "a rank had more busy threads than cores",
    "throttled": "a CPU quota or a signal kept stopping ranks",
    "idle-cores": "allocated cores were left unused",
    "slow-transport": "messages took a slower way than they could",
    "imbalance": "some ranks had more work than others",
    "serial-phase": "one rank worked while all others waited",
    "serialisation": "the ranks worked in turn",
    "sleeping": "the others waited for a rank that slept",
    "small-messages": "very many tiny messages or collectives",
    "collective-algorithm": "a collective's algorithm did not suit the job",
    "placement": "ranks that talk much were on different nodes",
    "hot-spot": "one rank or pair carried most of the traffic",
    "mpi-overhead": "MPI itself computed: matching, packing or set-up",
    "file-io": "input or output held up the job",
    "system-time": "page faults or system calls",
    "memory-growth": "a rank's memory kept rising",
    "lock-contention": "a rank's threads waited for each other",
    "unoptimised": "the hot code was built without optimisation",
    "slow-library": "a library that has a much faster replacement",
    "interpreter": "the time went to Python's own loops",
}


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
