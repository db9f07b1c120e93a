"""Plain mpirun records every job into the spool, and never suffers from it."""

import getpass
import os
import re
import shutil
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timezone
from itertools import combinations, permutations

import pytest
from sites import assert_unmonitored, eventually, ring_bytes, user_bytes

from support.launch import MPIRUN
from support.nodes import BETWEEN_CONTAINERS, in_container, in_namespaces, on_nodes

PATHS = [
    f"{project}mca_{base}component_path" for base in ("base_", "") for project in ("", "opal_")
]
_AS_SUBREAPER = (
    "import ctypes, os, sys; ctypes.CDLL(None).prctl(36, 1); os.execv(sys.argv[1], sys.argv[1:])"
)
RANKS_THAT_ADOPT = {
    "process 1": lambda: in_container(first=True),
    "subreaper": lambda: [sys.executable, "-c", _AS_SUBREAPER],
}


def test_a_finished_job_is_one_private_file_with_exact_counts(site):
    before = datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
    assert_unmonitored(site.launch(ranks=3, env={"USER": "other", "LOGNAME": "other"}))
    [file] = site.files()
    assert file.stat().st_mode & 0o777 == 0o600
    assert site.find() == [str(file)]
    assert not list(site.work.iterdir())
    report = site.report_of(file)
    assert user_bytes(report) == ring_bytes(3)
    job = report["job"]
    assert (job["completed"], job["executable"], job["user"]) == (True, "ring", getpass.getuser())
    assert before <= job["started"]
    assert "time" in report
    assert [(one["name"], one["jobs"]) for one in site.report()["groups"]] == [("ring", 1)]


@pytest.mark.slow
def test_the_lines_never_start_open_mpis_own_monitoring(site):
    settings = dict(line.split(" = ") for line in site.lines.strip().splitlines())
    assert settings.pop("pml_monitoring_spool") == str(site.spool)
    [(name, value)] = settings.items()
    assert name == "pml_monitoring_collector" or value.startswith("SYSTEM_DEFAULT:")


@pytest.mark.usefixtures("library")
@pytest.mark.parametrize(
    "names", [*combinations(PATHS, 1), *permutations(PATHS[:2]), PATHS[2::-2]], ids="+".join
)
@pytest.mark.slow
def test_every_name_of_the_component_path_keeps_its_folders_and_gains_ours(site, names):
    with_theirs = "".join(f"{name} = SYSTEM_DEFAULT:{site.work}\n" for name in names)
    site.conf.write_text(with_theirs)
    site.peerscope("run", "-o", "run", "--", *MPIRUN, "-n", 2, site.ring)
    assert user_bytes(site.report_of("run")) == ring_bytes(2)
    lines = site.peerscope("site", "init", site.spool).stdout
    ours = site.command.parents[1] / "lib/peerscope"
    assert f"component_path = SYSTEM_DEFAULT:{site.work}:{ours}\n" in lines
    site.configure(lines)
    site.launch(ranks=1)
    assert len(site.files()) == 1


@pytest.mark.usefixtures("library")
@pytest.mark.parametrize("name", PATHS[:2])
def test_a_path_that_outranks_ours_is_named(site, name):
    site.conf.with_name("openmpi-mca-params-override.conf").write_text(f"{name} = SYSTEM_DEFAULT\n")
    for words in (["site", "init", site.spool], ["run", "--", *MPIRUN, "-n", 1, site.ring]):
        assert f"{name} is set in" in site.peerscope(*words, check=False).stderr


@pytest.mark.parametrize("home", [False, True], ids=["", "OMPIHOME"])
@pytest.mark.slow
def test_jobs_run_as_before_when_peerscope_is_gone(site, home):
    # OMPIHOME also takes from the ranks the file's wish for silence about absent GPU libraries.
    env = (
        {"OMPIHOME": site.folder, "OMPI_MCA_mca_base_component_show_load_errors": 0} if home else {}
    )
    assert_unmonitored(site.launch(env=env))
    assert len(site.files()) == 1
    installed = site.command.parents[1]
    site.conf.write_text(site.conf.read_text().replace(str(installed), f"{installed}-gone"))
    # With this, Open MPI's own monitoring would print its counts.
    env["OMPI_MCA_pml_monitoring_enable_output"] = 1
    assert_unmonitored(site.launch(env=env))
    site.peerscope("run", "-o", "run", "--", *MPIRUN, "-n", 2, site.ring, env=env)
    assert user_bytes(site.report_of("run")) == ring_bytes(2)
    assert len(site.files()) == 1


def test_another_version_of_open_mpi_runs_in_silence(site, programs, library):
    disguise = programs.library(programs.find("another_version"))
    assert_unmonitored(site.launch(mpirun=["-x", f"LD_PRELOAD={disguise}"]))
    assert not site.files()


