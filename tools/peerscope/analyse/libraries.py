"""What a library is, by its name."""

import re
from functools import cache

from peerscope.model.stacks import Frame, FrameFlag
from peerscope.spec.routines import routine_named

_MPI = re.compile(
    r"libmpi(\.so|_(mpifh|usempi|cxx|java|abi))|libopen[-_](pal|rte|mpi)|(lib)?mca_|libpmix"
    r"|libpeerscope_profiler|libuc[pt][._]|libfabric|libpsm"
)
# The C library and the languages' own. What happens there is their caller's doing.
_RUNTIME = re.compile(
    r"(lib(c|m|mvec|dl|rt|pthread|gcc_s|stdc\+\+|c\+\+|gfortran|quadmath|ifcore\w*|imf|svml|intlc"
    r"|gomp|omp|iomp5|[atu]b?san)[.-]|ld-|linux-vdso|MPI\.cpython|libpeerscope\.|libevent|libffi)"
)
_PYTHONS_OWN = re.compile(
    r"/lib/python3[.\d]*/(?!(site|dist)-packages/)|-packages/(numpy|scipy|mpi4py|h5py)\b|^<frozen "
)
_KINDS = {
    "GPU driver": r"libcuda\.so|libnvidia-|libamdhip64|libhsa-runtime|libze_(loader|intel_gpu)",
    "OpenMP runtime": r"lib(gomp|omp|iomp5)[.-]",
    "Python interpreter": r"(lib)?python\d",
}
_ROUTINE = re.compile(r"(?:p?mpi|ompi)(x?)_(\w+?)(?:_c)?(?:_f|_f08(?:ts)?_*|_*)", re.IGNORECASE)


@cache
def kind_of(module: str) -> str | None:
    """Of the name of a module that is not what it seems."""
    return next((kind for kind, name in _KINDS.items() if re.match(name, module)), None)


def is_of_mpi(frame: Frame) -> bool:
    return bool(frame.flags & FrameFlag.UNSEEN_CALL.value or _MPI.match(frame.module.name))


def is_applications(frame: Frame) -> bool:
    """Whether it says more of where the application is than its caller does."""
    if frame.is_python:
        return not _PYTHONS_OWN.search(frame.file)
    name = frame.module.name
    is_runtime = _RUNTIME.match(name) or kind_of(name) in ("GPU driver", "Python interpreter")
    return bool(name) and not (
        is_runtime or is_of_mpi(frame) or _PYTHONS_OWN.search(frame.module.path)
    )


@cache
def routine_of(symbol: str) -> str | None:
    """MPI_Send for any of its C and Fortran symbols."""
    # Some routines jump to the function that does their work, and leave no frame.
    found = _ROUTINE.fullmatch(re.sub("^ompi_(?=mpi_(init|finalize|abort)$)", "", symbol))
    if found is None or (found.string.startswith("ompi") and not symbol.endswith("_f")):
        return None
    return f"MPI{found[1].upper()}_{found[2].capitalize()}"


def is_local(routine: str) -> bool:
    """Such as MPI_Wtime or MPI_Pack, which the breakdown counts as computing."""
    return routine_named(routine).family == "other" and not routine.startswith("MPI_File_")


def without_version(module: str) -> str:
    """libfftw3.so for libfftw3.so.3.6.10."""
    return re.sub(r"(-r?\d[\d.]*)?\.so[.\d]*$", ".so", module)
