"""The profiler brings nothing into a job that the job would not have, and suits sanitizers."""

import re

import pytest

MODES = {"plain": [], "all": ["--all", "--call-sites", "--checkpoint-files", "*.restart"]}


def components_loaded(job):
    """By the dynamic loader's own log."""
    logs = "".join(path.read_text() for path in job.folder.glob("loader.*"))
    return set(re.findall(r"calling init: \S*/(mca_\w+)\.so", logs))


def test_it_loads_no_further_component(run):
    (program,) = run.command("small")
    logged = ["env", "LD_DEBUG=libs", "LD_DEBUG_OUTPUT=loader", program]
    plain, profiled = (run(logged, options=options, via="env") for options in MODES.values())
    assert components_loaded(plain)
    assert components_loaded(profiled) == components_loaded(plain)


def test_the_application_can_ask_about_the_same_pvars(run):
    plain, profiled = (
        run("small", args=["pvars"], options=one, via="env") for one in MODES.values()
    )
    assert profiled.shown() == plain.shown()


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("sanitizer", ["address,undefined", "thread"])
@pytest.mark.slow
def test_a_program_with_a_sanitizer_runs(run, monkeypatch, sanitizer, compiler, mode):
    monkeypatch.setenv("OMPI_CC", compiler)
    flags = [f"-fsanitize={sanitizer}", f"-DBY_{compiler}"]
    # Open MPI itself leaks.
    env = {"LSAN_OPTIONS": "detect_leaks=0"}
    control = run("small", flags=flags, env=env, via=None, check=False)
    if control.status != 0:
        pytest.skip(f"it fails here unmonitored: {control.stderr[-300:]}")
    job = run("small", flags=flags, env=env, options=MODES[mode], via="env")
    assert "Sanitizer" not in job.stderr
    assert job.shown()["sum"] == [8]
    assert job.traffic("user")[0, 1] == (300, 3)


def test_romios_one_sided_calls_are_not_the_applications(run, openmpi):
    openmpi.need_components("io/romio321")
    job = run("aggregates", mca={"io": "romio321"})
    assert job.matrix("rma") == {(0, 1): (40, 1)}
    assert any("MPI-IO moved data with one-sided" in one for one in job.report()["caveats"])
