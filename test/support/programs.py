"""Compiles each test program once."""

import hashlib
import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

SHARED_SOURCES = Path(__file__).resolve().parents[1] / "mpi" / "programs"
# The build folder has the generated headers.
BUILD = Path(os.environ.get("PEERSCOPE_BUILD", "build")).resolve()
INCLUDES = [f"-I{folder}" for folder in (SHARED_SOURCES, Path(__file__).resolve().parent, BUILD)]
# The processor of the programs and of peerscope. `./dev test --arch` chooses another than this one.
ARCH = os.environ.get("PEERSCOPE_TEST_ARCH", platform.machine())
EMULATED = platform.machine() != ARCH
STRIP = f"{ARCH}-linux-gnu-strip" if EMULATED else "strip"
WARNINGS = ["-Wall", "-Wextra", "-Werror"]
COMPILERS = {
    ".c": ["mpicc", "-std=gnu11", "-pthread", *WARNINGS],
    ".cpp": ["mpicxx", "-std=c++17", "-pthread", "-DOMPI_SKIP_MPICXX", *WARNINGS],
    ".f90": ["mpifort"],
    ".F90": ["mpifort"],
}


def unless_emulated(reason):
    return pytest.mark.skipif(EMULATED, reason=reason)


preloads_into_own_tools = unless_emulated("this machine's programs cannot load the emulated shim")


class Programs:
    def __init__(self, openmpi, folder):
        self._openmpi = openmpi
        self._folder = folder
        self._built = {}

    @staticmethod
    def find(name, folder=SHARED_SOURCES):
        """The source called `name`, with any known suffix, in `folder` or test/mpi/programs."""
        for place in (folder, SHARED_SOURCES):
            for suffix in (*COMPILERS, ".py"):
                if (source := place / f"{name}{suffix}").exists():
                    return source
        raise FileNotFoundError(f"no program {name} in {folder} or {SHARED_SOURCES}")

    def save(self, text):
        """Stores generated C, which stays in pytest's folder as the reproducer of a failure."""
        source = self._folder / f"generated_{hashlib.sha256(text.encode()).hexdigest()[:12]}.c"
        source.write_text(text)
        return source

    def build(self, source, flags=()):
        """Returns the executable. The flags follow the source, so they may name libraries."""
        key = (source, *map(str, flags))
        if key not in self._built:
            output = self._folder / str(len(self._built)) / source.stem
            output.parent.mkdir(exist_ok=True)
            command = [*COMPILERS[source.suffix], "-g", *INCLUDES, "-o", output, *key]
            done = subprocess.run(
                command, cwd=output.parent, capture_output=True, text=True, check=False
            )
            if done.returncode:
                pytest.fail(f"cannot compile {source}:\n{done.stderr}", pytrace=False)
            self._built[key] = output
        return self._built[key]

    def library(self, source, flags=()):
        """Returns a shared object, for LD_PRELOAD."""
        return self.build(source, ["-shared", "-fPIC", *flags])

    def command(self, source, flags=()):
        """The words that start the program."""
        if source.suffix == ".py":
            self._openmpi.need_debian_package("mpi4py")
            return [sys.executable, "-m", "mpi4py", source]
        return [self.build(source, flags)]
