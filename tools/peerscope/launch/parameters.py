"""The MCA parameters that the user has already set, wherever Open MPI looks for them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

PREFIX = "OMPI_MCA_"
COMPONENT_PATH = "mca_base_component_path"
ENABLE = "pml_monitoring_enable"
RUN_FOLDER = "pml_monitoring_run_folder"

_FLAGS = {dashes + name for dashes in ("-", "--") for name in ("mca", "gmca", "omca", "gomca")}


@dataclass(frozen=True)
class Setting:
    value: str
    # As in "... is set on the command line".
    place: str


def positions(command: Sequence[str], name: str) -> list[int]:
    """Where the values of `--mca NAME VALUE` stand in a command."""
    return [
        i for i in range(2, len(command)) if command[i - 1] == name and command[i - 2] in _FLAGS
    ]


@dataclass(frozen=True)
class UserParameters:
    command: Sequence[str]
    environment: Mapping[str, str]
    sysconfdir: Path

    def get(self, name: str) -> Setting | None:
        """The setting that wins."""
        return next(self._settings(name), None)

    def inherited(self, name: str) -> Setting | None:
        """The setting that would win without the command line."""
        return UserParameters([], self.environment, self.sysconfdir).get(name)

    def _settings(self, name: str) -> Iterator[Setting]:
        for position in reversed(positions(self.command, name)):
            yield Setting(self.command[position], "on the command line")
        if PREFIX + name in self.environment:
            yield Setting(self.environment[PREFIX + name], f"in ${PREFIX}{name}")
        home = Path(self.environment.get("HOME", "/"))
        for file in (
            home / ".openmpi/mca-params.conf",
            self.sysconfdir / "openmpi-mca-params.conf",
        ):
            try:
                lines = file.read_text(errors="surrogateescape").splitlines()
            except OSError:
                continue
            for line in reversed(lines):
                key, equals, value = line.partition("=")
                if equals and key.strip() == name:
                    yield Setting(value.strip(), f"in {file}")
