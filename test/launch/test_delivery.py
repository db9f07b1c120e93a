"""The profiler reaches every rank however mpirun is started, and no rank is the worse for it."""

import json
import os
import shlex
import shutil
import subprocess

import pytest

from peerscope.launch import preload
from support.launch import MPIRUN, execute
from support.nodes import on_nodes

THEIRS = "libm.so.6"
# Each is a shell's words for starting $program on two hosts, with a library of the user's.
LAUNCHES = {
    "direct": "$run $mpirun -x LD_PRELOAD=$theirs -n 2 $program",
    "two programs": "$run $mpirun -x LD_PRELOAD=$theirs -n 1 $program : -H beta -n 1 $program",
    "timeout": "$run timeout 50 $mpirun -x LD_PRELOAD=$theirs -n 2 $program",
    "script": '$run sh -c "LD_PRELOAD=$theirs $mpirun -x LD_PRELOAD -n 2 $program"',
    "env": 'eval "$($env)"; $mpirun -x LD_PRELOAD=$theirs -n 2 $program',
    "env unquoted": "eval $($env); $mpirun -x LD_PRELOAD=$theirs -n 2 $program",
    "list": "$run $mpirun --mca mca_base_env_list LD_PRELOAD=$theirs -n 2 $program",
    "tune file": "echo -x LD_PRELOAD=$theirs >tune; $run $mpirun --tune ./tune -n 2 $program",
    "app file": "for host in alpha beta; do echo -x LD_PRELOAD=$theirs -H $host -n 1 $program; "
    "done >apps; $run $mpirun --app apps",
}


def on_two_hosts(script, folder, peerscope, program, options="--profile"):
    nodes = on_nodes(alpha=1, beta=1)
    words = {
        "run": f"{peerscope} run -o r {options} --",
        "env": f"{peerscope} env -o r {options}",
        "mpirun": shlex.join([*MPIRUN, *nodes["mpirun"]]),
        "program": program,
        "theirs": THEIRS,
    }
    done = execute([*nodes["wrapper"], "sh", "-c", script], folder, words)
    assert done.returncode == 0, done.stderr
    return done


def report_of(peerscope):
    return json.loads(peerscope("report", "r", "--format", "json").stdout)


@pytest.mark.parametrize("how", LAUNCHES)
@pytest.mark.slow
def test_every_rank_has_the_profiler_and_the_users_library(run, peerscope, prefix, tmp_path, how):
    done = on_two_hosts(LAUNCHES[how], tmp_path, prefix / "bin/peerscope", *run.command("bypass"))
    shim = f"{prefix}/lib/peerscope/libpeerscope_profiler.so"
    second = shim if how == "two programs" else f"{shim}:{THEIRS}"
    assert set(done.stdout.split()) <= {second, f"{shim}:{THEIRS}"}
    assert f"{shim}:{THEIRS}" in done.stdout
    report = report_of(peerscope)
    assert report["job"]["nodes"] == 2
    assert {one["name"]: one["calls"] for one in report["routines"]}["MPI_Allreduce"] == 30
    assert [one for one in report["caveats"] if "Placement" not in one] == []


@pytest.mark.parametrize(
    ("options", "start"), [("", "$run"), ("--profile", "$run"), ("--profile", "$run timeout 50")]
)
@pytest.mark.slow("*profile*")
def test_a_host_without_peerscope_runs_unmonitored(
    run, peerscope, prefix, tmp_path, loads_component, options, start
):
    """Open MPI's own monitoring would write out.1.prof."""
    (tmp_path / "hidden").write_text(str(prefix / "lib"))
    script = (
        f"{start} $mpirun --mca pml_monitoring_enable_output 3 --mca pml_monitoring_filename out "
        "-n 2 $program"
    )
    done = on_two_hosts(script, tmp_path, prefix / "bin/peerscope", *run.command("bypass"), options)
    assert [path.name for path in tmp_path.glob("*.prof")] == ["out.0.prof"]
    assert "1 of 2 ranks left none. Their host lacks" in done.stderr
    report = report_of(peerscope)
    assert report["traffic"]["user"] == {"bytes": 48, "messages": 12}
    assert "Every host needs peerscope" in report["caveats"][0]


@pytest.mark.parametrize("flags", [[], ["--path", "elsewhere"]])
def test_a_rank_is_started_as_mpirun_alone_would(peerscope, tmp_path, flags):
    """Its program is not on PATH, and it shows its own name, arguments and variables."""
    (tmp_path / "elsewhere").mkdir()
    shutil.copy(shutil.which("bash"), tmp_path / (flags[1] if flags else "") / "my-shell")
    (tmp_path / "start-up").write_text("echo $0 read start-up")
    show = "cat /proc/$$/cmdline; grep -z '^PATH=\\|^a.b=\\|^IFS=' /proc/$$/environ | sort -z"
    command = ["timeout", 50, *MPIRUN, *flags, "-n", 1, "my-shell", "-c", show, "", "* $x\t'\"\\"]
    env = {"a.b": "c", "BASH_ENV": tmp_path / "start-up"}
    alone = execute(command, tmp_path, env)
    assert "a.b=c" in alone.stdout
    assert peerscope("run", "--profile", "--", *command, env=env).stdout == alone.stdout


