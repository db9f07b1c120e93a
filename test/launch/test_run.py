"""`peerscope run` and `env` with ordinary commands in place of MPI jobs."""

import json
import os
import subprocess
import sys

import pytest

from support.launch import execute

AWKWARD = 'it\'s a "run" $(touch x) `touch y`; *\n\\ é'
PATH = "OMPI_MCA_mca_base_component_path"
# What a job does to its run folder, as far as `run` can tell.
RECORD = 'mkdir "$OMPI_MCA_pml_monitoring_run_folder/job-1"'


def test_streams_and_status_are_the_commands_own(prefix, tmp_path):
    done = subprocess.run(
        [prefix / "bin/peerscope", "run", "--", "sh", "-c", "cat; echo oops >&2; exit 7"],
        cwd=tmp_path,
        input=b"\xff\x00 in",
        capture_output=True,
    )
    assert (done.returncode, done.stdout) == (7, b"\xff\x00 in")
    assert done.stderr.startswith(b"oops\npeerscope: ")


def test_other_descriptors_are_inherited(prefix, tmp_path):
    script = '"$0" run -- sh -c "echo hello >&5" 5>five'
    execute(["sh", "-c", script, prefix / "bin/peerscope"], tmp_path)
    assert (tmp_path / "five").read_text() == "hello\n"


def test_closed_stderr_changes_neither_output_nor_status(prefix, tmp_path):
    done = execute(["sh", "-c", '"$0" run -- echo hi 2>&-', prefix / "bin/peerscope"], tmp_path)
    assert (done.returncode, done.stdout) == (0, "hi\n")


def test_environment_gains_only_mca_parameters(prefix, tmp_path):
    done = execute(
        ["env", "-i", "A=b", prefix / "bin/peerscope", "run", "--", "/usr/bin/env"], tmp_path
    )
    assert [line for line in done.stdout.split() if "_MCA_" not in line] == ["A=b"]


def test_arguments_stay_words(peerscope, tmp_path):
    command = ["sh", "-c", RECORD + '; printf "%s|" "$@"', "sh", AWKWARD, "", "--", "-o", "--help"]
    done = peerscope("run", "-o", AWKWARD, "--", *command)
    assert done.stdout == f"{AWKWARD}||--|-o|--help|"
    description = json.loads((tmp_path / AWKWARD / "run.json").read_text())
    assert description == {"format": 1, "command": command}


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_env_quotes_for_the_shell(prefix, tmp_path, shell):
    script = 'eval "$("$0" env -o "$1")"; printenv OMPI_MCA_pml_monitoring_run_folder'
    done = execute([shell, "-c", script, prefix / "bin/peerscope", AWKWARD], tmp_path)
    assert done.stdout == f"{tmp_path / AWKWARD}\n"
    assert os.listdir(tmp_path) == [AWKWARD]
    assert json.loads((tmp_path / AWKWARD / "run.json").read_text()) == {"format": 1}


@pytest.mark.parametrize("words", [["env"], ["run", "--", "touch", "started"]])
def test_an_earlier_run_is_never_overwritten(peerscope, tmp_path, words):
    peerscope("run", "-o", "r", "--", "sh", "-c", RECORD)
    before = (tmp_path / "r/run.json").read_bytes()
    done = peerscope(words[0], "-o", "r", *words[1:])
    assert (done.returncode, done.stdout) == (2, "")
    assert "r already holds a run" in done.stderr
    assert (tmp_path / "r/run.json").read_bytes() == before
    assert os.listdir(tmp_path) == ["r"]


def test_a_run_made_without_the_command_is_not_overwritten_either(peerscope, tmp_path):
    (tmp_path / "r/job-1").mkdir(parents=True)
    (tmp_path / "r/job-1/node-a.snap").touch()
    assert "already holds a run" in peerscope("env", "-o", "r").stderr


