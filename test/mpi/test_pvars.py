"""The performance variables, as a program sees them through MPI_T."""

import re
import shlex

import pytest

from support.launch import execute
from support.traffic import bucket

PER_PEER = [
    f"{stem}_{unit}"
    for stem in (
        "pml_monitoring_messages",
        "pml_monitoring_internal_messages",
        "coll_monitoring_messages",
        "osc_monitoring_messages_sent",
        "osc_monitoring_messages_recv",
    )
    for unit in ("count", "size")
]
HISTOGRAMS = ["pml_monitoring_messages_histogram", "pml_monitoring_internal_messages_histogram"]
CLASSES = {
    **dict.fromkeys(PER_PEER + HISTOGRAMS, "size"),
    **{f"coll_monitoring_{kind}_count": "counter" for kind in ("o2a", "a2o", "a2a")},
    **{f"coll_monitoring_{kind}_size": "aggregate" for kind in ("o2a", "a2o", "a2a")},
}
FLUSH = "pml_monitoring_flush"
# In the order in which pvar_values.c numbers them.
CLASS_NUMBERS = ["size", "counter", "aggregate", "generic"]


def values_job(run, when, **choices):
    return run("pvar_values", ranks=3, args=[when, *CLASSES, FLUSH], **choices)


@pytest.fixture(scope="module", params=["before", "after"])
def job(run, request):
    """MPI_T_init_thread comes before or after MPI_Init."""
    return values_job(run, request.param, prof=True)


def test_each_pvar_is_found_with_its_class_type_and_binding(job):
    """The columns: class, is unsigned long long, is char, bound to a communicator, bound to no
    object, read-only, continuous, has a description."""
    shown = job.shown()
    for name, kind in CLASSES.items():
        assert shown[f"info {name}"] == [CLASS_NUMBERS.index(kind), 1, 0, 1, 0, 1, 0, 1], name
    assert shown[f"info {FLUSH}"] == [CLASS_NUMBERS.index("generic"), 0, 1, 0, 1, 0, 0, 1]


def test_a_new_handle_reads_zero(job):
    for name in CLASSES:
        assert set(job.shown()[f"new {name}"]) == {0}, name


def test_per_peer_pvars_hold_the_programs_traffic(job):
    expected = {
        "pml_monitoring_messages": ([0, 2, 1], [0, 110, 0]),
        "coll_monitoring_messages": ([0, 3, 3], [0, 28, 28]),
        "osc_monitoring_messages_sent": ([0, 1, 1], [0, 12, 0]),
        "osc_monitoring_messages_recv": ([0, 0, 1], [0, 0, 20]),
    }
    shown = job.shown()
    for stem, values in expected.items():
        assert (shown[f"{stem}_count"], shown[f"{stem}_size"]) == values, stem


@pytest.mark.parametrize("rank", range(3))
def test_per_peer_pvars_equal_their_prof_lines(job, rank):
    """The handles ran from MPI_Init on, and nothing was sent after they were read."""
    shown = job.shown(rank)
    for letter, count, size in zip("EICSR", PER_PEER[::2], PER_PEER[1::2], strict=True):
        line = [job.prof()[letter][rank, peer] for peer in range(3)]
        assert list(zip(shown[size], shown[count], strict=True)) == line, letter


def test_operation_pvars_cover_the_bound_communicator_only(job):
    """The program also makes a broadcast on another communicator."""
    expected = {"o2a": ([1], [8]), "a2o": ([1], [16]), "a2a": ([0], [0])}
    for kind, values in expected.items():
        stem = f"coll_monitoring_{kind}"
        assert (job.shown()[f"{stem}_count"], job.shown()[f"{stem}_size"]) == values
        assert job.shown(1)[f"{stem}_count"] == [0]
    assert job.shown(1)["copy coll_monitoring_a2a_count"] == [1]
    assert job.shown(1)["copy coll_monitoring_a2a_size"] == [32]


def test_histogram_pvars_have_66_buckets_for_each_peer(job):
    both, internal = (job.shown()[name] for name in HISTOGRAMS)
    assert len(both) == len(internal) == 3 * 66
    for peer in (1, 2):
        assert both[66 * peer : 66 * (peer + 1)] == job.prof().histograms["E", 0, peer]
    user = {
        divmod(i, 66): a - b for i, (a, b) in enumerate(zip(both, internal, strict=True)) if a != b
    }
    assert user == {(1, bucket(10)): 1, (1, bucket(100)): 1, (2, 0): 1}


