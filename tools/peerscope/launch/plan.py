"""Works out the environment and command line that monitor a job."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from peerscope.errors import PeerscopeError
from peerscope.launch import collector
from peerscope.launch.installation import COMPONENT, SHIM, Installation
from peerscope.launch.openmpi import Launcher, is_mpirun
from peerscope.launch.options import exported
from peerscope.launch.parameters import (
    COMPONENT_PATH,
    ENABLE,
    PREFIX,
    RUN_FOLDER,
    UserParameters,
    positions,
)
from peerscope.spec.options import Option

COLLECTOR = PREFIX + "pml_monitoring_collector"
ENV_LIST = "mca_base_env_list"
PMIX_PATH = "PMIX_MCA_" + COMPONENT_PATH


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
    variables = {
        PREFIX + ENABLE: user.environment.get(PREFIX + ENABLE, "2"),
        PREFIX + RUN_FOLDER: str(folder),
    }

    # Components that are built into Open MPI have no collector beside them.
    if installation.in_tree and (program := installation.libraries / collector.PROGRAM).is_file():
        variables[COLLECTOR] = user.environment.get(COLLECTOR, str(program))

    if not installation.in_tree:
        ours = installation.library(COMPONENT).parent
        theirs = user.inherited(COMPONENT_PATH) or user.inherited("mca_component_path")
        variables[PREFIX + COMPONENT_PATH] = _put_first(
            ours, theirs.value if theirs else "SYSTEM_DEFAULT:USER_DEFAULT"
        )
        # The command line outranks the environment.
        for position in positions(command, COMPONENT_PATH):
            command[position] = _put_first(ours, command[position])
        # Unless PMIx has a path of its own, 5.0's mpirun gives it ours, and every rank complains.
        # An empty value breaks the start of remote daemons, so this is a folder without files. The
        # PMIx of 4.1 may then look nowhere else, hence the question which mpirun will start.
        if PMIX_PATH not in user.environment and _mpirun_is_5(installation, command):
            variables[PMIX_PATH] = str(ours / "python")

    variables.update(exported(options))
    # mpirun passes all of the above to other hosts unasked.
    to_forward = []
    if any(option.shim for option in options):
        shim = installation.library(SHIM)
        if " " in str(shim):
            raise PeerscopeError(f"LD_PRELOAD cannot name {shim}, for its space. Move peerscope.")
        variables["LD_PRELOAD"] = _put_first(shim, user.environment.get("LD_PRELOAD", ""))
        to_forward.append("LD_PRELOAD")

    if not to_forward or not command or not is_mpirun(command[0]):
        return Plan(command, variables, to_forward)
    # Handing mpirun the values keeps the shim out of mpirun itself.
    exports = {name: variables.pop(name) for name in to_forward}
    if user.get(ENV_LIST) is None:
        return Plan(_with_exports(command, exports), variables, [])

    # Beside this parameter any -x makes mpirun abort, so the user's list has to grow instead.
    delimiter = user.get(ENV_LIST + "_delimiter")
    more = "".join(f"{delimiter.value if delimiter else ';'}{k}={v}" for k, v in exports.items())
    for position in positions(command, ENV_LIST):
        command[position] += more
    if inherited := user.inherited(ENV_LIST):
        variables[PREFIX + ENV_LIST] = inherited.value + more
    return Plan(command, variables, [])


def _mpirun_is_5(installation: Installation, command: Sequence[str]) -> bool:
    mpirun = shutil.which(next(filter(is_mpirun, command), "mpirun"))
    version: str | None = installation.openmpi_version
    if mpirun and Path(mpirun).parent != installation.openmpi_bindir:
        version = Launcher.ask(mpirun).openmpi_version
    return version is not None and version.startswith("5.")


def _put_first(path: Path, search_path: str) -> str:
    if ":" in str(path):
        raise PeerscopeError(f"a search path cannot name {path}, for its colon. Move peerscope.")
    return ":".join(dict.fromkeys([str(path), *filter(None, search_path.split(":"))]))


def _with_exports(command: Sequence[str], exports: Mapping[str, str]) -> list[str]:
    """Adds -x to each program of `mpirun A : B`, and keeps libraries that the user preloads."""
    flags = [word for name, value in exports.items() for word in ("-x", f"{name}={value}")]
    words = [command[0], *flags]
    for word in command[1:]:
        name, _, value = word.partition("=")
        if words[-1] in ("-x", "--x") and name == "LD_PRELOAD" and name in exports:
            shim = Path(exports[name].partition(":")[0])
            word = f"{name}={_put_first(shim, value) if value else exports[name]}"
        words.append(word)
        if word == ":":
            words += flags
    return words
