"""Causes that lie in how a job was started."""

import json
import os
import secrets
import shutil
from pathlib import Path

import pytest

from support.launch import execute

CPU = Path("/sys/fs/cgroup/cpu")


def test_another_mpis_launcher_is_named(run, planted, tmp_path):
    # MPICH's mpiexec gives its processes nothing else that Open MPI could read.
    script = f"for rank in 0 1; do PMI_SIZE=2 PMI_RANK=$rank {planted} even & done; wait"
    done = execute([run.peerscope, "run", "-o", "run", "--", "sh", "-c", script], tmp_path)
    assert "Wrong launcher: another MPI's launcher started 2 processes" in done.stderr


def test_one_rank_on_its_own_is_not(run, planted):
    job = run([planted, "even"], 1, env={"PMI_SIZE": 2})
    assert "wrong-launcher" not in json.dumps(job.report()["diagnosis"])


@pytest.fixture
def quota():
    """Of a fifth of a core, which even a busy machine gives."""
    if not os.access(CPU / "cpu.cfs_quota_us", os.W_OK):
        pytest.skip("no cgroup with a quota can be made")
    (group := CPU / f"peerscope-{secrets.token_hex(4)}").mkdir()
    (group / "cpu.cfs_quota_us").write_text("20000")
    yield ["sh", "-c", f'echo $$ >{group}/cgroup.procs; exec "$@"', "sh"]
    for process in (group / "cgroup.procs").read_text().split():
        (CPU / "cgroup.procs").write_text(process)
    group.rmdir()


def test_a_quota_is_not_taken_for_another_process(run, planted, quota):
    found = run([*quota, planted, "late_start", "cured"], 1).report()
    [throttled] = [one for one in found["diagnosis"] if one["code"] != "start-up"]
    assert throttled["code"] == "throttled"
    assert "the time of 0.2 cores" in throttled["evidence"]
    # Its work takes 0.5 s.
    assert throttled["seconds_lost"] == pytest.approx(found["run_seconds"] - 0.5, rel=0.2)


@pytest.mark.parametrize(
    ("mca", "need"),
    [
        ({"coll_tuned_bcast_algorithm": 1}, "it needs coll_tuned_use_dynamic_rules set to 1"),
        ({"coll_tuned_bcast_algoritm": 1}, "this Open MPI has none of that name"),
        ({"coll_tuned_bcast_algorithm": 1, "coll_tuned_use_dynamic_rules": 1}, None),
    ],
)
def test_a_parameter_without_effect_gets_a_caveat(run, mca, need):
    caveats = [one for one in run("one_message", mca=mca).report()["caveats"] if "no effect" in one]
    assert [need in one and next(iter(mca)) in one for one in caveats] == [True] * bool(need)


def test_the_launchers_own_parameters_are_not_the_users(run):
    assert not {"num_procs", "cpu_type"} & set(run("one_message").report()["set_up"]["parameters"])


@pytest.mark.parametrize(("level", "is_named"), [("-O0", True), ("-O1", False)])
def test_unoptimised_fortran_is_told_also_if_it_checks_bounds(run, openmpi, level, is_named):
    openmpi.need_binding("use_mpi")
    flags = [level, "-fcheck=bounds", "-fno-omit-frame-pointer"]
    found = run("diffuse", 1, flags=flags).report()
    if not found.get("functions") or os.uname().machine != "x86_64":
        pytest.skip("this needs perf events on x86-64")
    assert ("unoptimised" in [one["code"] for one in found["diagnosis"]]) == is_named


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(
    ("flags", "is_named"),
    [(["-O0"], True), (["-Og"], False), (["-O2", "-fno-omit-frame-pointer"], False)],
)
@pytest.mark.slow("*clang*")
def test_an_unoptimised_build_is_told_without_debugging_information(
    run, tmp_path, compiler, flags, is_named
):
    if not shutil.which(compiler) or os.uname().machine != "x86_64":
        pytest.skip(f"this needs {compiler} for x86-64")
    source = Path(__file__).with_name("programs") / "relax.c"
    built = execute(["mpicc", *flags, "-o", "relax", source], tmp_path, {"OMPI_CC": compiler})
    assert built.returncode == 0, built.stderr
    found = run([tmp_path / "relax"], 1).report()
    if not found.get("functions"):
        pytest.skip("this system forbids perf events")
    named = [one["where"]["function"] for one in found["diagnosis"] if one["code"] == "unoptimised"]
    assert named == ["relax"] * is_named
