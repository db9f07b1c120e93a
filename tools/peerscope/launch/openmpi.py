"""Asks the MPI on this machine what it is."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from peerscope.launch.parameters import COMPONENT_PATHS, PREFIX

# mpirun under all its names. Debian adds suffixes, as in mpirun.openmpi.
_LAUNCHER = re.compile(r"(mpirun|mpiexec|orterun|oshrun)(\.\w+)?")


def is_mpirun(word: str) -> bool:
    return _LAUNCHER.fullmatch(os.path.basename(word)) is not None


def answer_of(*command: str | Path) -> str:
    """What a command that should answer at once prints, or nothing if it cannot be run."""
    # Under `peerscope env`, the component path would make any Open MPI seem to have peerscope.
    paths = [PREFIX + name for name in COMPONENT_PATHS]
    environment = {name: value for name, value in os.environ.items() if name not in paths}
    try:
        return subprocess.run(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            timeout=60,
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""


@dataclass(frozen=True)
class Launcher:
    """An mpirun, of any MPI."""

    path: str
    banner: str
    openmpi_version: str | None

    @classmethod
    def ask(cls, command: str) -> "Launcher":
        answer = answer_of(command, "--version")
        match = re.search(r"\((?:Open MPI|OpenRTE)\) (\S+)", answer)
        banner = answer.strip().partition("\n")[0]
        return cls(shutil.which(command) or command, banner, match[1] if match else None)


@dataclass(frozen=True)
class OpenMpi:
    version: str
    bindir: Path
    libdir: Path
    sysconfdir: Path
    pkgdatadir: Path
    has_peerscope: bool

    @classmethod
    def on_path(cls) -> "OpenMpi | None":
        """The Open MPI to which the first mpirun on PATH belongs."""
        mpirun = shutil.which("mpirun")
        if mpirun is None:
            return None
        info = Path(mpirun).with_name("ompi_info")
        general = answer_of(info, "--parsable")
        version = re.search(r"^ompi:version:full:(.*)", general, re.MULTILINE)
        if version is None:
            return None
        listing = answer_of(info, "--parsable", "--path", "all")
        paths = {k: Path(v) for k, v in re.findall(r"^path:(\w+):(.*)", listing, re.MULTILINE)}
        return cls(
            version=version[1],
            bindir=paths["bindir"],
            libdir=paths["libdir"],
            sysconfdir=paths["sysconfdir"],
            pkgdatadir=paths["pkgdatadir"],
            has_peerscope="\nmca:hook:peerscope:" in general,
        )
