"""What `peerscope tune` has found."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from peerscope.model.change import Change


@dataclass
class Trial:
    change: Change
    command: Sequence[str] = ()
    runs: list[float] = field(default_factory=list)  # the seconds of each
    folders: list[Path] = field(default_factory=list)
    discarded: str | None = None  # why

    @property
    def seconds(self) -> float:
        return median(self.runs)


@dataclass(frozen=True)
class Best:
    trial: Trial
    command: Sequence[str]
    error_seconds: float  # of the saving
    rules: Path | None


@dataclass(frozen=True)
class Tuning:
    baseline: Trial
    trials: Sequence[Trial]
    best: Best | None
    notes: Sequence[str]
