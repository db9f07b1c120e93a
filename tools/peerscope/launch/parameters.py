"""The MCA parameters that the user has already set, wherever Open MPI looks for them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from peerscope.launch import mca_files

PREFIX = "OMPI_MCA_"
COMPONENT_PATH = "mca_base_component_path"
# The same parameter. With OMPIHOME set, 5.0's mpirun reads the site's file in place of the ranks,
# and would give the short name to PMIx alone, which then complains in every job.
LONG_COMPONENT_PATH = f"opal_{COMPONENT_PATH}"
# Open MPI applies these deprecated names afterwards, so they outrank the others.
_OLD_COMPONENT_PATHS = ("opal_mca_component_path", "mca_component_path")
COMPONENT_PATHS = (*_OLD_COMPONENT_PATHS, LONG_COMPONENT_PATH, COMPONENT_PATH)
ENABLE = "pml_monitoring_enable"
RUN_FOLDER = "pml_monitoring_run_folder"
TUNE = "mca_base_envar_file_prefix"

_Files = list[tuple[Path, dict[str, str]]]
_FLAGS = {dashes + name for dashes in ("-", "--") for name in ("mca", "gmca", "omca", "gomca")}


@dataclass(frozen=True)
class Setting:
    value: str
    # As in "... is set on the command line".
    source: str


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
    pkgdatadir: Path = Path()

    def get(self, name: str) -> Setting | None:
        """The setting that wins."""
        return self.above_environment(name) or self.inherited(name)

    def inherited(self, name: str) -> Setting | None:
        """The setting that would win without `--mca NAME` on the command line."""
        above, below = self._in_files(name)
        return next(iter(above + self._in_environment(name) + below), None)

    def below_environment(self, name: str) -> Setting | None:
        """The setting of a parameter file that an exported variable would outrank."""
        return next(iter(self._in_files(name)[1]), None)

    def above_environment(self, name: str) -> Setting | None:
        """The setting that wins whatever variable is exported."""
        return next(iter(self._in_files(name)[0] + self._in_command(name)), None)

    def component_path(self) -> tuple[str, Setting] | None:
        """The name and the setting that would win without the command line."""
        old, new = COMPONENT_PATHS[:2], COMPONENT_PATHS[2:]
        above, below = self._files

        def first_in(files: _Files, names: Sequence[str]) -> list[str]:
            """Of a parameter's short and long name, the one that Open MPI reads first counts."""
            return [name for _, values in reversed(files) for name in values if name in names]

        ranked = first_in(above, new)
        for names in (old, new):
            ranked += [name for name in names if self._in_environment(name)]
            ranked += first_in(below, names) + first_in(above, names)
        setting = self.inherited(ranked[0]) if ranked else None
        return (ranked[0], setting) if setting else None

    @property
    def files(self) -> list[Path]:
        return [file for group in self._files for file, _ in group]

    def _in_files(self, name: str) -> list[list[Setting]]:
        above, below = (
            [Setting(values[name], f"in {file}") for file, values in files if name in values]
            for files in self._files
        )
        # Under a deprecated name, even the override file yields to all else.
        return [[], below + above] if name in _OLD_COMPONENT_PATHS else [above, below]

    def _in_command(self, name: str) -> list[Setting]:
        values = [self.command[position] for position in reversed(positions(self.command, name))]
        if name == TUNE:
            values += [b for a, b in pairwise(self.command) if a in ("-tune", "--tune")][::-1]
        return [Setting(value, "on the command line") for value in values]

    def _in_environment(self, name: str) -> list[Setting]:
        value = self.environment.get(PREFIX + name)
        return [] if value is None else [Setting(value, f"in ${PREFIX}{name}")]

    @cached_property
    def _files(self) -> list[_Files]:
        def given(name: str) -> str | None:
            settings = self._in_command(name) + self._in_environment(name)
            return settings[0].value if settings else None

        groups = mca_files.in_use(given, self.environment, self.sysconfdir, self.pkgdatadir)
        return [[(file, mca_files.read(file)) for file in files] for files in groups]
