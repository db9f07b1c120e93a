"""Where this copy of peerscope keeps its libraries, and the Open MPI that they were built for."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from peerscope import __version__
from peerscope.errors import PeerscopeError
from peerscope.launch.openmpi import OpenMpi
from peerscope.launch.parameters import UserParameters

# This file is installed as LIBDIR/peerscope/python/peerscope/launch/installation.py.
LIBRARIES = Path(__file__).resolve().parents[3]
COMPONENT = "mca_hook_peerscope.so"
SHIM = "libpeerscope_profiler.so"


@dataclass(frozen=True)
class Installation:
    libraries: Path
    openmpi_version: str
    openmpi_bindir: Path
    openmpi_sysconfdir: Path
    # The components are part of that Open MPI, so nothing needs to load them.
    in_tree: bool
    openmpi_pkgdatadir: Path = Path()
    # If there are no components at all, a sentence on how to get them.
    no_components: str = ""
    no_stacks: str = ""  # likewise
    openmpi_libdir: Path = Path()

    @property
    def has_plugin(self) -> bool:
        """The components are a file of ours, which Open MPI must be led to."""
        return not self.in_tree and not self.no_components

    def parameters(self, command: Sequence[str], environment: Mapping[str, str]) -> UserParameters:
        folders = self.openmpi_sysconfdir, self.openmpi_pkgdatadir
        return UserParameters(command, environment, *folders)

    def library(self, name: str) -> Path:
        path = self.libraries / name
        if not path.is_file():
            raise PeerscopeError(f"{path} is missing. Build and install peerscope from its source.")
        return path


def find_installation() -> Installation:
    description = LIBRARIES / "installation.json"
    if description.is_file():
        facts = json.loads(description.read_text())
        return Installation(
            libraries=LIBRARIES,
            openmpi_version=facts["openmpi_version"],
            openmpi_bindir=Path(facts["openmpi_bindir"]),
            openmpi_sysconfdir=Path(facts["openmpi_sysconfdir"]),
            in_tree=facts["in_tree"],
            openmpi_pkgdatadir=Path(facts["openmpi_pkgdatadir"]),
            no_components=facts["no_components"],
            no_stacks=facts["no_stacks"],
            openmpi_libdir=Path(facts["openmpi_libdir"]),
        )
    openmpi = OpenMpi.on_path()
    if openmpi is None or not openmpi.has_peerscope:
        raise PeerscopeError(
            "this is the Python package alone, which analyses runs but cannot record them. "
            "To record, install peerscope with ./configure && make && make install."
        )
    return Installation(
        LIBRARIES, openmpi.version, openmpi.bindir, openmpi.sysconfdir, True, openmpi.pkgdatadir
    )


def version() -> str:
    try:
        found = find_installation()
    except PeerscopeError:
        return f"peerscope {__version__}, built for no Open MPI: it only reads runs"
    return (
        f"peerscope {__version__}, built {'into' if found.in_tree else 'for'} "
        f"Open MPI {found.openmpi_version} in {found.openmpi_bindir.parent}"
    )
