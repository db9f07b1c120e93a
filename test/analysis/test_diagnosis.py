"""The diagnosis's rules, on stored and made-up runs.

`./dev bench diagnosis --store FOLDER` records runs like those in data/diagnosis. Each is named for
the cause that was planted, its shape, and the ranks at fault. Some have no samples, as those of
earlier releases.
"""

import re
import struct
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up import MadeUp, write_snapshots

import peerscope
import synthetic
from large_faults import large_faults
from peerscope.analyse.diagnosis import diagnose
from peerscope.analyse.diagnosis.algorithms import advice
from peerscope.analyse.diagnosis.spelling import Spelling
from peerscope.analyse.loss_tree import loss_tree
from peerscope.analyse.losses import efficiencies
from peerscope.model.algorithms import Served

STORED = sorted((Path(__file__).with_name("data") / "diagnosis").iterdir())
LARGE = list(large_faults())
MODELLED = ("placement", "hot-spot", "collective-algorithm", "idle-cores")
# From the programs' arithmetic, in bench/programs/planted.*.
SECONDS_LOST = {
    "imbalance.allreduce.0": 40 * (0.030 - 0.020),
    "imbalance.loop-of-tests.1": 200 * (0.006 - 0.004),
    "imbalance.fences.1": 400 * (0.003 - 0.002),
    "imbalance.sendrecv-mpi4py.1": 100 * (0.012 - 0.008),
    "serialisation.send-and-recv.01": 50 * 0.012,
    "imbalance.each-late-in-turn.01": 100 * (0.012 - 0.008),
    "shared-cores.another-process.1": 100 * 0.010,
    "idle-cores.slurm.0": 100 * 0.010,
    "imbalance.for-a-part.1": 40 * (0.030 - 0.020),
    "serial-phase.mesh.1": 1.2 / 2,
    "sleeping.timer.1": 50 * 0.015,
    "start-up.late-rank.1": 2,
    "shut-down.callback.1": 1.5,
    "lock-contention.critical.0": 100 * 0.008,
}
# The function, and from when until when.
PLACES = {
    "serial-phase.mesh.1": ("work", 0.3, 1.5),
    "imbalance.for-a-part.1": ("work", 0.48, 1.68),
    "sleeping.timer.1": ("sleeper", None, None),
    "file-io.formatting.0": ("formatted", None, None),
    "mpi-overhead.splits.01": ("splits", None, None),
    "interpreter.loops.01": ("loops", None, None),
    "unoptimised.o0.01": ("smooth", None, None),
}
ADVICE = {
    "sleeping.child-mpi4py.0": ("waiting for another program", "in the background"),
    "system-time.page-faults.01": ("page faults", "-x MALLOC_MMAP_MAX_=0"),
    "slow-library.numpy.01": ("reference BLAS", "LD_LIBRARY_PATH"),
    "idle-cores.bound-blas.0": ("leaves it one thread", "--map-by slot:PE=2"),
    "slow-transport.two-copies.01": ("single-copy", "Leave out --mca btl_vader_single_copy"),
    "unoptimised.sanitizer.01": ("-fsanitize=address", "without the sanitizer"),
    "mpi-overhead.long-queue.01": ("long queues", "communicator of their own"),
    "shared-cores.one-core.01": ("both bound to CPU 0", "--bind-to core"),
    "shared-cores.another-process.1": ("Another process used CPU 1", "top on"),
    "shared-cores.8-ranks-on-2-cores.01234567": ("8 ranks run on the 2 processors", "at most 2"),
    "too-many-threads.openmp.01": ("8 busy threads", "OMP_NUM_THREADS=1"),
    "slow-transport.sendrecv.01": ("TCP within a node", "--mca btl self,vader,tcp"),
    "slow-transport.ucx.01": ("UCX_TLS is self,tcp", "Unset UCX_TLS"),
    "collective-algorithm.bcast.0": ("through rank 0", "coll_tuned_bcast_algorithm 5"),
    "file-io.small-writes.0": ("planted.dat", "8 B each"),
    "small-messages.allreduce.01": ("2,000,001 collective calls", "several values"),
    "hang.waitall-wrong-tag-ucx.01": ("a receive from rank 1 with tag 7", "postmortem"),
}


def first(report):
    return [(one["code"], one["ranks"]) for one in report["diagnosis"][:1]]


def stored(name):
    return STORED[0].with_name(name)


@pytest.mark.parametrize("run", STORED, ids=lambda run: run.name)
@pytest.mark.slow("*lammps*")
def test_the_planted_cause_comes_first(report, run):
    code, _, ranks = f"{run.name}.".split(".")[:3]
    found = report(run)
    assert first(found) == ([] if code == "healthy" else [(code, list(map(int, ranks)))])


