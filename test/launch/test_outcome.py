"""What `peerscope run` says after real jobs, and why nothing was recorded."""

import json
import os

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


@pytest.mark.parametrize("options", [[], ["--profile"]])
def test_settings_reach_another_host(peerscope, pair, tmp_path, options):
    """The other host is this one, behind an ssh that passes on no environment."""
    ssh = tmp_path / "ssh"
    ssh.write_text(
        '#!/bin/sh\ntouch "$0-called"\nwhile [ "$1" != 127.0.0.2 ]; do shift; done; shift\n'
        'exec env -i HOME="$HOME" PATH="$PATH" sh -c "$*"\n'
    )
    ssh.chmod(0o755)
    env = {
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
        "OMPI_MCA_plm_rsh_agent": ssh,
        "OMPI_MCA_oob_tcp_if_include": "lo",
    }
    command = with_flags(pair, "--host", "127.0.0.2:2")
    done = peerscope("run", "-o", "r", *options, "--", *command, env=env)
    assert (tmp_path / "ssh-called").exists(), done.stderr
    assert "recorded 2 ranks" in done.stderr
    assert "PMIx" not in done.stderr
    report = json.loads(peerscope("report", "r", "--format", "json").stdout)
    assert report["traffic"]["user"] == {"bytes": 100, "messages": 1}
    assert ("routines" in report) == bool(options)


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
