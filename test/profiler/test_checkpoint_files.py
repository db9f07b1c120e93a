"""PEERSCOPE_CHECKPOINT_FILES with the shim alone, however the program is linked and loaded."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from profiles import report_of_bare_job, said

from support.launch import execute
from support.programs import preloads_into_own_tools

pytestmark = pytest.mark.slow

PROGRAMS = Path(__file__).with_name("programs")
FORTIFIED = ["-O2", "-D_FORTIFY_SOURCE=2"]
OPENS = ["open", "open64", "openat", "openat64"]
WRITTEN = [*OPENS, "creat", "creat64", *OPENS, "fopen", "fopen64"]
FUNCTIONS = {*WRITTEN, *(f"__{name}_2" for name in OPENS), "close", "fclose"}
MISSING = "Checkpoint files may be missing"


def dynamic_symbols(path, which):
    listing = subprocess.check_output(["nm", "--dynamic", which, path], text=True)
    return {line.split()[-1].split("@")[0] for line in listing.splitlines()}


@pytest.fixture(scope="module")
def timed(run, shim):
    """Returns the job, and the names of the files that were timed."""

    def launch(program, *steps, flags=(), preload=(shim,)):
        variables = ["PEERSCOPE_CHECKPOINT_FILES=*.ckpt"]
        variables.append(f"LD_PRELOAD={':'.join(map(str, preload))}")
        job = run(
            ["env", *variables, *run.command(program, [*FORTIFIED, *flags])], 1, steps, via=None
        )
        return job, re.findall(r"(?:checkpoint|restart) at .* ms: (\w+)\.", job.stderr)

    return launch


def test_the_shim_exports_none_of_the_functions(shim, run):
    (program,) = run.command("files", FORTIFIED)
    assert dynamic_symbols(program, "--undefined-only") >= FUNCTIONS
    assert not dynamic_symbols(shim, "--defined-only") & FUNCTIONS


@preloads_into_own_tools
@pytest.mark.parametrize(("pattern", "redirected"), [("", False), ("*.ckpt", True)])
def test_only_the_setting_redirects_them_and_no_page_is_left_writable(
    shim, tmp_path, pattern, redirected
):
    script = f"""if True:
        import ctypes, sys
        for name in {sorted(FUNCTIONS)}:
            print(ctypes.cast(getattr(ctypes.CDLL(None), name), ctypes.c_void_p).value)
        sys.stderr.write(open("/proc/self/maps").read())"""
    env = {"LD_PRELOAD": shim, "PEERSCOPE_CHECKPOINT_FILES": pattern}
    done = execute([sys.executable, "-c", script], tmp_path, env)
    maps = re.findall(r"(?m)^(\w+)-(\w+) (\S+) .* (/\S+)$", done.stderr)
    in_libc = [row for row in maps if "/libc.so" in row[3]]
    outside = [
        not any(int(start, 16) <= int(address) < int(end, 16) for start, end, *_ in in_libc)
        for address in done.stdout.split()
    ]
    assert outside == [redirected] * len(FUNCTIONS)
    assert ["w" in row[2] for row in in_libc] == [False] * (len(in_libc) - 1) + [True]


@pytest.mark.parametrize(
    "flags",
    ["-Wl,-z,lazy", "-Wl,-z,now,-z,relro", "-fno-plt", "-no-pie -fno-pic -Wl,--hash-style=sysv"],
)
def test_each_function_is_timed_however_the_executable_is_bound(timed, flags):
    job, names = timed("files", "own", "init", "own", flags=flags.split())
    assert names == 2 * WRITTEN
    assert not said(report_of_bare_job(job), MISSING)


def test_the_shim_may_be_linked(timed, shim):
    link = [f"-L{shim.parent}", f"-Wl,-rpath,{shim.parent}", "-lpeerscope_profiler"]
    assert timed("files", "init", "own", flags=link, preload=())[1] == WRITTEN


def test_libraries_loaded_before_and_after_init_are_timed(timed, programs):
    lazy, now = (
        programs.library(PROGRAMS / "files.c", [*FORTIFIED, f"-Wl,-z,{binding}"])
        for binding in ("lazy", "now")
    )
    assert timed("files", lazy, now, "init", lazy, now)[1] == 4 * WRITTEN


def test_cxx_streams_are_timed(timed):
    job, _ = timed("streams")
    events = [(one["event"], one.get("file")) for one in report_of_bare_job(job)["lifecycle"]]
    assert events[1:-2] == [("checkpoint", "streams.ckpt"), ("restart", "streams.ckpt")]


@pytest.mark.parametrize("order", [1, -1], ids=["before the shim", "after the shim"])
def test_another_tool_still_sees_the_call(timed, programs, shim, order):
    tool = programs.library(PROGRAMS / "other_tool.c", ["-Wl,--hash-style=sysv"])
    job, names = timed("files", "init", "own", preload=[tool, shim][::order])
    assert (job.stdout, names) == ("saw creat.ckpt\n", WRITTEN)


def test_a_function_of_the_executables_own_is_left_alone_and_named(timed):
    job, _ = timed("files", "init", "own", flags=[PROGRAMS / "other_tool.c"])
    assert job.stdout == "saw creat.ckpt\n"
    assert "its own creat" in said(report_of_bare_job(job), MISSING)[0]


def test_where_redirecting_is_forbidden_the_job_runs_and_a_caveat_says_so(timed, programs, shim):
    system = programs.library(PROGRAMS / "other_tool.c", ["-DFORBID"])
    job, names = timed("files", "init", "own", flags=["-Wl,-z,now"], preload=[system, shim])
    assert names == []
    assert {path.stem for path in job.folder.glob("*.ckpt")} == set(WRITTEN)
    assert said(report_of_bare_job(job), MISSING)