def test_with_enable_1_the_e_pvars_hold_both_kinds(run, job):
    together, apart = (
        values_job(run, "after", mca={"pml_monitoring_enable": 1}).shown(),
        job.shown(),
    )
    for unit in ("count", "size"):
        user, internal = (
            f"pml_monitoring_messages_{unit}",
            f"pml_monitoring_internal_messages_{unit}",
        )
        assert together[user] == [a + b for a, b in zip(apart[user], apart[internal], strict=True)]
        assert together[internal] == [0, 0, 0]


@pytest.fixture(scope="module")
def handles(run):
    return run("pvar_handles", ranks=3, prof=True)


@pytest.mark.parametrize("kind", ["size", "aggregate"])
def test_a_handle_counts_only_while_it_is_started(handles, kind):
    """1, 10, 100, 1000 and 10000 bytes went by: before, started, stopped, started, stopped."""
    steps = ["not started", "running", "stopped", "running again", "stopped again"]
    assert [handles.shown()[f"{kind} {step}"][-1] for step in steps] == [0, 10, 10, 1010, 1010]


@pytest.mark.parametrize("kind", ["size", "aggregate"])
def test_handles_do_not_affect_each_other(handles, kind):
    assert handles.shown()[f"{kind} witness"][-1] == 11_111
    assert handles.shown()[f"{kind} latecomer"][-1] == 11_000


def test_handles_do_not_affect_the_files(handles):
    assert handles.traffic(comm="size") == {(0, 1): (11_111, 5)}
    assert handles.prof().named("aggregate", 0)[0].operations["O2A"] == (11_111, 5)


def test_reset_clears_one_handle_of_a_sum(handles):
    shown = handles.shown()
    assert (shown["after reset"], shown["beside reset"]) == ([2], [3])


def test_open_mpi_refuses_reset_of_a_size_and_any_readreset_or_write(handles):
    shown = handles.shown()
    assert shown["refused"] == [1, 1, 1, 1]
    assert shown["after refusals"] == [0, 3]


def test_a_per_peer_pvar_follows_the_order_of_its_communicator(handles):
    """The traffic went over MPI_COMM_WORLD: 5 bytes to rank 1 and 7 to rank 2."""
    shown = handles.shown()
    assert shown["reversed"] == [7, 5, 0]
    assert shown["remote group"] == [5, 7]
    assert shown["self"] == [0]


def test_world_passed_by_value_binds_to_world(handles):
    assert handles.shown()["by value"] == [0, 5, 7]


def test_what_is_not_a_live_communicator_is_refused(handles):
    shown = handles.shown()
    for what in ("null handle", "null pointer", "freed", "datatype", "garbage", "no object"):
        assert shown[f"refuses {what}"] == [1], what


def test_a_handle_survives_its_communicator(handles):
    assert handles.shown()["outlived"][0] == 1


def test_all_handles_of_a_session_start_and_stop_together(handles):
    shown = handles.shown()
    assert (shown["all: first"], shown["all: second"]) == ([0, 9, 0], [0, 9, 0])


@pytest.mark.parametrize("when", ["before", "after"])
def test_with_monitoring_off_a_handle_binds_but_does_not_start(run, when):
    job = values_job(run, when, via="env", mca={"pml_monitoring_enable": 0})
    shown = job.shown()
    for name in (*CLASSES, FLUSH):
        assert shown[f"started {name}"] == [0], name
    for name in CLASSES:
        assert set(shown[name]) == {0}, name


def test_ompi_info_shows_names_and_descriptions(run):
    script = f'eval "$({shlex.quote(str(run.peerscope))} env -o run)"; ompi_info --all --parsable'
    listing = execute(["sh", "-ec", script], run.new_folder()).stdout
    for name, kind in {**CLASSES, FLUSH: "generic"}.items():
        assert re.findall(rf":pvar:{name}:class:(\w+)", listing) == [kind], name
        assert re.search(rf":pvar:{name}:help:.{{20}}", listing), name
    for name in ("enable", "enable_output", "filename", "run_folder"):
        assert re.search(rf":param:pml_monitoring_{name}:help:.{{20}}", listing), name
