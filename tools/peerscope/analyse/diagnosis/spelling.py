"""Settings as they are typed for the launcher and the Open MPI that a job used."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass

from peerscope.model import Job

# A program may also seed its random numbers, or cut its domain, by that number.
OTHER_NUMBER = "Another number of {} can change rounding, and whatever depends on that number."


@dataclass(frozen=True)
class Spelling:
    is_srun: bool = False
    major: int = 4

    @classmethod
    def of(cls, job: Job) -> "Spelling":
        major = (job.launch.openmpi or "").partition(".")[0]
        return cls(job.set_up.launcher == "srun", int(major) if major.isdecimal() else 4)

    def parameters(self, values: Mapping[str, object]) -> str:
        if self.is_srun:
            return self.variables({f"OMPI_MCA_{name}": value for name, value in values.items()})
        return " ".join(f"--mca {name} {_word(value)}" for name, value in values.items())

    def variables(self, values: Mapping[str, object]) -> str:
        words = [f"{name}={_word(value)}" for name, value in values.items()]
        return f"{' '.join(words)} srun" if self.is_srun else " ".join(f"-x {w}" for w in words)

    def without(self, parameter: str) -> str:
        """A verb and its object."""
        return f"unset OMPI_MCA_{parameter}" if self.is_srun else f"leave out --mca {parameter}"

    def cores_for_each(self, count: int) -> str:
        return f"srun --cpus-per-task={count}" if self.is_srun else f"--map-by slot:PE={count}"

    @property
    def bind(self) -> str:
        return "srun --cpu-bind=cores" if self.is_srun else "--bind-to core"

    @property
    def unbind(self) -> str:
        return "srun --cpu-bind=none" if self.is_srun else "--bind-to none"

    @property
    def shared_memory(self) -> str:
        return "vader" if self.major < 5 else "sm"

    @property
    def romio(self) -> str | None:
        return {4: "romio321", 5: "romio341"}.get(self.major)


def _word(value: object) -> str:
    return str(value) if str(value).startswith("^") else shlex.quote(str(value))
