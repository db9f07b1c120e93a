"""One-sided calls: a job for each osc component, with every kind of window that it can make."""

import itertools

import pytest

from support.claims import assert_communicator_exact, assert_exact, assert_same_results, between
from support.scenario import Scenario
from support.windows import ACCESSES, FLAVOURS, Window

PRIVATE_MEMORY = ["create", "allocate", "create_dynamic"]
COMPONENTS = {
    "default": FLAVOURS,
    "sm": ["allocate", "allocate_shared"],
    "rdma": PRIVATE_MEMORY,
    "pt2pt": PRIVATE_MEMORY,
    "ucx": PRIVATE_MEMORY,
}
MEMBERS = [2, 0, 3, 1]
# Each call has a pair of ranks to itself, so that a wrong count points at its call.
PAIRS = dict(zip(ACCESSES, itertools.product(range(4), repeat=2), strict=False))
# What a call of 10 elements of 12 bytes carries, and what it fetches.
TRUE_BYTES = {
    "Put": (120, None),
    "Get": (0, 120),
    "Accumulate": (120, None),
    "Get_accumulate": (120, 120),
    "Get_accumulate of no op": (0, 120),
    "Get_accumulate of null": (0, 120),
}
TRUE_BYTES |= {f"R{name.lower()}": sizes for name, sizes in TRUE_BYTES.items()}
TRUE_BYTES |= {"Fetch_and_op": (4, 4), "Fetch_and_op of no op": (0, 4), "Compare_and_swap": (4, 4)}


def calls(component, flavour):
    """osc/ucx itself reads a wild key in request-based calls on a dynamic window."""
    broken = (component, flavour) == ("ucx", "create_dynamic")
    return {name: pair for name, pair in PAIRS.items() if not (broken and name.startswith("R"))}


@pytest.fixture(scope="module", params=COMPONENTS)
def component(request):
    return request.param


@pytest.fixture(scope="module")
def selection(openmpi, component):
    if component == "default":
        return {}
    openmpi.need_components(f"osc/{component}")
    # In 5.0, osc/ucx declines a machine without a fast network.
    return {"osc": component, "osc_ucx_tls": "any", "osc_ucx_devices": "any"}


@pytest.fixture(scope="module")
def scenario(component):
    s = Scenario(4)
    windows = [Window(s, s.comm(kind, MEMBERS), kind) for kind in COMPONENTS[component]]
    for window in windows:
        for name, (origin, target) in calls(component, window.comm.name).items():
            window.access(name, origin, target, 10)
            window.access(name, origin, None, 10)
    for window in windows:
        window.free()
    return s


@pytest.fixture(scope="module")
def job(run, scenario, selection):
    return run(scenario, mca=selection, prof=True)


def test_each_call_is_one_sent_message_and_a_fetch_is_one_received(job, component):
    for flavour in COMPONENTS[component]:
        sent, fetched = job.traffic("sent", comm=flavour), job.traffic("fetched", comm=flavour)
        for name, (origin, target) in calls(component, flavour).items():
            carries, fetches = TRUE_BYTES[name]
            assert sent[origin, target] == (carries, 1), (flavour, name)
            assert fetched.get((target, origin)) == (fetches and (fetches, 1)), (flavour, name)


def test_traffic_belongs_to_the_communicator_of_the_window(job, scenario, component):
    for flavour in COMPONENTS[component]:
        assert_communicator_exact(job, scenario, flavour)


def test_all_files_agree_with_the_program(job, scenario):
    assert_exact(job, scenario)


def test_matrix_turns_fetches_round(job, scenario):
    moved = {pair: amount.bytes for pair, amount in job.matrix("rma").items() if amount.bytes}
    assert moved == {pair: size for pair, (size, _) in scenario.traffic("rma").items() if size}


def test_the_application_receives_the_same_data(run, job, scenario, selection):
    assert_same_results(job, run(scenario, mca=selection, via=None))


def test_every_kind_of_epoch_counts_and_its_messages_are_internal(run, selection, component):
    job = run("epochs", ranks=3, mca=selection)
    assert job.traffic("rma") == between([(0, 1), (1, 2), (2, 0)], 4 * 1111, 4)
    assert job.traffic("user") == {}
    assert job.traffic("collective") == {}
    causes = job.launch.by_cause()
    assert all(cause.startswith("MPI_Win_") or cause == "one-sided emulation" for cause in causes)
    if component == "pt2pt":
        assert causes["one-sided emulation"].bytes >= 3 * 4 * 1111
        assert "MPI_Win_fence" in causes
    else:
        assert "one-sided emulation" not in causes


@pytest.mark.parametrize("osc", [{}, {"osc": "sm"}, {"osc": "sm,monitoring"}], ids=str)
def test_shared_query_still_works(run, osc):
    job = run("shared_query", ranks=3, mca=osc)
    assert job.shown()["values"] == [100, 101, 102]
    assert job.traffic("rma") == {(0, 1): (4, 1)}
