"""Point-to-point calls for a Scenario. A destination of None is MPI_PROC_NULL."""

from support.collectives import barrier
from support.scenario import BYTE, data
from support.traffic import bucket

BLOCKING = ["Send", "Bsend", "Ssend", "Rsend"]
NONBLOCKING = [f"I{mode.lower()}" for mode in BLOCKING]
PERSISTENT = [f"{mode}_init" for mode in BLOCKING]
MODES = BLOCKING + NONBLOCKING + PERSISTENT
EXCHANGES = ["Sendrecv", "Sendrecv_replace"]
MPI_4_EXCHANGES = ["Isendrecv", "Isendrecv_replace"]


def expect_message(scenario, comm, source, destination, size):
    if destination is not None:
        scenario.expect("user", comm, (source, destination), size)
        scenario.histogram[source, destination, bucket(size)] += 1


def post_receive(scenario, comm, pair, count, datatype, tag=0):
    """Returns the arguments for Scenario.wait."""
    source, destination = pair
    if destination is None:
        return [], None
    request = scenario.variable("MPI_Request")
    envelope = f"{comm.position(source)}, {tag}, {comm.handle}"
    scenario.emit([destination], f"MPI_Irecv({data(count, datatype)}, {envelope}, &{request})")
    return [destination], request


def send(scenario, comm, pair, count, datatype=BYTE, *, mode="Send", tag=0, times=1):
    """Sends `times` messages; a persistent request is made once and started that often."""
    source, destination = pair
    arguments = f"{data(count, datatype)}, {comm.position(destination)}, {tag}, {comm.handle}"
    if mode not in BLOCKING:
        request = scenario.variable("MPI_Request")
        arguments += f", &{request}"
    if mode in PERSISTENT:
        scenario.emit([source], f"MPI_{mode}({arguments})")
    for _ in range(times):
        receive = post_receive(scenario, comm, pair, count, datatype, tag)
        if "rsend" in mode.lower():
            barrier(scenario)
        call = f"MPI_Start(&{request})" if mode in PERSISTENT else f"MPI_{mode}({arguments})"
        scenario.emit([source], call)
        if mode not in BLOCKING:
            scenario.wait([source], request)
        scenario.wait(*receive)
        expect_message(scenario, comm, source, destination, count * datatype.size)
    if mode in PERSISTENT:
        scenario.emit([source], f"MPI_Request_free(&{request})")


def shift(scenario, comm, moves, count, datatype=BYTE, *, mode="Sendrecv"):
    """Each rank in `moves`, a dict, sends to its destination and receives from its source."""
    sources = {destination: source for source, destination in moves.items()}
    request = scenario.variable("MPI_Request") if mode in MPI_4_EXCHANGES else None
    for rank in sorted({*moves, *sources} - {None}):
        to, source = comm.position(moves.get(rank)), comm.position(sources.get(rank))
        # The room to receive differs from what is sent, which alone counts.
        room = "" if mode.endswith("replace") else f"{data(count + 3, datatype)}, "
        last = f"&{request}" if request else "MPI_STATUS_IGNORE"
        halves = f"{data(count, datatype)}, {to}, 0, {room}{source}, 0"
        scenario.emit([rank], f"MPI_{mode}({halves}, {comm.handle}, {last})")
        if request:
            scenario.wait([rank], request)
        expect_message(scenario, comm, rank, moves.get(rank), count * datatype.size)


def send_partitioned(scenario, comm, pair, partitions, count, datatype=BYTE, *, times=1):
    request = scenario.variable("MPI_Request")
    layout = f"buffer({partitions * count * datatype.extent}), {partitions}, {count}"
    for routine, rank, peer in zip(("Psend_init", "Precv_init"), pair, pair[::-1], strict=True):
        envelope = f"{comm.position(peer)}, 5, {comm.handle}, MPI_INFO_NULL"
        scenario.emit([rank], f"MPI_{routine}({layout}, {datatype.handle}, {envelope}, &{request})")
    for _ in range(times):
        scenario.emit(pair, f"MPI_Start(&{request})")
        scenario.emit(pair[:1], f"MPI_Pready_range(0, {partitions - 1}, {request})")
        scenario.wait(pair, request)
        expect_message(scenario, comm, *pair, partitions * count * datatype.size)
    scenario.emit(pair, f"MPI_Request_free(&{request})")