@pytest.mark.parametrize("setting", ["spool=none", "spool=", "enable=0", "interval=0"])
def test_a_user_can_opt_out(site, setting):
    name, value = setting.split("=")
    assert_unmonitored(site.launch(env={f"OMPI_MCA_pml_monitoring_{name}": value}))
    assert not site.files()


@pytest.mark.parametrize(
    ("patterns", "files"), [("vasp*, r?ng", 0), ("/tmp/*/ring", 0), ("rin,/ring,slow", 1)]
)
def test_a_site_can_exclude_executables(site, patterns, files):
    site.configure(f"pml_monitoring_spool_exclude = {patterns}")
    assert_unmonitored(site.launch(ranks=1))
    assert len(site.files()) == files


@pytest.mark.slow
def test_peerscope_run_wins(site):
    site.peerscope("run", "-o", "run", "--", *MPIRUN, "-n", 2, site.ring)
    assert user_bytes(site.report_of("run")) == ring_bytes(2)
    assert not site.files()


@pytest.mark.slow
def test_the_built_ins_flags_print_only_if_it_is_enabled(site):
    flags = ["--mca", "pml_monitoring_enable_output", 1]
    assert_unmonitored(site.launch(mpirun=flags))
    assert (
        "POINT TO POINT" in site.launch(mpirun=[*flags, "--mca", "pml_monitoring_enable", 2]).stdout
    )
    assert len(site.files()) == 2


@pytest.mark.parametrize(
    ("variables", "asked"),
    [
        ({"PBS_JOBID": "41[3].head", "PBS_ACCOUNT": "chem", "PBS_QUEUE": "long"}, "41[].head"),
        (
            {"LSB_JOBID": "41", "LSB_PROJECT_NAME": "chem", "LSB_QUEUE": "long", "LSB_JOBINDEX": 3},
            "41[3]",
        ),
    ],
    ids=["PBS", "LSF"],
)
@pytest.mark.slow
def test_other_batch_systems_are_known_by_their_variables(site, variables, asked):
    site.launch(ranks=1, env=variables)
    [path] = site.find("--batch-id", asked)
    job = site.report_of(path)["job"]
    assert [job["batch_id"], job["account"], job["partition"]] == list(variables.values())[:3]
    assert not site.find("--batch-id", "4", check=False)


@pytest.mark.parametrize(
    "exchange", [[], ["--mca", "pmix_base_collect_data", 0]], ids=["", "derived"]
)
def test_a_job_on_three_nodes_ends_as_one_file_if_they_can_agree_on_a_secret(
    site, openmpi, exchange
):
    site.launch(**on_nodes(*exchange, one=2, two=1, three=2))
    # Open MPI 5.0 hands rank 0's secret on even then.
    count = 3 if exchange and openmpi.version < (5,) else 1
    assert [file.suffix for file in site.files()] == [".run"] * count
    [file] = site.find()
    report = site.report_of(file)
    assert (report["job"]["completed"], report["job"]["nodes"]) == (True, 3)
    assert user_bytes(report) == ring_bytes(5)


def test_a_killed_job_leaves_a_file_for_each_node_and_counts_once(site):
    assert site.launch("crash", check=False, **on_nodes(one=2, two=1)).returncode
    eventually(lambda: len(site.files()) == 2, "both nodes' files")
    [path] = site.find()
    eventually(lambda: user_bytes(site.report_of(path)) == ring_bytes(3), "the last counts")
    [group] = site.report()["groups"]
    assert (group["jobs"], group["unfinished_jobs"]) == (1, 1)


@pytest.mark.slow
def test_the_rank_that_aborts_is_named(site):
    assert site.launch("abort", ranks=3, check=False).returncode == 7
    [path] = eventually(lambda: site.find(check=False), "the job")

    def evidence():
        return site.report_of(path)["diagnosis"][0]["evidence"]

    eventually(lambda: evidence().startswith("Rank 1 called MPI_Abort"), "the abort")


def test_a_running_job_is_indexed_and_later_replaced(site):
    def group():
        return next(iter(site.report()["groups"]), {})

    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(site.launch, "wait")
        try:
            eventually(lambda: group().get("unfinished_jobs"), "the running job")
            site.peerscope("site", "prune", site.spool, "--older-than", 0)
            assert len(site.files()) == 1
        finally:
            (site.work / "stop").touch()
    assert_unmonitored(job.result())
    assert [group()[key] for key in ("jobs", "unfinished_jobs")] == [1, 0]