@pytest.mark.parametrize("name", SECONDS_LOST)
def test_the_cost_is_what_the_program_wastes(report, name):
    lost = report(stored(name))["diagnosis"][0]["seconds_lost"]
    assert lost == pytest.approx(SECONDS_LOST[name], rel=0.2)


@pytest.mark.parametrize("name", ADVICE)
def test_evidence_and_cure(report, name):
    one = report(stored(name))["diagnosis"][0]
    assert ADVICE[name][0] in one["evidence"]
    assert ADVICE[name][1] in one["advice"]


@pytest.mark.parametrize("name", PLACES)
def test_where_and_when(report, name):
    one, (function, *stretch) = report(stored(name))["diagnosis"][0], PLACES[name]
    assert one["where"]["function"] == function
    assert [one.get("from_seconds"), one.get("to_seconds")] == pytest.approx(stretch, abs=0.2)


def test_a_symptom_is_not_a_second_cause(report):
    for name in ("file-io.small-writes.0", "slow-transport.sendrecv.01", "memory-growth.malloc.1"):
        assert len(report(stored(name))["diagnosis"]) == 1


def test_a_collective_is_not_told_to_use_a_collective(report):
    assert "use a collective" not in " ".join(
        report(stored("collective-algorithm.bcast.0"))["findings"]
    )


def test_without_a_cause_the_report_says_where_the_time_went_and_what_was_not_judged(report):
    verdict = report(stored("healthy.sleep-together"))["verdict"]
    assert re.search(r"% computing \(\d+% of that in work\), 3\d% asleep", verdict)
    assert "why all ranks sleep together" in verdict.partition("Not judged")[2]
    assert "running code was not sampled" in report(stored("healthy.even"))["verdict"]
    assert "verdict" not in report(stored("incomplete.time-limit.01"))
    assert "Time was not measured" in report(MadeUp(2).ring(8).write())["verdict"]


@pytest.mark.parametrize(("slower", "codes"), [(1.25, []), (1.5, ["imbalance"])])
def test_a_difference_that_cores_may_have_is_no_imbalance(report, slower, codes):
    found = report(MadeUp(8).ring(8).timed(10, [10] + [10 / slower] * 7).write())
    assert [one["code"] for one in found["diagnosis"]] == codes


@pytest.mark.parametrize(
    ("variables", "cores"),
    [
        ("SLURM_JOB_CPUS_PER_NODE=24,4 SLURM_CPUS_ON_NODE=24 SLURM_STEP_ID=0", 28),
        ("SLURM_JOB_CPUS_PER_NODE=24(x5) SLURM_CPUS_ON_NODE=24 SLURM_STEP_ID=0", 48),
        ("SLURM_JOB_CPUS_PER_NODE=24,4(x4) SLURM_CPUS_ON_NODE=24", 40),
        ("SLURM_JOB_CPUS_PER_NODE=24,4(x4) SLURM_CPUS_ON_NODE=24 SLURM_STEP_ID=0", None),
        ("PBS_JOBID=1 NCPUS=16", None),
        ("LSB_DJOB_NUMPROC=12", 12),
        ("LSB_DJOB_NUMPROC=12 CUDA_VISIBLE_DEVICES=0", None),
    ],
)
def test_idle_cores_are_named_only_if_the_allocation_is_known(report, variables, cores):
    job = MadeUp(2, ["alpha", "beta"]).timed(10, [10, 10])
    for rank in range(2):
        job.facts[rank] += ["node_processors=64", *(f"environment={v}" for v in variables.split())]
    said = [one["evidence"].partition(",")[0] for one in report(job.write())["diagnosis"]]
    assert said == ([f"The batch job has {cores} cores"] if cores else [])


@pytest.mark.parametrize(
    ("spell", "component", "words"),
    [
        (Spelling(), "tuned", "--mca coll_tuned_use_dynamic_rules 1 --mca coll_tuned_allreduce"),
        (Spelling(major=5), "han", "--mca coll ^han"),
        (Spelling(is_srun=True), "tuned", "OMPI_MCA_coll_tuned_allreduce_algorithm=6 srun"),
    ],
)
def test_a_cure_is_spelled_for_the_launcher_and_the_version(spell, component, words):
    served = Served("MPI_Allreduce", component, None, 0, None, 1, 1.0, 1, 1)
    assert words in advice("MPI_Allreduce", {}, spell, served)


@pytest.mark.parametrize(("fault", "write"), LARGE, ids=[fault.name for fault, _ in LARGE])
def test_causes_on_many_nodes(report, fault, write):
    write(Path("run"))
    found = report("run")
    assert first(found) == ([] if fault.code == "healthy" else [(fault.code, list(fault.ranks))])
    assert all(one["modelled"] for one in found["diagnosis"] if one["code"] in MODELLED)


