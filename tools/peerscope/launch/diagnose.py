"""Says why a job recorded nothing, or no traffic."""

import re
import shutil
import sys
from collections.abc import Iterator
from dataclasses import replace

from peerscope.launch.installation import COMPONENT, Installation
from peerscope.launch.openmp import without_mpi
from peerscope.launch.openmpi import Launcher, answer_of, is_mpirun
from peerscope.launch.parameters import COMPONENT_PATHS, ENABLE, PREFIX, UserParameters

_FALSE = {"", "0", "f", "false", "n", "no", "disabled"}
_TRY_LOADING = """
import ctypes, sys
try:
    for library in sys.argv[1:]:
        ctypes.CDLL(library, ctypes.RTLD_GLOBAL)
except OSError as error:
    print("refused:", error)
else:
    version = ctypes.create_string_buffer(8192)
    ctypes.CDLL(None).PMPI_Get_library_version(version, ctypes.byref(ctypes.c_int()))
    print("loaded into:", version.value.decode())
"""


def why_nothing(
    installation: Installation, user: UserParameters, status: int, refusal: str | None
) -> str:
    """The surest cause that can be found, with its cure. `refusal` is what a rank has stored."""
    return next(_causes(installation, user, status, refusal))


def why_no_traffic(installation: Installation, user: UserParameters, refusal: str | None) -> str:
    """The same, for a job in which the profiler ran."""
    otherwise = (
        f"the job's MPI is not the Open MPI {installation.openmpi_version} that peerscope was "
        "built for, or a script changes the OMPI_MCA_ variables."
    )
    return next(component_faults(installation, user, refusal), otherwise)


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


def component_faults(
    installation: Installation, user: UserParameters, refusal: str | None = None
) -> Iterator[str]:
    """What is sure to keep the components from running."""
    yield from setting_faults(installation, user)
    mpirun = next(filter(is_mpirun, user.command), None)
    if mpirun and (fault := launcher_fault(installation, Launcher.ask(mpirun))):
        yield fault
    if refusal:
        yield refusal
    yield from loading_faults(installation)


def loading_faults(installation: Installation) -> Iterator[str]:
    """What keeps the components out of the Open MPI that the loader finds on this host."""
    if not installation.has_plugin:
        return
    component = installation.libraries / COMPONENT
    # Since Open MPI 6 the components do not name libmpi, which a program loads before them.
    first = [
        one.with_name("libmpi.so") for one in installation.openmpi_libdir.glob("libopen_mpi.so")
    ]
    answer = answer_of(sys.executable, "-I", "-S", "-c", _TRY_LOADING, *first, component)
    if reason := re.search(r"^refused: (.*)", answer, re.MULTILINE):
        yield f"the loader refuses {component}: {reason[1]}. Mend that or reinstall peerscope."
    found = re.search(r"^loaded into: Open MPI v([^\s,]+)", answer, re.MULTILINE)
    if found and found[1] != installation.openmpi_version:
        yield (
            f"Open MPI is {found[1]}, and peerscope was built for {installation.openmpi_version}. "
            "Build and install peerscope again."
        )


def _causes(
    installation: Installation, user: UserParameters, status: int, refusal: str | None
) -> Iterator[str]:
    yield from component_faults(installation, user, refusal)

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
    if dlopen and dlopen.value.lower() not in _FALSE and installation.has_plugin:
        yield f"{name} is set {dlopen.source}, so Open MPI cannot load peerscope. Remove that."

    for name in COMPONENT_PATHS if installation.has_plugin else ():
        forced = replace(user, command=[]).above_environment(name)
        if forced and str(installation.libraries) not in forced.value:
            yield (
                f"{name} is set {forced.source}, which outranks peerscope's setting. Have "
                f"{installation.libraries} added to it."
            )

    replacing = tuple(f"{PREFIX}{name}=" for name in COMPONENT_PATHS)
    for word in user.command:
        if word.startswith(replacing) and installation.has_plugin:
            yield (
                f"the command replaces {word.partition('=')[0]}, by which Open MPI finds peerscope."
                f" Add {installation.libraries} to it."
            )