@pytest.mark.slow
def test_only_the_collector_touches_the_spool_and_seldom(site):
    if not shutil.which("strace"):
        pytest.skip("strace is not installed")
    site.launch(ranks=1)  # a user's first job of the day makes folders too
    log = site.folder / "calls"
    site.launch(
        "slow",
        ranks=3,
        wrapper=["strace", "-fy", "--seccomp-bpf", "-o", log, "-e%file,pwrite64,close"],
    )
    line = rf"^(\d+) +(?!execve)(\w+)\(.*{re.escape(str(site.spool))}"
    calls = re.findall(line, log.read_text(), re.M)
    assert len({thread for thread, _ in calls}) == 1
    counts = Counter("stat" if "stat" in name else name.removesuffix("at") for _, name in calls)
    # Snapshots after 0.2, 1.2 and 2.4 s, and the last; two more if the machine is slow.
    assert 3 <= counts.pop("pwrite64") <= 6
    assert counts == {"open": 2, "stat": 2, "close": 2, "mknod": 2, "unlink": 2}


def test_a_missing_spool_costs_nothing(site):
    shutil.rmtree(site.spool)
    assert_unmonitored(site.launch())
    assert not site.spool.exists()


@pytest.mark.parametrize(
    "set_up",
    [
        "mount --bind -o ro ../spool ../spool",
        'mount -t tmpfs -o size=4k none ../spool; mkdir -p "$DAY"; echo >../spool/x',
    ],
    ids=["read-only", "full"],
)
def test_a_spool_that_cannot_be_written_costs_nothing(site, set_up):
    day = site.spool / datetime.now(timezone.utc).strftime("%Y/%m/%d")
    then_list = ["sh", "-c", '"$@" && ls "$DAY"', "sh"]
    wrapper = [*in_namespaces(["--mount"], set_up), *then_list]
    assert_unmonitored(site.launch(wrapper=wrapper, env={"DAY": day}))


@pytest.mark.parametrize("rank", RANKS_THAT_ADOPT | {"plain": list})
def test_a_spool_that_hangs_does_not_hold_the_job(site, rank):
    if not os.access("/dev/fuse", os.R_OK | os.W_OK):
        pytest.skip("a file system that hangs needs /dev/fuse")
    # Nobody answers for this file system. Whoever touches it waits until the shell has ended.
    options = "fd=9,rootmode=40000,user_id=0,group_id=0"
    set_up = f"exec 9<>/dev/fuse; mount -i -t fuse -o {options} none ../spool"
    then_prove = ["sh", "-c", '"$@" 9>&- && { timeout 0.3 ls ../spool; [ $? = 124 ]; }', "sh"]
    wrapper = [*in_namespaces(["--mount"], set_up), *then_prove]
    before = RANKS_THAT_ADOPT.get(rank, list)()
    assert_unmonitored(
        site.launch("childless", wrapper=wrapper, before=before, env=BETWEEN_CONTAINERS)
    )


@pytest.mark.parametrize("rank", RANKS_THAT_ADOPT)
def test_a_rank_that_adopts_orphans_is_recorded_and_sees_no_child(site, rank):
    before = RANKS_THAT_ADOPT[rank]()
    assert_unmonitored(site.launch("childless", ranks=3, before=before, env=BETWEEN_CONTAINERS))
    [file] = site.files()
    report = site.report_of(file)
    assert (report["job"]["completed"], user_bytes(report)) == (True, ring_bytes(3))


def test_a_subreaper_that_is_killed_keeps_its_counts(site):
    assert site.launch("crash", before=RANKS_THAT_ADOPT["subreaper"](), check=False).returncode
    [path] = eventually(lambda: site.find(check=False), "the job")
    eventually(lambda: user_bytes(site.report_of(path)) == ring_bytes(2), "the last counts")


@pytest.mark.slow
def test_ranks_in_containers_are_one_job(site):
    assert_unmonitored(site.launch(ranks=3, before=in_container(), env=BETWEEN_CONTAINERS))
    [file] = site.files()
    assert user_bytes(site.report_of(file)) == ring_bytes(3)


@pytest.mark.slow
def test_the_site_and_the_report_agree_on_ranks_that_share_cores(new_site):
    site = new_site()
    site.launch("slow", ranks=4, before=["taskset", "-c", max(os.sched_getaffinity(0))])
    (path,) = eventually(site.find, "the job's file")
    spent, total = site.report_of(path)["core_hours"], site.report()["total"]
    assert spent["cores"] == 1
    assert total["core_hours"] == pytest.approx(spent["total"])
    uses = {use: share * spent["total"] for use, share in spent["shares"].items()}
    assert total["uses"] == pytest.approx(uses)
    assert 3600 * uses["asleep"] == pytest.approx(3, abs=0.3)
    assert "asleep" in site.peerscope("site", "report", site.spool).stdout