def test_runs_started_together_get_different_names(prefix, tmp_path):
    script = 'for i in 1 2 3 4; do "$0" env & done; wait'
    execute(["sh", "-c", script, prefix / "bin/peerscope"], tmp_path)
    assert len(list(tmp_path.glob("peerscope-*/run.json"))) == 4


@pytest.mark.parametrize(
    ("name", "cause"),
    [("file", "is not a folder"), ("file/r", "Not a directory"), ("", "is empty")],
)
def test_a_bad_folder_stops_the_job_from_starting(peerscope, tmp_path, name, cause):
    (tmp_path / "file").touch()
    done = peerscope("run", "-o", name, "--", "touch", "started")
    assert done.returncode == 2
    assert cause in done.stderr
    assert os.listdir(tmp_path) == ["file"]


@pytest.mark.parametrize(("command", "status"), [("./absent", 127), ("./text", 126)])
def test_a_command_that_cannot_start_has_the_shells_status(peerscope, tmp_path, command, status):
    (tmp_path / "text").touch()
    done = peerscope("run", "-o", "r", "--", command)
    assert done.returncode == status
    assert done.stderr.startswith(f"peerscope: cannot start {command}: ")
    assert os.listdir(tmp_path) == ["text"]


def test_a_missing_command_is_refused(peerscope, tmp_path):
    done = peerscope("run", "--")
    assert (done.returncode, os.listdir(tmp_path)) == (2, [])


def test_a_folder_of_the_users_survives_an_empty_run(peerscope, tmp_path):
    (tmp_path / "mine").mkdir()
    peerscope("run", "-o", "mine", "--", "true")
    assert os.listdir(tmp_path / "mine") == []


def test_enable_is_set_only_to_outrank_a_file(peerscope, tmp_path):
    name = "OMPI_MCA_pml_monitoring_enable"

    def value(**env):
        return peerscope("run", "--", "printenv", name, env={"HOME": tmp_path, **env}).stdout

    assert value() == ""
    (tmp_path / ".openmpi").mkdir()
    (tmp_path / ".openmpi/mca-params.conf").write_text("pml_monitoring_enable = 0\n")
    assert value() == "2\n"
    assert value(**{name: "1"}) == "1\n"


def test_peerscope_follows_the_folders_that_open_mpi_would_search(
    peerscope, prefix, tmp_path, loads_component
):
    ours = prefix / "lib/peerscope"

    def path(**env):
        return peerscope("run", "--", "printenv", PATH, env={"HOME": tmp_path, **env}).stdout

    assert path() == f"SYSTEM_DEFAULT:{ours}:USER_DEFAULT\n"
    (tmp_path / ".openmpi/components").mkdir(parents=True)
    assert path() == f"SYSTEM_DEFAULT:USER_DEFAULT:{ours}\n"
    (tmp_path / ".openmpi/mca-params.conf").write_bytes(
        b"# mca_base_component_path = /no\r\n\r\n mca_base_component_path\t= /usr \r\n"
    )
    assert path() == f"/usr:{ours}\n"
    assert path(**{PATH: f"{ours}:/usr:/absent:/etc"}) == f"/usr:{ours}:/absent:/etc\n"


def test_a_run_folder_in_a_parameter_file_stands_in_for_the_option(peerscope, tmp_path):
    (tmp_path / ".openmpi").mkdir()
    (tmp_path / ".openmpi/mca-params.conf").write_text("pml_monitoring_run_folder = filed\n")
    for words, name in (([], "filed"), (["-o", "given"], "given")):
        assert f"={tmp_path / name}\n" in peerscope("env", *words, env={"HOME": tmp_path}).stdout


def test_run_and_env_need_only_the_standard_library(prefix, tmp_path):
    for words in (["env"], ["run", "--", "true"]):
        # -S leaves out every installed package.
        done = execute([sys.executable, "-S", prefix / "bin/peerscope", *words], tmp_path)
        assert done.returncode == 0, done.stderr
