from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def measure(run, prefix):
    """Like `run`, with --critical-path, for programs that mark phases.

    It goes through `peerscope env`, which spares the picture that `peerscope run` ends with.
    """
    library = prefix / "lib"
    linking = [f"-I{prefix / 'include'}", f"-L{library}", f"-Wl,-rpath,{library}", "-lpeerscope"]
    programs = Path(__file__).with_name("programs")

    def measure(program, *args, options=(), flags=(), via="env", **more):
        flags = [f"-I{programs}", *linking, *flags]
        return run(
            program, *args, options=["--critical-path", *options], flags=flags, via=via, **more
        )

    return measure
