"""MPI operations with the dependences that the standard gives them, and programs made of them."""

from dataclasses import dataclass, field
from itertools import permutations

RANKS = 6
PAIRS = list(permutations(range(RANKS), 2))


@dataclass(frozen=True)
class Operation:
    """All ranks run `code`. An edge (a, b) says that b cannot leave it before a has entered."""

    code: str
    edges: frozenset


def operation(code, depends):
    return Operation(code, frozenset(pair for pair in PAIRS if depends(*pair)))


WAIT = "MPI_Wait(&request, &status);"
FREE = "MPI_Request_free(&request);"
SEND = "MPI_Send(out, 1, MPI_INT, {b}, 7, WORLD);"
RECV = "MPI_Recv(in, 1, MPI_INT, {a}, 7, WORLD, &status);"
IRECV = "requests[0] = MPI_REQUEST_NULL; MPI_Irecv(in, 1, MPI_INT, {a}, 7, WORLD, &requests[1]);"


def poll(call):
    return f"{IRECV} for (flag = 0; !flag;) {call};"


SENDERS = {
    "Bsend": "MPI_Bsend(out, 1, MPI_INT, {b}, 7, WORLD);",
    "Isend": "MPI_Isend(out, 1, MPI_INT, {b}, 7, WORLD, &request);" + WAIT,
    "Send_init": "MPI_Send_init(out, 1, MPI_INT, {b}, 7, WORLD, &request); MPI_Start(&request);"
    + WAIT
    + FREE,
    "Sendrecv": "MPI_Sendrecv(out, 1, MPI_INT, {b}, 7, in, 1, MPI_INT, MPI_PROC_NULL, 7, WORLD, "
    "&status);",
}
RECEIVERS = {
    "Recv": RECV,
    "wildcards": "MPI_Recv(in, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);",
    "Probe": "MPI_Probe({a}, MPI_ANY_TAG, WORLD, &status);" + RECV,
    "Iprobe": "for (flag = 0; !flag;) MPI_Iprobe({a}, 7, WORLD, &flag, &status);" + RECV,
    "Mprobe": "MPI_Mprobe({a}, 7, WORLD, &message, &status);"
    "MPI_Mrecv(in, 1, MPI_INT, &message, &status);",
    "Recv_init": "MPI_Recv_init(in, 1, MPI_INT, {a}, 7, WORLD, &request);"
    "MPI_Startall(1, &request);" + WAIT + FREE,
    "Waitall": IRECV + "MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);",
    "Waitany": IRECV + "MPI_Waitany(2, requests, &which, &status);",
    "Waitsome": IRECV + "MPI_Waitsome(2, requests, &count, in + 1, MPI_STATUSES_IGNORE);",
    "Test": poll("MPI_Test(&requests[1], &flag, &status)"),
    "Testall": poll("MPI_Testall(2, requests, &flag, MPI_STATUSES_IGNORE)"),
    "Testany": poll("MPI_Testany(2, requests, &which, &flag, &status)"),
    "Testsome": poll("MPI_Testsome(2, requests, &flag, in + 1, MPI_STATUSES_IGNORE)"),
    "get_status": poll("MPI_Request_get_status(requests[1], &flag, &status)")
    + "MPI_Wait(&requests[1], &status);",
}


def between(a, b, first, second, both_ways=False):
    code = f"if (rank == {a}) {{{{ {first} }}}} if (rank == {b}) {{{{ {second} }}}}"
    edges = {(a, b), (b, a)} if both_ways else {(a, b)}
    return Operation(code.format(a=a, b=b), frozenset(edges))


def messages(a, b):
    """From rank a to rank b."""
    return {
        **{name: between(a, b, code, RECV) for name, code in SENDERS.items()},
        **{name: between(a, b, SEND, code) for name, code in RECEIVERS.items()},
        "large Send": between(a, b, *(code.replace(" 1,", " LARGE,") for code in (SEND, RECV))),
        "reversed ranks": between(
            a,
            b,
            "MPI_Send(out, 1, MPI_INT, RANKS - 1 - {b}, 7, reversed);",
            "MPI_Recv(in, 1, MPI_INT, RANKS - 1 - {a}, 7, reversed, &status);",
        ),
    }


def handshakes(a, b):
    """Each of the two waits for the other."""
    return {
        "Ssend": between(a, b, SEND.replace("Send", "Ssend"), RECV, both_ways=True),
        "Issend to wildcards": between(
            a, b, SENDERS["Isend"].replace("Isend", "Issend"), RECEIVERS["wildcards"], True
        ),
        "post, start, complete, wait": between(
            a,
            b,
            "MPI_Win_start(alone[{b}], 0, window); MPI_Win_complete(window);",
            "MPI_Win_post(alone[{a}], 0, window); MPI_Win_wait(window);",
            both_ways=True,
        ),
    }


