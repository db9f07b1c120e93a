"""Says why a program that has OpenMP and no MPI recorded nothing."""

import re
from collections.abc import Iterator, Mapping

from peerscope.launch.openmpi import is_mpirun
from peerscope.launch.parameters import UserParameters

_RUNTIME = re.compile(r"\blib[gi]?omp5?\b")


def without_mpi(libraries: Mapping[str, str], user: UserParameters, status: int) -> Iterator[str]:
    """`libraries` has what ldd says of each program in the command, preloaded ones included."""
    if any("libmpi" in listing for listing in libraries.values()):
        return
    preloaded = set(_RUNTIME.findall(user.environment.get("LD_PRELOAD", "")))
    for program, listing in libraries.items():
        if not (runtimes := set(_RUNTIME.findall(listing))) - preloaded:
            continue
        if status < 0:
            yield f"{program} has no MPI, so its times are stored as it exits, and it was killed."
        where = "without mpirun, " * any(map(is_mpirun, user.command))
        needs = "if it runs a parallel region with no other OpenMP tool, and exits by itself"
        preload = ""
        if runtimes == {"libgomp"}:
            needs = "on LLVM's runtime, since GCC's libgomp has no tool interface"
            preload = "LD_PRELOAD=libomp.so.5 "
        yield (
            f"{program} has OpenMP and no MPI. It is measured only with --critical-path, "
            f"{where}{needs}: {preload}peerscope run --critical-path -- {program}"
        )
