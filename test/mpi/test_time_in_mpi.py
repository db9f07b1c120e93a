"""The default mode's times and set-up. The bounds are wide enough for a busy machine."""

import os

import pytest

from support.openmpi import PMLS
from support.programs import EMULATED

PVARS = "clock elapsed in_mpi point_to_point waiting collective one_sided file other".split()  # noqa: SIM905
KINDS = {
    "recv": "point_to_point",
    "waitall": "waiting",
    "tests": "waiting",
    "probes": "waiting",
    "barrier": "collective",
    "fence": "one_sided",
    "file": "file",
    "dup": "other",
}


@pytest.fixture(scope="module", params=PMLS)
def kept_waiting(request, run, openmpi):
    openmpi.need_components(f"pml/{request.param}")
    return run("kept_waiting", mca=PMLS[request.param] | {"osc": "sm"})


def microseconds(job, call):
    return dict(zip(PVARS, job.shown()[call], strict=True))


@pytest.mark.parametrize("call", KINDS)
@pytest.mark.slow("*ucx*")
def test_a_wait_counts_under_its_kind(kept_waiting, call):
    spent = microseconds(kept_waiting, call)
    assert 0.6 * spent["clock"] < spent[KINDS[call]] < 1.1 * spent["clock"]
    assert sum(spent[name] for name in PVARS[3:]) == pytest.approx(spent["in_mpi"], abs=20)
    assert spent["elapsed"] == pytest.approx(spent["clock"], rel=0.2)


@pytest.mark.slow("*ucx*")
def test_time_outside_mpi_counts_under_none(kept_waiting):
    spent = microseconds(kept_waiting, "sleep")
    assert spent["in_mpi"] < 1000 < 100_000 <= spent["elapsed"]


@pytest.mark.slow("*ucx*")
def test_the_report_has_each_ranks_time_and_the_efficiencies(kept_waiting):
    report = kept_waiting.report()
    waits, sleeps = report["time"]["ranks"]
    waited = sum(microseconds(kept_waiting, call)["in_mpi"] for call in KINDS) / 1e6
    assert waited <= waits["mpi_seconds"] <= waits["elapsed_seconds"] - 0.1
    assert sleeps["compute_seconds"] >= 9 * 0.2
    factors = report["efficiency"]
    assert 0.5 < factors["load_balance"] < 0.7
    assert {"MPI_Barrier", "receive", "wait", "poll", "synchronisation", "file", "other"} <= {
        kind["name"] for kind in report["time"]["by_kind"]
    }
    assert ("sleeping", [1]) in [(one["code"], one["ranks"]) for one in report["diagnosis"]]


def test_with_timing_off_nothing_is_said_of_time(run):
    job = run("kept_waiting", mca={"pml_monitoring_time": 0, "osc": "sm"})
    assert job.shown()["started"] == [0]
    assert job.matrix()[1, 0].messages == 4
    if not run.options:
        assert not {"time", "efficiency"} & set(job.report())
        assert "Time was not measured" in " ".join(job.cli("report").split())


@pytest.fixture(scope="module")
def set_up(run):
    processor = max(os.sched_getaffinity(0))
    command = ["taskset", "-c", processor, *run.command("uses_machine")]
    mca = {"pml": "ob1", "btl": "self,tcp", "coll_tuned_priority": 31}
    return processor, run(command, mca=mca).report()["set_up"]


def test_the_set_up_has_the_transport_and_the_users_parameters(set_up):
    assert set_up[1]["transport"] == {"pml": "ob1", "within_node": ["tcp"]}
    assert set_up[1]["parameters"].items() >= {("btl", "self,tcp"), ("coll_tuned_priority", "31")}
    assert not [name for name in set_up[1]["parameters"] if "monitoring" in name or "orte" in name]


def test_the_set_up_has_each_ranks_use_of_the_machine(set_up):
    processor, (idle, busy) = set_up[0], set_up[1]["ranks"]
    assert idle["processors"] == busy["processors"] == str(processor)
    assert (idle["busy_threads"], busy["busy_threads"]) in ((1, 3), (1, 4))
    # Three threads on one processor: at least two wait at any moment.
    assert busy["queued_seconds"] > 1.5 * busy["processor_seconds"]
    assert busy["peak_resident_bytes"] - idle["peak_resident_bytes"] == pytest.approx(64e6, rel=0.1)
    # qemu writes a file each time that /proc/self/stat is read.
    assert 5000 <= busy["writes"] < (6000 if EMULATED else 5100)
    assert 500_000 <= busy["written_bytes"] < 600_000
