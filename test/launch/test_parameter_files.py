"""The profiler's settings in MCA parameter files. Open MPI itself says which value must win."""

import json
import os
import sys

import pytest

from peerscope.launch.parameters import UserParameters
from support.launch import execute

USER = "home/.openmpi/mca-params.conf"
SITE = "etc/openmpi-mca-params.conf"
OVERRIDE = "etc/openmpi-mca-params-override.conf"
# The first is read by Open MPI, and shows as a file's name. The second is read by the shim.
THEIRS, OURS = "pml_monitoring_filename", "peerscope_log_limit"
LOGGING = {"PEERSCOPE_LOG_CALLS": "MPI_Send"}


@pytest.fixture
def write(tmp_path):
    """Writes files, and gives the environment in which USER, SITE and OVERRIDE are in use."""

    def files(texts):
        for name, text in texts.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return {"HOME": str(tmp_path / "home"), "OPAL_SYSCONFDIR": str(tmp_path / "etc")}

    (tmp_path / "etc").mkdir()
    for hostfile in ("openmpi-default-hostfile", "prte-default-hostfile"):
        (tmp_path / "etc" / hostfile).touch()
    return files


@pytest.fixture
def alone(run, prefix, tmp_path):
    """Runs a job with only the shim. Gives the job and its report."""

    def launch(env, mpirun=(), **more):
        preload = ["-x", f"LD_PRELOAD={prefix}/lib/libpeerscope_profiler.so", *mpirun]
        env = {**env, "OMPI_MCA_pml_monitoring_run_folder": tmp_path / "run"}
        job = run("pair", via=None, mpirun=preload, env=env, folder=tmp_path, **more)
        return job, job.report()

    return launch


@pytest.mark.parametrize(
    ("files", "words", "variable"),
    [
        ([SITE], "", None),
        ([SITE, USER], "", None),
        ([USER], "", "9"),
        ([USER, OVERRIDE], "", "9"),
        ([SITE, "a", "b"], "--mca mca_base_param_files missing,b,a", None),
        ([SITE, "tune"], "--tune tune", None),
        (["a", "sub/tune"], "--mca mca_base_param_files a --tune sub/tune", None),
        (["tune"], "--tune tune", "9"),
    ],
)
@pytest.mark.slow
def test_the_value_that_wins_is_open_mpis(
    write, alone, tmp_path, monkeypatch, files, words, variable
):
    def text(file, number):
        line = "--mca {} {}\n" if "tune" in file else "{} = {}\n"
        return line.format(THEIRS, number) + line.format(OURS, number)

    env = write({file: text(file, number) for number, file in enumerate(files, 1)})
    if variable:
        env |= {f"OMPI_MCA_{THEIRS}": variable, f"OMPI_MCA_{OURS}": variable}
    _, report = alone(env | LOGGING, words.split(), mca={"pml_monitoring_enable_output": 3})
    (prof,) = tmp_path.glob("*.0.prof")
    winner = prof.name.partition(".")[0]
    assert report["call_log"]["limit"] == int(winner)
    monkeypatch.chdir(tmp_path)
    assert UserParameters(["mpirun", *words.split()], env, tmp_path).get(OURS).value == winner


@pytest.mark.parametrize(
    "text",
    [
        "peerscope_log_limit=1\n\tpeerscope_log_limit \t= 7 \t\n",
        "\ufeffpeerscope_log_limit = 7\r\n\r\n",
        "peerscope_log_limit = 7 # rows\n# peerscope_log_limit = 1\n// peerscope_log_limit = 2",
        'peerscope_log_limit = "7"\n/* \npeerscope_log_limit = 1\n*/\n',
        "-x A=b --mca other 'c d' -mca peerscope_log_limit 7\nb = --mca peerscope_log_limit 1",
    ],
)
@pytest.mark.slow
def test_shim_and_launcher_read_each_spelling(write, alone, tmp_path, text):
    env = write({"file": text}) | {"OMPI_MCA_mca_base_param_files": str(tmp_path / "file")}
    assert alone(env | LOGGING)[1]["call_log"]["limit"] == 7
    assert UserParameters([], env, tmp_path).get(OURS).value == "7"


def test_mistakes_are_named_with_their_file(write, alone, tmp_path):
    env = write({"file": "peerscope_call_site = 1\npeerscope_trace = sure\n"})
    job, _ = alone(env, mca={"mca_base_param_files": "file"})
    for words in (
        "call_site in file is no setting and is ignored. Did you mean peerscope_call_sites?",
        'peerscope_trace in file must be 0 or 1, not "sure"',
    ):
        assert sum(words in line for line in job.messages) == 1, job.messages


@pytest.mark.parametrize(
    ("via", "file", "words"),
    [("env", USER, []), ("run", SITE, []), ("run", "tune", ["--tune", "tune"])],
)
@pytest.mark.slow
def test_a_file_alone_brings_in_the_shim(run, write, tmp_path, via, file, words):
    line = "--mca peerscope_trace 1\n" if words else "peerscope_trace = 1\n"
    job = run("pair", via=via, env=write({file: line}), mpirun=words, folder=tmp_path)
    assert len(list(job.run_folder.glob("job-*/*.trace"))) == 1
    assert "settings" not in json.loads((job.run_folder / "run.json").read_text())


@pytest.mark.parametrize(
    ("variables", "exports"),
    [
        ({"PEERSCOPE_TRACE": "0"}, ["export OMPI_MCA_peerscope_trace=0"]),
        ({"OMPI_MCA_peerscope_trace": ""}, ["export OMPI_MCA_peerscope_trace=''"]),
        ({"OMPI_MCA_mca_base_param_files": "none"}, []),
    ],
)
def test_the_user_can_undo_the_sites_setting(peerscope, write, variables, exports):
    done = peerscope("env", env=write({SITE: "peerscope_trace = 1\n"}) | variables)
    assert done.returncode == 0 and "LD_PRELOAD" not in done.stdout
    assert [line for line in done.stdout.splitlines() if "_trace=" in line] == exports


def test_an_empty_variable_undoes_a_file_for_the_shim_alone(write, alone):
    env = write({"file": "peerscope_log_calls = MPI_Send\npeerscope_call_sites = 1\n"})
    _, report = alone(env | {"PEERSCOPE_LOG_CALLS": ""}, mca={"mca_base_param_files": "file"})
    assert report["call_sites"] and not report.get("call_log")


def test_a_file_is_read_early_enough_to_time_a_checkpoint_before_mpi_init(
    run, write, prefix, openmpi
):
    openmpi.need_debian_package("mpi4py")
    env = write({USER: "peerscope_checkpoint_files = *.ckpt\n"})
    program = "open('early.ckpt', 'w').close(); from mpi4py import MPI"
    preload = ["-x", f"LD_PRELOAD={prefix}/lib/libpeerscope_profiler.so"]
    job = run([sys.executable, "-c", program], 1, via=None, mpirun=preload, env=env)
    assert "early.ckpt" in job.stderr


def test_odd_files_harm_no_process(prefix, peerscope, tmp_path):
    """Opening the pipe would block for ever."""
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "noise").write_bytes(bytes(range(256)) * 99 + b"--mca peerscope_trace '\n/*")
    env = {"OMPI_MCA_mca_base_param_files": ",pipe,noise,.,/dev/zero,,"}
    assert peerscope("env", env=env).returncode == 0
    env["LD_PRELOAD"] = prefix / "lib/libpeerscope_profiler.so"
    done = execute(["echo", "hi"], tmp_path, env)
    assert (done.returncode, done.stdout, done.stderr) == (0, "hi\n", "")
