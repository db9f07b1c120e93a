"""Fixtures for tests of the profiler shim."""

import pytest


@pytest.fixture(scope="session")
def shim(prefix):
    return prefix / "lib" / "libpeerscope_profiler.so"


@pytest.fixture(scope="session")
def with_marks(prefix):
    """Compiler flags for a program that uses peerscope.h."""
    return [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lpeerscope"]


@pytest.fixture(scope="module")
def profiled(run):
    """Like `run` with --profile, but through `peerscope env`, which spares drawing a heat map."""

    def launch(*args, options=(), **more):
        return run(*args, **{"via": "env", "options": ["--profile", *options], **more})

    return launch


@pytest.fixture(scope="module")
def script(profiled, with_marks):
    """Runs programs/script.c. It starts MPI first, unless the steps say when."""

    def launch(steps, **more):
        words = steps.split() if isinstance(steps, str) else steps
        start = [] if "init" in words else ["init"]
        return profiled("script", args=[*start, *words], flags=with_marks, **more)

    return launch
