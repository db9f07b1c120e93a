"""What `peerscope run` says after real jobs, and why nothing was recorded."""

import pytest

from support.launch import MPIRUN


@pytest.fixture(scope="module")
def pair(run):
    return [*MPIRUN, "-n", "2", *run.command("pair")]


def with_flags(command, *flags):
    return [command[0], *flags, *command[1:]]


def test_a_recorded_job_gets_one_line(peerscope, pair):
    done = peerscope("run", "-o", "my run", "--", *pair)
    assert done.stderr == "peerscope: recorded 2 ranks. See: peerscope report 'my run'\n"


def test_a_script_may_launch_several_jobs(peerscope, pair):
    done = peerscope("run", "--", "sh", "-c", '"$@" && "$@"', "sh", *pair)
    assert "recorded 4 ranks in 2 launches" in done.stderr


def test_a_component_path_on_the_command_line_does_not_hide_peerscope(peerscope, pair):
    command = with_flags(pair, "--mca", "mca_base_component_path", "SYSTEM_DEFAULT")
    assert "recorded 2 ranks" in peerscope("run", "--", *command).stderr


def test_ranks_that_never_finalize_are_reported(peerscope, pair):
    done = peerscope("run", "--", *pair, "abort")
    assert done.returncode == 3
    assert "2 of 2 ranks never reached MPI_Finalize" in done.stderr


@pytest.mark.parametrize(
    ("flags", "env", "cause"),
    [
        (["--mca", "pml_monitoring_enable", "0"], {}, "set to '0' on the command line"),
        ([], {"OMPI_MCA_pml_monitoring_enable": "0"}, "in $OMPI_MCA_pml_monitoring_enable"),
        (["--mca", "hook", "^peerscope"], {}, "hook is set to '^peerscope'"),
    ],
)
def test_a_setting_that_switches_monitoring_off_is_named(
    peerscope, pair, tmp_path, flags, env, cause
):
    done = peerscope("run", "-o", "r", "--", *with_flags(pair, *flags), env=env)
    assert done.returncode == 0
    assert "nothing was recorded: " in done.stderr
    assert cause in done.stderr
    assert not (tmp_path / "r").exists()


def test_a_replaced_component_path_is_named(peerscope, pair, loads_component):
    done = peerscope("run", "--", "env", "OMPI_MCA_mca_base_component_path=SYSTEM_DEFAULT", *pair)
    assert "the command replaces OMPI_MCA_mca_base_component_path" in done.stderr


@pytest.mark.parametrize(
    ("program", "cause"),
    [("true", "names no program linked with MPI"), ("false", "failed before any process")],
)
def test_a_program_without_mpi_is_named(peerscope, program, cause):
    assert cause in peerscope("run", "--", *MPIRUN, "-n", "1", program).stderr


def test_a_program_that_never_starts_mpi_is_named(peerscope, pair):
    assert "pair never called MPI_Init" in peerscope("run", "--", *pair, "idle").stderr


@pytest.mark.parametrize(
    ("banner", "cause"),
    [
        ("HYDRA build details:", "is not Open MPI's"),
        ("mpirun (Open MPI) 3.1.6", "is Open MPI 3.1.6, and this peerscope was built for"),
    ],
)
def test_another_mpi_is_named_by_run_and_doctor(peerscope, fake_mpirun, banner, cause):
    mpirun = fake_mpirun(banner)
    assert cause in peerscope("run", "--", mpirun, "app").stderr
    doctor = peerscope("doctor", env={"PATH": mpirun.parent})
    assert doctor.returncode == 1
    assert f"FAIL  {mpirun} {cause}" in doctor.stdout
