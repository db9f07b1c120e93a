"""Works out the environment and command line that monitor a job."""

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from peerscope.errors import PeerscopeError
from peerscope.launch import preload
from peerscope.launch.installation import COMPONENT, SHIM, Installation
from peerscope.launch.openmpi import Launcher, is_mpirun
from peerscope.launch.options import exported
from peerscope.launch.parameters import (
    COMPONENT_PATH,
    COMPONENT_PATHS,
    ENABLE,
    PREFIX,
    RUN_FOLDER,
    UserParameters,
    positions,
)
from peerscope.spec.options import Option

DEFAULT_PATH = "SYSTEM_DEFAULT:USER_DEFAULT"
ASKED = PREFIX + "pml_monitoring_asked"
PMIX_PATH = "PMIX_MCA_" + COMPONENT_PATH
# PMIx complains of a missing folder too. Every Linux host has this one, with only folders in it.
FOLDER_WITHOUT_FILES = "/proc/sys"


@dataclass(frozen=True)
class Plan:
    command: list[str]
    variables: dict[str, str]
    # Variables that the user's own mpirun must pass to other hosts with -x.
    to_forward: list[str]


def plan_job(
    installation: Installation,
    options: Mapping[Option, str | None],
    user: UserParameters,
    folder: Path,
) -> Plan:
    """`user.command` is empty under `peerscope env`."""
    command = list(user.command)
    if positions(command, RUN_FOLDER):
        raise PeerscopeError(f"the command sets {RUN_FOLDER}. Name the run folder with -o instead.")
    if (forced := user.above_environment(RUN_FOLDER)) and Path(forced.value).absolute() != folder:
        raise PeerscopeError(
            f"{RUN_FOLDER} is set to '{forced.value}' {forced.source}, which outranks -o. Have "
            "that line removed, or name the same folder."
        )
    # The folder is what switches peerscope on. On a host that lacks peerscope, ENABLE would switch
    # on Open MPI's own monitoring, so it is exported only to outrank a parameter file.
    variables = {PREFIX + RUN_FOLDER: str(folder)}
    if user.below_environment(ENABLE):
        variables[PREFIX + ENABLE] = user.environment.get(PREFIX + ENABLE, "2")

    if installation.has_plugin:
        ours = installation.library(COMPONENT).parent
        winner = user.component_path()
        path = component_path(ours, winner[1].value if winner else DEFAULT_PATH, user.environment)
        for name in COMPONENT_PATHS:
            if name == COMPONENT_PATH or user.inherited(name):
                variables[PREFIX + name] = path
            # The command line outranks the environment.
            for position in positions(command, name):
                command[position] = component_path(ours, command[position], user.environment)
        # Unless PMIx has a path of its own, 5.0's mpirun gives it ours, and every rank complains.
        # An empty value breaks the start of remote daemons, so this is a folder without files. The
        # PMIx of 4.1 may then look nowhere else, hence the question which mpirun will start.
        if PMIX_PATH not in user.environment and _mpirun_is_prrtes(installation, command):
            variables[PMIX_PATH] = FOLDER_WITHOUT_FILES

    variables.update(exported(options))
    if not (asked := [option.name for option in options if option.shim]):
        return Plan(command, variables, [])
    variables[ASKED] = ",".join(dict.fromkeys(asked))

    # mpirun passes all of the above to other hosts unasked, but not these.
    additions = preload.additions_for(installation.library(SHIM))
    if preload.takes_flags(user):
        return Plan(preload.with_flags(command, additions, user.environment), variables, [])
    variables |= preload.joined(additions, user.environment)
    if agent := preload.through_agent(
        command, additions, user, _mpirun_is_prrtes(installation, command)
    ):
        return Plan(agent[0], variables | agent[1], [])
    return Plan(command, variables, list(additions))


def _mpirun_is_prrtes(installation: Installation, command: Sequence[str]) -> bool:
    mpirun = shutil.which(next(filter(is_mpirun, command), "mpirun"))
    version: str | None = installation.openmpi_version
    if mpirun and Path(mpirun).parent != installation.openmpi_bindir:
        version = Launcher.ask(mpirun).openmpi_version
    return version is not None and not version.startswith("4.")


def component_path(ours: Path, theirs: str, environment: Mapping[str, str]) -> str:
    """Open MPI stops at the first folder that is missing, as ours may be on another host.

    So ours comes after the folders that Open MPI would search, and before those that it would not.
    """
    if ":" in str(ours):
        raise PeerscopeError(f"a search path cannot name {ours}, for its colon. Move peerscope.")
    folders = [one for one in theirs.split(":") if one and not os.path.exists(f"{one}/{COMPONENT}")]
    searched = searched_folders(folders, environment)
    return ":".join([*searched, str(ours), *folders[len(searched) :]])


def searched_folders(folders: Sequence[str], environment: Mapping[str, str]) -> list[str]:
    """Those of a component path that come before the first that is missing."""
    home = f"{environment.get('HOME', '')}/.openmpi/components"
    meaning = {"SYSTEM_DEFAULT": "/", "SYS_DEFAULT": "/", "USER_DEFAULT": home, "USR_DEFAULT": home}
    return list(takewhile(lambda one: os.access(f"{meaning.get(one, one)}/", os.R_OK), folders))
