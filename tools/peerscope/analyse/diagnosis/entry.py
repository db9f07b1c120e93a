"""One cause of a slow job."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from peerscope.wording import duration

Code = Literal[
    "hang",
    "incomplete",
    "shared-cores",
    "too-many-threads",
    "idle-cores",
    "slow-transport",
    "imbalance",
    "serialisation",
    "small-messages",
    "collective-algorithm",
    "placement",
    "hot-spot",
    "file-io",
    "memory-growth",
]


@dataclass(frozen=True)
class Diagnosis:
    code: Code
    title: str
    ranks: Sequence[int]  # those that cause it, ascending
    evidence: str
    advice: str
    seconds_lost: float | None = None  # how much shorter the job would be without it
    modelled: bool = False  # the seconds rest on typical speeds, and not on this run's times alone

    def sentence(self, job_seconds: float | None) -> str:
        """The cost, the evidence and the cure."""
        if self.seconds_lost is None or job_seconds is None:
            return f"{self.title}: {_continued(self.evidence)} {self.advice}"
        cost = f"about {duration(self.seconds_lost)} of {duration(job_seconds)}"
        return f"{self.title}: {cost}{', modelled' * self.modelled}. {self.evidence} {self.advice}"


def _continued(sentence: str) -> str:
    is_word = sentence[1:2].islower() or sentence[1:2] == " "
    return sentence[:1].lower() + sentence[1:] if is_word else sentence


def listed(ranks: Iterable[int]) -> list[int]:
    return sorted(map(int, ranks))


def agreeing(ranks: Sequence[int], singular: str, plural: str) -> str:
    return singular if len(ranks) == 1 else plural
