"""Functions, libraries and callers, against programs that time themselves."""

import json
import os
import re
import shutil
import subprocess

import pytest
from sources import OPTIMISED, PROGRAMS, by_name, folded, line_of, needs_perf, seconds

import peerscope
from support.launch import execute

pytestmark = needs_perf
SPINNING = {"mpi_yield_when_idle": 0}


@pytest.fixture(scope="module")
def steps(run):
    return run("known", args=["steps"], flags=OPTIMISED, mca=SPINNING)


@pytest.fixture(scope="module")
def report(steps):
    return steps.report()


def test_each_function_has_its_own_time_and_that_of_its_callees(report):
    found = by_name(report)
    assert report["functions"][0]["name"] == "hot"
    for name, own in {"hot": 0.6, "warm": 0.3, "prepare": 0.3, "only_on_one": 0.15}.items():
        assert found[name]["self_seconds"] == seconds(own)
        assert found[name]["module"] == "known"
    # A recursion counts once, and the waiting in MPI not at all.
    assert found["recurse"]["seconds"] == pytest.approx(found["warm"]["seconds"], abs=0.02)
    assert (found["step"]["seconds"], found["main"]["seconds"]) == (seconds(1.05), seconds(1.35))
    assert found["main"]["self_seconds"] < 0.03
    assert not any(name.startswith(("opal_", "MPI_Allreduce")) for name in found)
    assert report["caveats"] == []


def test_they_add_up_to_the_breakdowns_computing(report):
    for key, field in (("functions", "self_seconds"), ("libraries", "seconds")):
        assert sum(one[field] for one in report[key]) == seconds(
            report["breakdown"]["uses"]["computing"]
        )
    assert report["libraries"][0]["path"].endswith("/known")


def test_a_function_has_its_line_its_rank_and_its_stretch(report):
    found = by_name(report)
    assert (found["hot"]["file"], found["hot"]["line"]) == (
        str(PROGRAMS / "known.c"),
        line_of("known.c", "in hot"),
    )
    assert (found["only_on_one"]["most_rank"], found["only_on_one"]["most_seconds"]) == (
        1,
        seconds(0.3),
    )
    length = report["run_seconds"]
    assert found["prepare"]["to_seconds"] < 0.45 * length < found["hot"]["to_seconds"]
    assert found["prepare"]["from_seconds"] < found["hot"]["from_seconds"]


def test_the_wait_in_mpi_has_its_caller_and_the_busiest_rank_its_excess(steps, report):
    wait = report["mpi_callers"][0]
    assert (wait["routine"], wait["function"], wait["line"]) == (
        "MPI_Allreduce",
        "add_up",
        line_of("known.c", "the sum"),
    )
    assert wait["most_rank"] == 0
    assert report["busiest_ranks"]["ranks"] == [1]
    assert "only_on_one" in [one["function"] for one in report["busiest_ranks"]["functions"][:2]]
    assert re.search(r"\n  hot +known\.c:\d+ ", steps.cli("report"))


def test_the_folded_stacks_and_python_agree_with_the_report(steps, report):
    stacks = folded(steps)
    own = by_name(report)["hot"]["self_seconds"]
    assert stacks["main", "step", "hot"] == pytest.approx(2 * own, abs=1e-5)
    assert ("main", "step", "add_up", "MPI_Allreduce") in stacks
    assert sum(time for stack, time in stacks.items() if stack[0] == "main") > 0.95 * sum(
        stacks.values()
    )
    job = peerscope.load(steps.run_folder)
    assert (job.functions[0].name, job.functions[0].self_seconds) == ("hot", own)
    assert (job.libraries[0].name, job.mpi_callers[0].what) == ("known", "MPI_Allreduce")


def test_a_blocked_thread_is_found_at_its_line_and_is_not_woken(run):
    report = run("known", 1, ["naps"], flags=OPTIMISED).report()
    nap = report["blocked"][0]
    assert (nap["function"], nap["line"], nap["in"]) == (
        "doze",
        line_of("known.c", "the nap"),
        "nanosleep",
    )
    assert nap["seconds"] == seconds(0.8)
    assert by_name(report)["warm"]["self_seconds"] == seconds(0.6)


def test_a_stack_that_is_larger_than_a_sample_reaches_main(run):
    stacks = folded(run("known", 1, ["deep"], flags=OPTIMISED))
    assert stacks["main", "with_large_frame", "hot"] == seconds(0.6)


def test_a_thread_that_starts_late_is_sampled_from_its_start(run):
    stacks = folded(run("known", 1, ["thread"], flags=OPTIMISED))
    [time] = [time for stack, time in stacks.items() if stack[-2:] == ("worker", "warm")]
    assert time == seconds(0.45)
    assert not any("(callers not found)" in stack for stack in stacks if "warm" in stack)


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cxx_has_plain_names_its_own_lines_and_its_openmp_regions(run, compiler, monkeypatch):
    monkeypatch.setenv("OMPI_CXX", compiler)
    flags = [*OPTIMISED, "-fopenmp", f"-DBY_{compiler[0]}"]
    found = by_name(run("templates", 1, flags=flags, env={"OMP_WAIT_POLICY": "passive"}).report())
    assert found["mesh::Grid<double>::refine"]["self_seconds"] == seconds(0.3)
    # All its instructions come from the system's headers.
    counting = found["mesh::count_odd"]
    assert (counting["file"], counting["line"]) == (
        str(PROGRAMS / "templates.cpp"),
        line_of("templates.cpp", "counts"),
    )
    assert sum(
        one["self_seconds"]
        for name, one in found.items()
        if "omp_" in name and one["module"] == "templates"
    ) == seconds(0.6)


