"""A program built with a sanitizer ends as it does unmonitored, and is counted."""

import shutil
import subprocess

import pytest

from support.programs import INCLUDES

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("sanitizer", ["address,undefined", "thread"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_the_components_give_a_sanitizer_nothing_to_report(run, compiler, sanitizer):
    program = run.new_folder() / "program"
    source = run.programs.find("callbacks")
    build = ["env", f"OMPI_CC={compiler}", "mpicc", f"-fsanitize={sanitizer}", *INCLUDES]
    if not shutil.which(compiler) or subprocess.call([*build, "-o", program, source]):
        pytest.skip(f"no {compiler} with -fsanitize={sanitizer}")
    # Open MPI itself leaks, and takes its own locks in more than one order.
    env = {"ASAN_OPTIONS": "detect_leaks=0", "TSAN_OPTIONS": "detect_deadlocks=0"}
    if run([program], env=env, via=None, check=False).status:
        pytest.skip("the sanitizer objects to Open MPI itself")
    job = run([program], env=env)
    assert "Sanitizer" not in job.stderr
    assert job.traffic("user") == {(0, 1): (1111, 4)}
