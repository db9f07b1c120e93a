"""The shim without `peerscope run`, and in places where it does not belong."""

import shutil
import subprocess
from pathlib import Path

import pytest
from profiles import counts, report_of_bare_job, said

from support.launch import MPIRUN, execute
from support.nodes import on_nodes
from support.programs import EMULATED, preloads_into_own_tools

PROGRAMS = Path(__file__).parent / "programs"


@pytest.fixture(scope="module")
def preloaded(run, shim):
    def launch(program="triangle", library=shim, ranks=3, **more):
        return run(program, ranks, via=None, mpirun=["-x", f"LD_PRELOAD={library}"], **more)

    return launch


def mat(*cells):
    """The text of a symmetric matrix with the cells (0, 1), (0, 2) and (1, 2)."""
    a, b, c = cells
    return f"0 {a} {b} \n{a} 0 {c} \n{b} {c} 0 \n"


# The sum of both directions, halved and rounded down, but not to nothing. A get is a message each
# way.
TRIANGLE = {
    "pml_msg": mat(2, 1, 0),
    "pml_size": mat(170, 3, 0),
    "pml_avg": mat(85, 3, 0),
    "coll_msg": mat(0, 1, 1),
    "coll_size": mat(0, 1000, 1000),
    "coll_avg": mat(0, 1000, 1000),
    "osc_msg": mat(0, 0, 1),
    "osc_size": mat(0, 0, 40),
    "osc_avg": mat(0, 0, 40),
    "all_msg": mat(2, 1, 2),
    "all_size": mat(170, 1003, 1040),
    "all_avg": mat(85, 1003, 520),
}


def mats_in(folder):
    return {
        path.stem.removeprefix("monitoring_"): path.read_text() for path in folder.glob("*.mat")
    }


def test_under_the_built_ins_name_it_writes_the_built_ins_files(preloaded, shim):
    job = preloaded(library=shim.with_name("ompi_monitoring_prof.so"))
    assert mats_in(job.folder) == TRIANGLE
    assert job.stdout == ""
    report = report_of_bare_job(job)
    assert counts(report)["MPI_Bcast"] == (6, 6000)
    assert report["traffic"]["user"] == {"bytes": 348, "messages": 5}
    assert report["caveats"] == []


@pytest.mark.slow
def test_under_run_all_goes_to_the_run_folder_and_no_traffic_is_added(run):
    plain, job = run("triangle", 3), run("triangle", 3, options=["--profile"])
    assert [path.name for path in job.folder.iterdir()] == ["run"]
    assert mats_in(next(job.run_folder.glob("job-*"))) == TRIANGLE
    for key in ("traffic", "communicators", "internal_by_cause"):
        assert job.report()[key] == plain.report()[key]
    assert (job.run_folder / "heat-map.png").read_bytes().startswith(b"\x89PNG")
    assert "peerscope: heat map: run/heat-map.png" in job.messages
    assert "% in MPI" in job.messages[0]


def test_without_matplotlib_the_run_ends_with_the_plot_command(run, tmp_path):
    (tmp_path / "matplotlib.py").write_text("raise ModuleNotFoundError(name='matplotlib')")
    job = run("triangle", 3, options=["--profile"], env={"PYTHONPATH": tmp_path})
    (line,) = (line for line in job.messages if "lack of matplotlib" in line)
    assert line.endswith("peerscope plot run -o run/heat-map.png")


def test_it_works_across_nodes_with_a_file_for_each(run):
    options = ["--profile", "--timing", "--log-calls", "MPI_Put"]
    # Debian switches off the one-sided component that works over TCP.
    job = run("triangle", options=options, mca={"osc": "^ucx"}, **on_nodes(alpha=2, beta=1))
    (folder,) = job.run_folder.glob("job-*")
    assert mats_in(folder) == TRIANGLE
    assert sorted(path.name for path in folder.glob("*.snap")) == [
        "node-alpha.snap",
        "node-beta.snap",
    ]
    assert {one["rank"] for one in job.report()["lifecycle"]} == {0, 1, 2}


def test_a_message_from_a_callback_in_finalize_hangs_nobody(preloaded):
    job = preloaded("last_words", ranks=2, timeout=60)
    assert mats_in(job.folder)["pml_size"] == "0 50 \n50 0 \n"


def test_above_the_rank_limit_it_skips_the_dense_files(preloaded):
    job = preloaded(env={"PEERSCOPE_MATRIX_LIMIT": 2})
    assert mats_in(job.folder) == {}
    assert sum("no .mat files: 3 ranks" in line for line in job.messages) == 1


def test_a_rank_without_the_shim_hangs_nobody(run, shim):
    (program,) = run.command("triangle")
    both = ["env", f"LD_PRELOAD={shim}", program, ":", "-n", 1, program]
    job = run(both, ranks=2, via=None)
    assert mats_in(job.folder) == {}
    assert sum("Rank 2 runs without the profiler" in line for line in job.messages) == 1


