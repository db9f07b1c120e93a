"""Says why a job recorded nothing."""

import re
import shutil
from collections.abc import Iterator
from dataclasses import replace

from peerscope.launch.installation import Installation
from peerscope.launch.openmp import without_mpi
from peerscope.launch.openmpi import Launcher, answer_of, is_mpirun
from peerscope.launch.parameters import ENABLE, PREFIX, UserParameters

_FALSE = {"", "0", "f", "false", "n", "no", "disabled"}


def why_nothing(installation: Installation, user: UserParameters, status: int) -> str:
    """The surest cause that can be found, with its cure."""
    return next(_causes(installation, user, status))


def launcher_fault(installation: Installation, launcher: Launcher) -> str | None:
    wanted = f"Open MPI {installation.openmpi_version}"
    use_wanted = f"Put {installation.openmpi_bindir} first on PATH"
    if launcher.openmpi_version is None:
        return (
            f'{launcher.path} is not Open MPI\'s: it says "{launcher.banner}". peerscope works '
            f"only with Open MPI. {use_wanted}, and build the application with its mpicc."
        )
    if launcher.openmpi_version != installation.openmpi_version:
        return (
            f"{launcher.path} is Open MPI {launcher.openmpi_version}, and this peerscope was built "
            f"for {wanted}. {use_wanted}, or build another peerscope with "
            "./configure --with-openmpi=PREFIX."
        )
    return None


def _causes(installation: Installation, user: UserParameters, status: int) -> Iterator[str]:
    yield from setting_faults(installation, user)
    mpirun = next(filter(is_mpirun, user.command), None)
    if mpirun and (fault := launcher_fault(installation, Launcher.ask(mpirun))):
        yield fault

    libraries = {
        word: answer_of("ldd", path)
        for word in user.command
        if not is_mpirun(word) and (path := shutil.which(word) or shutil.which(word, path="."))
    }
    for program, listing in libraries.items():
        if other := re.search(r"libmpich\S*|libmpi\.so\.12|libmpi_(cray|gnu|intel)\S*", listing):
            yield (
                f"{program} uses {other[0]}, which is not Open MPI. "
                f"Build it with {installation.openmpi_bindir / 'mpicc'}."
            )
    yield from without_mpi(libraries, user, status)
    if status != 0:
        yield "the command failed before any process had finished MPI_Init."

    otherwise = (
        f"it uses another MPI than Open MPI {installation.openmpi_version}, a script changes the "
        "OMPI_MCA_ variables, or its nodes cannot see the run folder and "
        f"{installation.libraries}. `peerscope doctor` checks the installation."
    )
    for program, listing in libraries.items():
        if "libmpi" in listing:
            yield f"either {program} never called MPI_Init, or {otherwise}"
    yield f"the command names no program linked with MPI. If it starts one itself, {otherwise}"


def setting_faults(installation: Installation, user: UserParameters) -> Iterator[str]:
    # A parameter file cannot switch monitoring off: peerscope's variable outranks it.
    given = replace(user, environment={PREFIX + ENABLE: "2", **user.environment}).get(ENABLE)
    if given and given.value.strip() not in ("1", "2"):
        yield f"{ENABLE} is set to '{given.value}' {given.source}. Remove that, or set it to 2."

    hooks = user.get("hook")
    if hooks and hooks.value:
        excluding = hooks.value.startswith("^")
        if excluding == ("peerscope" in hooks.value.lstrip("^").split(",")):
            yield (
                f"the MCA parameter hook is set to '{hooks.value}' {hooks.source}, which keeps "
                "peerscope from loading. Let it include peerscope."
            )

    name = "mca_base_component_disable_dlopen"
    dlopen = user.get(name)
    if dlopen and dlopen.value.lower() not in _FALSE and not installation.in_tree:
        yield f"{name} is set {dlopen.source}, so Open MPI cannot load peerscope. Remove that."

    for word in user.command:
        if word.startswith(f"{PREFIX}mca_base_component_path=") and not installation.in_tree:
            yield (
                f"the command replaces {word.partition('=')[0]}, by which Open MPI finds peerscope."
                f" Add {installation.libraries} to it."
            )
