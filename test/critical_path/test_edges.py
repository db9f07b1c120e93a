"""A job on 6 ranks tries each kind of edge and then random programs, on one node and on three."""

import random

import pytest
from answers import phases_of
from edges import (
    NOTHING,
    PAIRS,
    RANKS,
    RECEIVERS,
    RECV,
    SEND,
    Operation,
    Program,
    between,
    collectives,
    handshakes,
    messages,
)

from support.nodes import on_nodes

MILLISECONDS = 50
TOLERANCE = 0.02
SEEDS = range(4)
OPERATIONS = messages(4, 1) | handshakes(4, 1) | collectives(root=2)


def trials():
    """One rank works before the operation and another after it: an edge doubles the path."""
    for name, operation in OPERATIONS.items():
        edges = sorted(operation.edges, key=lambda pair: (pair[0] - pair[1], pair))
        others = sorted(set(PAIRS) - operation.edges, key=lambda p: p[::-1] not in operation.edges)
        chosen = edges if name in handshakes(4, 1) else edges[:1]
        for a, b in chosen + ([] if name in messages(4, 1) and "Send" not in name else others[:1]):
            yield f"{name}: {a} to {b}", (operation, a, b)


TRIALS = dict(trials())


def random_steps(seed):
    chance = random.Random(seed)
    for _ in range(40):
        choices = messages(*chance.choice(PAIRS)) | collectives(chance.randrange(RANKS))
        # A wildcard could take a later step's message.
        choices.pop("wildcards")
        workers = chance.sample(range(RANKS), 2)
        yield {rank: chance.randrange(25) for rank in workers}, chance.choice([*choices.values()])


def completed_in_reverse(source):
    """Rank 1 waits for its second receive, and works. Only the second message is sent late."""
    post = "".join(
        f"MPI_Irecv(in + {at}, 1, MPI_INT, {source}, 7, WORLD, &requests[{at}]);" for at in (0, 1)
    )
    first = Operation(between(4, 1, SEND, post).code, frozenset())
    second = between(4, 1, SEND, "MPI_Wait(&requests[1], &status);")
    last = Operation("if (rank == 1) MPI_Wait(&requests[0], &status);", frozenset())
    return [({}, first), ({4: MILLISECONDS}, second), ({1: MILLISECONDS}, last)]


def after_a_cancelled_receive():
    cancel = "MPI_Irecv(in, 1, MPI_INT, 4, 7, WORLD, &request); MPI_Cancel(&request);"
    return [
        ({}, Operation(f"if (rank == 1) {{ {cancel} }} MPI_Barrier(WORLD);", frozenset(PAIRS))),
        ({}, Operation(between(4, 1, SEND, "").code, frozenset())),
        ({4: MILLISECONDS}, Operation(between(4, 1, SEND, "").code, frozenset())),
        # The cancelled receive has no claim to the first clock.
        ({}, Operation(between(4, 1, "", RECV).code, frozenset())),
        ({1: MILLISECONDS}, between(4, 1, "", RECV + "MPI_Wait(&request, &status);")),
    ]


def from_near_and_far(late):
    """Rank 1 takes two messages with wildcards. On three nodes, only rank 0 is on its own."""
    send, receive = SEND.format(b=1), RECEIVERS["wildcards"]
    code = f"if (rank == 0 || rank == 4) {send} if (rank == 1) {{ {receive} {receive} }}"
    both = Operation(code, frozenset({(0, 1), (4, 1)}))
    return [({late: MILLISECONDS}, both), ({1: MILLISECONDS}, NOTHING)]


ORDERS = {
    "wildcards, the near sender late": from_near_and_far(0),
    "wildcards, the far sender late": from_near_and_far(4),
    "receives completed in reverse": completed_in_reverse(4),
    "wildcards completed in reverse": completed_in_reverse("MPI_ANY_SOURCE"),
    "a cancelled receive": after_a_cancelled_receive(),
}


@pytest.fixture(scope="module")
def program():
    program = Program()
    for name, (operation, a, b) in TRIALS.items():
        program.add_phase(name, [({a: MILLISECONDS}, operation), ({b: MILLISECONDS}, NOTHING)])
    for name, steps in ORDERS.items():
        program.add_phase(name, steps)
    for seed in SEEDS:
        program.add_phase(f"random {seed}", random_steps(seed))
    return program


@pytest.fixture(scope="module", params=["one node", "three nodes"])
def job(request, measure, programs, program):
    where = {"ranks": RANKS}
    if request.param == "three nodes":
        # Debian switches off the one-sided component that works over TCP.
        where = {**on_nodes(alpha=2, beta=2, gamma=2), "mca": {"osc": "^ucx"}, "via": "run"}
    return measure(programs.save(program.source()), timeout=300, **where)


@pytest.fixture(scope="module")
def report(job):
    return job.report()


@pytest.mark.parametrize("phase", [*TRIALS, *ORDERS, *(f"random {seed}" for seed in SEEDS)])
@pytest.mark.slow("*three nodes*")
def test_the_critical_path_is_the_longest_path_through_the_programs_own_times(
    job, report, program, phase
):
    found = phases_of(report)[phase]["critical_path_seconds"]
    assert found == pytest.approx(program.longest_path(job, phase), abs=TOLERANCE)


WAITING = [name for name, (operation, a, b) in TRIALS.items() if (a, b) in operation.edges]


@pytest.mark.parametrize("phase", [*WAITING, "large Send: 1 to 4"])
@pytest.mark.slow("*three nodes*")
def test_a_rank_waits_until_the_late_one_enters(job, report, program, openmpi, phase):
    is_over_tcp = report["job"]["nodes"] > 1
    if phase == "post, start, complete, wait: 4 to 1" and is_over_tcp and openmpi.version[0] == 5:
        pytest.skip("there MPI_Win_post itself blocks until the origin is in MPI, which is no edge")
    _, late, waiting = TRIALS[phase]
    number, line = next((at, step[2]) for at, step in enumerate(program.steps) if step[0] == phase)
    delay = job.shown(late)["entered"][number] - job.shown(waiting)["entered"][number]
    found = sum(
        wait["seconds"]
        for wait in report["wait_sites"]
        if (wait["rank"], wait["on"], wait["line"]) == (waiting, late, line)
        and wait["function"] == "main"
    )
    # Between two polls a rank is not in MPI, so it does not count as waiting.
    polls = "!flag" in TRIALS[phase][0].code
    least = delay / 1e9 - TOLERANCE
    assert (min(least, 0) if polls else least) < found <= max(delay / 1e9, 0) + TOLERANCE


@pytest.mark.slow("*three nodes*")
def test_every_clock_arrived(report):
    assert not [caveat for caveat in report["caveats"] if "did not arrive" in caveat]


@pytest.mark.slow("*three nodes*")
def test_the_shares_of_the_ranks_add_up_to_the_critical_path(report):
    assert sum(one["share"] for one in report["critical_path"]) == pytest.approx(1)