@pytest.mark.parametrize("where", ["variable", "command"])
def test_the_users_own_agent_still_runs(peerscope, openmpi, where):
    if openmpi.version >= (5,) and where == "command":
        pytest.skip("this parameter is Open MPI 4's")
    agent = "env FROM=agent"
    env = dict.fromkeys(["OMPI_MCA_orte_fork_agent", "PRTE_MCA_odls_base_exec_agent"], agent)
    flags, env = (["--mca", "orte_fork_agent", agent], {}) if where == "command" else ([], env)
    command = [*MPIRUN, *flags, "-x", "LD_PRELOAD=", "-n", 1, "printenv", "FROM", "LD_PRELOAD"]
    said = peerscope("run", "--profile", "--", "timeout", 50, *command, env=env).stdout.split()
    assert [os.path.basename(word) for word in said] == ["agent", "libpeerscope_profiler.so"]


@pytest.mark.parametrize("start", ["$run", "$run timeout 50", 'eval "$($env)";'])
@pytest.mark.slow
def test_a_program_with_address_sanitizer_runs_with_its_own_options(
    run, peerscope, prefix, tmp_path, start
):
    program = run.command("bypass", ["-fsanitize=address", "-DOWN_DEFAULTS"])
    script = f"{start} $mpirun -x ASAN_OPTIONS=atexit=1 -n 2 $program"
    done = on_two_hosts(script, tmp_path, prefix / "bin/peerscope", *program)
    assert done.stderr.count("AddressSanitizer exit stats") == 2
    assert "routines" in report_of(peerscope)


def test_address_sanitizers_options_may_be_replaced_after_env(run):
    program = ["env", "ASAN_OPTIONS=detect_leaks=0", *run.command("bypass", ["-fsanitize=address"])]
    assert "routines" in run(program, via="env", options=["--profile"]).report()


AWKWARD_VARIABLES = {
    "SHELLOPTS": "braceexpand:errexit:hashall",
    "BASHOPTS": "extglob:nullglob",
    "IFS": "x",
    "PS1": "$ ",
    "OPTIND": "5",
    "OPTERR": "1",
    "RANDOM": "4",
    "SECONDS": "0",
    "PPID": "1",
    "OLDPWD": "/absent",
    "BASH": "mine",
    "BASH_FUNC_module%%": "() {  echo\n}",
    "LC_ALL": "C.UTF-8",
    "peerscope_file": "mine",
    "not_text": "\udce2",
    "two_lines": "a\nb\\",
    "_": "mine",
}


@pytest.mark.parametrize("variables", [{}, AWKWARD_VARIABLES], ids=["plain", "awkward"])
@pytest.mark.parametrize("has_peerscope", [True, False], ids=["", "host without peerscope"])
def test_the_agent_changes_only_our_own_variables(prefix, tmp_path, variables, has_peerscope):
    shim = (prefix if has_peerscope else tmp_path) / "lib/peerscope/libpeerscope_profiler.so"
    additions = preload.additions_for(shim)
    shutil.copy(shutil.which("cat"), tmp_path / "a=b")
    given = {"PATH": f"{tmp_path}:/usr/bin", "LD_PRELOAD": THEIRS, **variables}
    command = [
        *preload.agent(additions).split(" "),
        "a=b",
        "/proc/self/environ",
        "/proc/self/cmdline",
    ]
    shown = os.fsdecode(subprocess.check_output(command, env=given)).split("\0")
    ours = preload.joined(additions, given) if has_peerscope else {}
    assert dict(one.split("=", 1) for one in shown[:-4]) == given | ours
    assert shown[-4:-1] == command[-3:]


def test_a_script_keeps_the_options_that_its_batch_script_exported(prefix, tmp_path):
    (tmp_path / "in.1").touch()
    (tmp_path / "rank").write_text("#!/bin/bash\necho in.*\nfalse\necho went on\n")
    (tmp_path / "rank").chmod(0o755)
    script = f'set -e; export SHELLOPTS; eval "$($0 env --profile)"; {shlex.join(MPIRUN)} -n 1 rank'
    done = execute(["bash", "-c", script, prefix / "bin/peerscope"], tmp_path)
    assert (done.returncode, done.stdout) == (1, "in.1\n")