def test_fortran_has_its_modules_and_its_bindings(run, openmpi):
    openmpi.need_binding("use_mpi")
    report = run("modules", flags=["-O2", "-fno-inline"], mca=SPINNING).report()
    top, wait = report["functions"][0], report["mpi_callers"][0]
    assert (top["name"], top["line"]) == ("physics::advance", line_of("modules.f90", "the loop"))
    assert (wait["routine"], wait["line"]) == ("MPI_Barrier", line_of("modules.f90", "the barrier"))


def library(programs, folder, name, *flags):
    built = programs.library(PROGRAMS / "plugin.c", ["-O2", *flags])
    return shutil.copy(built, folder / name)


def test_libraries_that_come_and_go_at_one_address_keep_their_names(run, programs, tmp_path):
    first = library(programs, tmp_path, "libfirst.so", "-DNAME=alpha")
    second = library(programs, tmp_path, "libbare.so.2", "-DNAME=omega", "-s")
    driver = library(programs, tmp_path, "libcuda.so.1", "-DNAME=cuCtxSynchronize", "-s")
    words = ["libraries", first, "alpha", second, "omega", driver, "cuCtxSynchronize"]
    job = run("known", 1, words, flags=OPTIMISED)
    stacks, libraries = folded(job), by_name(job.report(), "libraries")
    assert stacks["main", "call_library", "alpha", "hidden"] == seconds(0.3)
    assert stacks["main", "call_library", "omega", "[libbare.so.2]"] == seconds(0.3)
    assert (libraries["libbare.so.2"]["seconds"], libraries["libbare.so.2"]["path"]) == (
        seconds(0.4),
        str(second),
    )
    assert libraries["libcuda.so.1"]["kind"] == "GPU driver"
    assert "is in a GPU's driver" in job.cli("report", "--full")


def test_a_program_that_is_deleted_as_it_runs_keeps_its_names(run, tmp_path):
    program = shutil.copy(run.command("known", OPTIMISED)[0], tmp_path)
    top = run([program], 1, ["removed"]).report()["functions"][0]
    assert (top["name"], top["module"], top["file"]) == (
        "prepare",
        "known",
        str(PROGRAMS / "known.c"),
    )


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="only its calls are decoded")
@pytest.mark.parametrize("flag", ["-fplt", "-fno-plt"])
def test_a_stripped_library_is_named_by_the_function_that_was_called(run, tmp_path, flag):
    (tmp_path / "jumps.c").write_text(
        "__attribute__((noinline)) static void inner(long n) { for (volatile long i = n; i--;); }"
        "void outer(long n) { inner(n); }"
    )
    (tmp_path / "calls.c").write_text(
        "#include <mpi.h>\nvoid outer(long);"
        "int main() { MPI_Init(0, 0); outer(1L << 30); return MPI_Finalize(); }"
    )
    build = f"cc -O2 -s -shared -o libjumps.so jumps.c; mpicc -O2 {flag} calls.c $PWD/libjumps.so"
    subprocess.run(["sh", "-ec", build], cwd=tmp_path, check=True)
    first = run([tmp_path / "a.out"], 1).report()["functions"][0]
    assert (first["name"], first["module"]) == ("outer", "libjumps.so")


@pytest.mark.parametrize("is_own", [True, False])
def test_a_separate_debug_file_counts_only_if_it_is_of_that_build(run, tmp_path, is_own):
    program = shutil.copy(run.command("known", OPTIMISED)[0], tmp_path)
    other = program if is_own else run.command("known", ["-O1", "-ldl"])[0]
    subprocess.run(["objcopy", "--only-keep-debug", other, "known.debug"], cwd=tmp_path, check=True)
    subprocess.run(
        ["objcopy", "-S", "--add-gnu-debuglink=known.debug", program], cwd=tmp_path, check=True
    )
    top = run([program], 1, ["repeat", 5]).report()["functions"][0]
    assert (top["name"], top.get("line")) == (
        ("hot", line_of("known.c", "in hot")) if is_own else ("[known]", None)
    )


def test_diff_names_the_function_that_grew_and_the_library_that_changed(run, programs, tmp_path):
    def changes(*jobs):
        words = [run.peerscope, "diff", *(job.run_folder for job in jobs), "--format=json"]
        return json.loads(execute(words, tmp_path).stdout)

    grown = changes(*(run("known", 1, ["repeat", n], flags=OPTIMISED) for n in (5, 15)))
    [hot] = grown["functions"]["changes"]
    assert (hot["name"], hot["before"]["seconds"], hot["after"]["seconds"]) == (
        "hot",
        seconds(0.3),
        seconds(0.9),
    )
    assert (grown["differs"], grown["set_up"]) == (False, [])

    paths = [library(programs, tmp_path, f"libblas.so.{n}", f"-O{n}") for n in (1, 2)]
    jobs = (run("known", 1, ["libraries", one, "plugin"], flags=OPTIMISED) for one in paths)
    assert changes(*jobs)["set_up"] == [
        {"name": "library libblas.so", "before": str(paths[0]), "after": str(paths[1])}
    ]
