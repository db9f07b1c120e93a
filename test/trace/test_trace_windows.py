"""Windows and freed requests, as OTF2's own reader sees them: programs/windows.c."""

import otf2
import pytest
from exported import Otf2, calls_in
from otf2 import CollectiveOp, LockType, RmaSyncLevel

from peerscope.cli.main import main


@pytest.fixture(scope="module")
def job(run):
    return run("windows", options=["--trace"], via="env")


@pytest.fixture(scope="module", params=[2**15, 5], ids=["whole", "in pieces"])
def archive(job, request):
    anchor = job.folder / f"{request.param}.otf2"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("peerscope.read.trace._LARGEST_PIECE", request.param)
        assert main(["export", str(job.run_folder), "--format", "otf2", "-o", str(anchor)]) == 0
    return anchor


@pytest.fixture(scope="module")
def calls(archive):
    return calls_in(archive)


def records(calls, rank, prefix):
    return [
        (name, one) for name, inside in calls[rank] if name.startswith(prefix) for one in inside
    ]


def sort_of(record):
    return type(record).__name__


@pytest.mark.parametrize("rank", [0, 1])
def test_each_call_on_a_window_has_its_records(calls, rank):
    found = [
        (name.removeprefix("MPI_Win_"), " ".join(sort_of(one)[3:] for one in inside))
        for name, inside in calls[rank]
        if name.startswith("MPI_Win_")
    ]
    done = "OpCompleteNonBlocking"
    assert found == [
        ("allocate", "CollectiveBegin WinCreate CollectiveEnd"),
        ("fence", "CollectiveBegin CollectiveEnd"),
        ("fence", f"CollectiveBegin {done} {done} CollectiveEnd"),
        ("post", "GroupSync"),
        ("start", "GroupSync"),
        ("complete", f"{done} GroupSync"),
        ("wait", "GroupSync"),
        ("lock", "RequestLock"),
        ("unlock", f"{done} ReleaseLock"),
        ("lock_all", "RequestLock"),
        ("flush", done),
        ("sync", "Sync"),
        ("unlock_all", f"{done} ReleaseLock"),
        ("free", "CollectiveBegin WinDestroy CollectiveEnd"),
    ]


@pytest.mark.parametrize("rank", [0, 1])
def test_they_name_the_operation_the_partner_and_the_access(calls, rank):
    def of(sort):
        return [one for _, one in records(calls, rank, "MPI_") if sort_of(one) == sort]

    both = RmaSyncLevel.PROCESS | RmaSyncLevel.MEMORY
    assert [(one.collective_op, one.sync_level) for one in of("RmaCollectiveEnd")] == [
        (CollectiveOp.CREATE_HANDLE_AND_ALLOCATE, RmaSyncLevel.PROCESS),
        *[(CollectiveOp.BARRIER, both)] * 2,
        (CollectiveOp.DESTROY_HANDLE_AND_DEALLOCATE, RmaSyncLevel.PROCESS),
    ]
    partners = [[member.group.name for member in one.group.members] for one in of("RmaGroupSync")]
    assert partners == [[f"MPI Rank {1 - rank}"]] * 4
    # The window's ranks are the world's in reverse.
    locks = [(one.remote, one.lock_type) for one in of("RmaRequestLock")]
    assert locks == [(rank, LockType.EXCLUSIVE), (2**32 - 1, LockType.SHARED)]
    sizes = {one.matching_id: one.bytes for one in of("RmaPut")}
    assert [sizes[one.matching_id] for one in of("RmaOpCompleteNonBlocking")] == [1, 2, 3, 4, 6, 5]
    assert of("RmaWinCreate")[0].win.flags == otf2.RmaWinFlag.CREATE_DESTROY_EVENTS


def test_a_freed_send_completes_where_it_is_freed_and_only_once(calls):
    found = records(calls, 0, "MPI_")
    sizes = {one.request_id: one.msg_length for _, one in found if sort_of(one) == "MpiIsend"}
    ends = [(name, one) for name, one in found if sort_of(one) == "MpiIsendComplete"]
    assert [(name, sizes[one.request_id]) for name, one in ends] == [
        ("MPI_Request_free", 1),
        ("MPI_Request_free", 2),
        ("MPI_Wait", 3),
    ]


def test_a_freed_receive_is_owned_up_to(archive):
    assert "The end of 1 receive is missing" in Otf2(archive).text