def test_efficiencies_within_and_between_nodes(report):
    job = MadeUp(4, ["alpha", "alpha", "beta", "beta"]).ring(8).timed(10, [8, 4, 3, 1])
    assert report(job.write())["efficiency"] == pytest.approx(
        {
            "parallel": 4 / 10,
            "load_balance": 4 / 8,
            "communication": 8 / 10,
            "load_balance_within_nodes": 6 / 8,
            "load_balance_between_nodes": 4 / 6,
        }
    )


def test_waiting_for_a_processor_is_not_useful_time(report):
    found = report(MadeUp(2).ring(8).timed(10, [10, 10], queued=5).write())
    assert found["efficiency"]["parallel"] == pytest.approx(0.5)
    assert [(one["code"], one["seconds_lost"]) for one in found["diagnosis"]] == [
        ("shared-cores", pytest.approx(5, abs=0.01))
    ]


def test_a_run_without_a_collector_has_no_course(report):
    job = MadeUp(2).timed(10, [10, 5])
    for rank in range(2):
        job.sections[rank, None] = [s for s in job.sections[rank, None] if s[0] != synthetic.COURSE]
    assert first(report(job.write())) == [("imbalance", [0])]


def test_what_the_kernel_hides_is_absent(report):
    job = MadeUp(1).timed(10, [10])
    sections = dict(job.sections[0, None])
    hidden = struct.pack("<2q", 10**10, 10**10) + b"\xff" * 13 * 8
    sections[synthetic.USAGE] = hidden + sections[synthetic.USAGE][len(hidden) :]
    job.sections[0, None] = list(sections.items())
    assert set(report(job.write())["set_up"]["ranks"][0]) <= {"rank", "busy_threads"}
    assert "waiting for a processor, which was not measured" in report("run")["verdict"]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    useful=st.lists(st.floats(0, 10), min_size=1, max_size=9),
    queued=st.sampled_from([0, 0, 0.5, 3, 9]),
    size=st.sampled_from([0, 8, 10**4, 10**6]),
    messages=st.sampled_from([1, 10**3, 10**7]),
    facts=st.sets(st.sampled_from(["within_node=tcp", "environment=PBS_NP=64", "processors=0"])),
)
def test_a_second_is_charged_once(tmp_path_factory, useful, queued, size, messages, facts):
    made_up = MadeUp(len(useful)).ring(size * messages, messages).timed(10, useful, queued)
    made_up.add(0, len(useful) - 1, size * 10**4, 10**4)
    for rank in range(len(useful)):
        made_up.facts[rank] += [*facts, "node_processors=64"]
    job = peerscope.load(made_up.write(tmp_path_factory.mktemp("run")))
    costs = [one.seconds_lost for one in diagnose(job) if one.seconds_lost is not None]
    assert costs == sorted(costs, reverse=True)
    assert all(cost > 0 for cost in costs)
    losses = loss_tree(job).losses
    assert min(losses.values()) >= -1e-9
    assert sum(costs) <= sum(losses.values()) + 1e-6 == pytest.approx(10)
    assert all(0 <= factor <= 1 for factor in vars(efficiencies(job)).values())


@pytest.mark.parametrize("nodes", [["a"] * 3, ["a", "b", "c"]])
@pytest.mark.parametrize(
    ("starts", "ends", "first"),
    [((0, 2, 0), (9, 9, 9), [0, 1, 2]), ((0, 0, 0), (9, 7, 9), [1])],
    ids=["one started late", "one crashed"],
)
def test_a_rank_is_blamed_only_if_it_really_ended_first(report, nodes, starts, ends, first):
    job = MadeUp(3, nodes).ring(8)
    snapshots = []
    for rank, (start, end) in enumerate(zip(starts, ends, strict=True)):
        job.facts[rank] = ["ended=1"]
        header = {"started": synthetic.STARTED + start * 10**9, "seconds": end - start}
        snapshots.append(job.snapshot(rank, state=synthetic.RUNNING, **header))
    assert report(write_snapshots(snapshots))["diagnosis"][0]["ranks"] == first


def test_a_slow_start_is_not_told_to_name_the_pml_that_it_names():
    job = peerscope.load(stored("start-up.late-rank.1"))
    samples = job.timing.samples
    processes = replace(samples.processes, before_init=0 * samples.processes.before_init)
    timing = replace(job.timing, samples=replace(samples, processes=processes))
    for parameters, is_advised in (({}, True), ({"pml": "ob1"}, False)):
        slow = replace(job, timing=timing, set_up=replace(job.set_up, parameters=parameters))
        assert ("--mca pml ob1" in diagnose(slow)[0].advice) == is_advised