def test_a_rank_without_the_shim_on_another_node_hangs_nobody(run, shim):
    script = '[ $PMIX_RANK = 1 ] || export LD_PRELOAD="$0"; exec "$1"'
    command = ["sh", "-c", script, shim, *run.command("triangle")]
    nodes = on_nodes(alpha=1, beta=2, gamma=2)
    job = run(command, via=None, mca={"osc": "^ucx"}, timeout=90, **nodes)
    assert mats_in(job.folder) == {}
    assert any("Rank 1 runs without the profiler" in line for line in job.messages)


def test_without_the_components_it_profiles_and_says_that_traffic_is_missing(
    preloaded, shim, tmp_path
):
    # The parameter is for an Open MPI that has the components built in.
    job = preloaded(library=shutil.copy(shim, tmp_path), mca={"hook": "^peerscope"})
    report = report_of_bare_job(job)
    assert sum("Traffic is missing" in line for line in job.messages) == 1
    assert counts(report)["MPI_Bcast"] == (6, 6000)
    assert report["job"]["completed"]
    assert "traffic" not in report and said(report, "Traffic is missing")
    (folder,) = job.folder.glob("peerscope-*")
    for command in (["report"], ["report", "--format", "html"], ["diff", folder]):
        done = execute([job.peerscope, *command, folder], job.folder)
        assert done.returncode == 0, done.stderr


def test_files_that_cannot_be_opened_never_end_the_job(preloaded, tmp_path):
    (tmp_path / "file").touch()
    job = preloaded(folder=tmp_path, env={"OMPI_MCA_pml_monitoring_run_folder": "file/run"})
    assert sum("cannot write the profile to" in line for line in job.messages) == 1


def test_a_mat_file_that_cannot_be_opened_spares_the_others(preloaded, tmp_path):
    (tmp_path / "monitoring_coll_msg.mat").mkdir()
    job = preloaded(folder=tmp_path)
    assert any("cannot write ./monitoring_coll_msg.mat" in line for line in job.messages)
    assert (tmp_path / "monitoring_all_size.mat").read_text() == TRIANGLE["all_size"]


def test_bad_settings_are_named_once_with_the_nearest_valid_one(preloaded):
    env = {
        "PEERSCOPE_CALL_SITE": 1,
        "PEERSCOPE_LOG_CALLS": "MPI_Bcsat, put",
        "PEERSCOPE_LOG_LIMIT": "many",
        "PEERSCOPE_PHASE_EVERY": "MPI_Bcast:0",
        "PEERSCOPE_START_STOPPED": "perhaps",
    }
    job = preloaded(env=env)
    for words in (
        "Did you mean PEERSCOPE_CALL_SITES?",
        "MPI_Bcsat, which is no MPI routine and is ignored. Did you mean MPI_Bcast?",
        'PEERSCOPE_LOG_LIMIT must be a whole number, not "many"',
        "PEERSCOPE_PHASE_EVERY must be like",
        "PEERSCOPE_START_STOPPED must be 0 or 1",
    ):
        assert sum(words in line for line in job.messages) == 1, words
    assert [one["routine"] for one in report_of_bare_job(job)["call_log"]["calls"]] == ["MPI_Put"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--proflie"], "Did you mean --profile?"),
        (
            ["--log-calls", "MPI_Send,MPI_Wiat"],
            "MPI_Wiat is no MPI routine. Did you mean MPI_Wait?",
        ),
        (["--log-calls", "MPI_Init"], "Time it with --timing"),
        (["--phase-every", "MPI_Alreduce:5"], "Did you mean MPI_Allreduce?"),
        (["--phase-every", "MPI_Allreduce:0"], "a count of 1 or more"),
        (["--log-limit", "-1"], "is not a count"),
    ],
)
def test_bad_options_are_refused_before_the_job_starts(prefix, tmp_path, options, words):
    done = execute([prefix / "bin" / "peerscope", "run", *options, "--", "touch", "ran"], tmp_path)
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert words in done.stderr


def test_it_needs_neither_mpi_nor_a_cxx_runtime(shim):
    # ldd also lists what those libraries need, but cannot load another processor's.
    needed = subprocess.check_output(
        [*(["readelf", "-d"] if EMULATED else ["ldd"]), shim], text=True
    )
    assert "libc.so" in needed
    assert not any(name in needed for name in ("libmpi", "pmix", "c++"))


@preloads_into_own_tools
def test_in_a_shell_and_in_mpirun_it_does_nothing(shim, tmp_path):
    env = {"LD_PRELOAD": shim, "PEERSCOPE_TIMING": 1, "PEERSCOPE_CHECKPOINT_FILES": "*"}
    shell = ["sh", "-c", "echo hi >file; cat file; grep -c libmpi /proc/$$/maps; rm file"]
    done = execute([*MPIRUN, "-n", 1, *shell], tmp_path, env)
    assert (done.returncode, done.stdout, done.stderr) == (0, "hi\n0\n", "")
    assert list(tmp_path.iterdir()) == []


def test_functions_that_only_have_mpis_names_still_work(programs, shim, tmp_path):
    source, drop_mpi = PROGRAMS / "namesake.c", "-Wl,--as-needed"
    program = programs.build(source, [programs.library(source, ["-DLIBRARY", drop_mpi]), drop_mpi])
    done = execute([program], tmp_path, {"LD_PRELOAD": shim})
    assert (done.returncode, done.stderr, list(tmp_path.iterdir())) == (0, "", [])