def collectives(root):
    def everyone(a, b):
        return True

    def from_root(a, b):
        return a == root

    def to_root(a, b):
        return b == root

    def upwards(a, b):
        return a < b

    def across(a, b):
        return a % 2 != b % 2

    other = (root + 2) % RANKS
    reduce, blocks = "out, in, 1, MPI_INT, MPI_SUM", "out, 1, MPI_INT, in, 1, MPI_INT"
    inter_root = (
        f"rank == {root} ? MPI_ROOT : rank % 2 == {root % 2} ? MPI_PROC_NULL : {root // 2}, inter"
    )
    table = {
        "Barrier": ("MPI_Barrier(WORLD);", everyone),
        "Allreduce": (f"MPI_Allreduce({reduce}, later);", everyone),
        "Allgather": (f"MPI_Allgather({blocks}, merged);", everyone),
        "Alltoall": (f"MPI_Alltoall({blocks}, grouped);", everyone),
        "Iallreduce": (f"MPI_Iallreduce({reduce}, WORLD, &request);{WAIT}", everyone),
        "fence": ("MPI_Win_fence(MPI_MODE_NOSUCCEED, window);", everyone),
        "empty Allreduce": (
            "MPI_Allreduce(out, in, 0, MPI_INT, MPI_SUM, WORLD);",
            lambda a, b: False,
        ),
        "Barrier of a half": ("MPI_Barrier(half);", lambda a, b: not across(a, b)),
        "Bcast": (f"MPI_Bcast(in, 1, MPI_INT, {RANKS - 1 - root}, reversed);", from_root),
        "Ibcast": (f"MPI_Ibcast(in, 1, MPI_INT, {root}, WORLD, &request);{WAIT}", from_root),
        "Bcast_init": (
            f"MPI_Bcast_init(in, 1, MPI_INT, {root}, WORLD, MPI_INFO_NULL, &request);"
            f"MPI_Start(&request);{WAIT}{FREE}",
            from_root,
        ),
        "Comm_dup": (
            "{ MPI_Comm copy; MPI_Comm_dup(WORLD, &copy); MPI_Comm_free(&copy); }",
            everyone,
        ),
        "Scatter": (f"MPI_Scatter({blocks}, {root}, WORLD);", from_root),
        "Reduce": (f"MPI_Reduce({reduce}, {root}, WORLD);", to_root),
        "Gatherv of one": (
            f"MPI_Gatherv(out, rank == {other}, MPI_INT, in, only({other}), places, MPI_INT, "
            f"{root}, WORLD);",
            lambda a, b: (a, b) == (other, root),
        ),
        "Allgatherv of one": (
            f"MPI_Allgatherv(out, rank == {root}, MPI_INT, in, only({root}), places, MPI_INT, "
            "WORLD);",
            from_root,
        ),
        "Reduce_scatter to one": (
            f"MPI_Reduce_scatter(out, in, only({root}), MPI_INT, MPI_SUM, WORLD);",
            to_root,
        ),
        "sparse Alltoallv": (
            f"MPI_Alltoallv(out, only(rank == {root} ? {other} : -1), places, MPI_INT, in, "
            f"only(rank == {other} ? {root} : -1), places, MPI_INT, WORLD);",
            lambda a, b: (a, b) == (root, other),
        ),
        "Scan": (f"MPI_Scan({reduce}, WORLD);", upwards),
        "Iexscan": (f"MPI_Iexscan({reduce}, WORLD, &request);{WAIT}", upwards),
        "ring neighbours": (
            f"MPI_Neighbor_allgather({blocks}, ring);",
            lambda a, b: (b - a) % RANKS in (1, RANKS - 1),
        ),
        "directed neighbours": (
            f"MPI_Ineighbor_alltoall({blocks}, directed, &request);{WAIT}",
            lambda a, b: (b - a) % RANKS == 1,
        ),
        "Allreduce between groups": (f"MPI_Allreduce({reduce}, inter);", across),
        "Bcast between groups": (
            f"MPI_Bcast(in, 1, MPI_INT, {inter_root});",
            lambda a, b: a == root and across(a, b),
        ),
    }
    return {name: operation(*row) for name, row in table.items()}


NOTHING = Operation("", frozenset())


@dataclass
class Program:
    """Phases of steps. In a step each rank works for its milliseconds, then runs the operation."""

    lines: list = field(default_factory=lambda: ['#include "edges.h"', "int main(void) { start();"])
    steps: list = field(default_factory=list)  # (phase, operation, line)

    def add_phase(self, name, steps):
        self.lines.append(f'PHASE("{name}") {{')
        for milliseconds, step in steps:
            listed = ", ".join(str(milliseconds.get(rank, 0)) for rank in range(RANKS))
            self.lines.append(f"step((int[]){{{listed}}}[rank]); {step.code}")
            self.steps.append((name, step, len(self.lines)))
        self.lines.append("}")

    def source(self):
        return "\n".join([*self.lines, "finish(); }", ""])

    def longest_path(self, job, phase):
        """In seconds, from the work that the program timed itself."""
        worked = [job.shown(rank)["worked"] for rank in range(RANKS)]
        clocks = [0] * RANKS
        for number, (name, step, _) in enumerate(self.steps):
            if name == phase:
                entered = [
                    clock + times[number] for clock, times in zip(clocks, worked, strict=True)
                ]
                clocks = list(entered)
                for a, b in step.edges:
                    clocks[b] = max(clocks[b], entered[a])
        return max(clocks) / 1e9
