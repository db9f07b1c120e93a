"""The lines of openmpi-mca-params.conf that switch site mode on."""

import os
import re
from pathlib import Path

from peerscope.errors import PeerscopeError
from peerscope.launch import mca_files
from peerscope.launch.installation import COMPONENT, Installation
from peerscope.launch.parameters import COMPONENT_PATH, LONG_COMPONENT_PATH, UserParameters
from peerscope.launch.plan import DEFAULT_PATH, component_path

SPOOL = "pml_monitoring_spool"
COLLECTOR = "peerscope-collector"
# What Open MPI's reader of parameter files would cut off or take apart.
_NOT_IN_A_LINE = re.compile(r"""[\x00-\x1f#"']|\s$""")


def site_lines(installation: Installation, spool: Path) -> str:
    """Never pml_monitoring_enable: wherever ours is absent, it starts Open MPI's monitoring."""
    if installation.no_components:
        raise PeerscopeError(f"site mode needs the components. {installation.no_components}")
    folder = mca_files.site_folder(os.environ, installation.openmpi_sysconfdir)
    file = folder / "openmpi-mca-params.conf"
    collector = installation.library(COLLECTOR)
    if installation.in_tree:
        settings = {"pml_monitoring_collector": str(collector)}
    else:
        name, theirs = _present_path(installation)
        # Users' own folders come after ours, since most users have none.
        ours = installation.library(COMPONENT).parent
        settings = {name: component_path(ours, theirs, {"HOME": os.devnull})}
    settings[SPOOL] = os.path.abspath(spool)
    for value in settings.values():
        if _NOT_IN_A_LINE.search(value):
            raise PeerscopeError(
                f"a parameter file cannot name {value!r}. Choose a path without quotes, #, "
                "control characters or a blank at its end."
            )
    # Debian's file ends without a newline, and `>>` would spoil its last line and our first.
    is_open = file.is_file() and file.read_bytes()[-1:] not in (b"", b"\n")
    return "\n" * is_open + "".join(f"{name} = {value}\n" for name, value in settings.items())


def site_parameters(installation: Installation) -> UserParameters:
    """Those of a user who has set none."""
    folders = {name: value for name, value in os.environ.items() if name.startswith("OPAL_")}
    return installation.parameters([], {**folders, "HOME": os.devnull})


def _present_path(installation: Installation) -> tuple[str, str]:
    """A later line replaces an earlier one only under the same name."""
    parameters = site_parameters(installation)
    if (present := parameters.component_path()) is None:
        is_long = not installation.openmpi_version.startswith("4.")
        return LONG_COMPONENT_PATH if is_long else COMPONENT_PATH, DEFAULT_PATH
    name, setting = present
    if parameters.above_environment(name) and str(installation.libraries) not in setting.value:
        raise PeerscopeError(
            f"{name} is set {setting.source}, which outranks any line of ours. Add "
            f"{installation.libraries} to it, and run this again."
        )
    return name, setting.value or DEFAULT_PATH
