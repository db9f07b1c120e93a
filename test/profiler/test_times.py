"""The time profile, against the programs' own clocks and against arithmetic."""

import pytest
from profiles import SLACK, by_name, counts, said, within


@pytest.fixture(scope="module")
def sleeps(profiled):
    return profiled("sleeps")


@pytest.fixture(scope="module")
def of_rank(sleeps):
    return [sleeps.report("--rank", rank) for rank in range(2)]


@pytest.mark.parametrize("rank", [0, 1])
def test_each_call_adds_only_its_own_duration(sleeps, of_rank, rank):
    shown, routines = sleeps.shown(rank), by_name(of_rank[rank]["routines"])
    inner, outer = routines["MPI_Reduce_local"], routines["MPI_Comm_delete_attr"]
    assert (inner["calls"], outer["calls"]) == (4, 2)
    assert within(inner["seconds"], shown["MPI_Reduce_local"])
    assert within(inner["min_seconds"], shown["shortest"])
    assert within(inner["max_seconds"], shown["longest"])
    assert within(outer["seconds"], shown["MPI_Comm_delete_attr"])


def test_waiting_counts_at_the_rank_that_waits(sleeps, of_rank):
    receive = by_name(of_rank[1]["routines"])["MPI_Recv"]
    assert receive["seconds"] == pytest.approx(sleeps.shown(1)["MPI_Recv"][0] / 1e9, abs=SLACK)
    assert receive["seconds"] > 0.6 - 2 * SLACK
    assert "MPI_Recv" not in counts(of_rank[0])


@pytest.mark.parametrize("rank", [0, 1])
def test_elapsed_time_leaves_out_init_and_finalize(sleeps, of_rank, rank):
    time = of_rank[rank]["time"]
    assert time["elapsed_seconds"] == pytest.approx(
        sleeps.shown(rank)["elapsed"][0] / 1e9, abs=SLACK
    )
    assert not {"MPI_Init", "MPI_Finalize"} & set(counts(of_rank[rank]))
    assert time["mpi_seconds"] == pytest.approx(
        sum(r["seconds"] for r in of_rank[rank]["routines"])
    )
    assert time["mpi_percent"] == pytest.approx(100 * time["mpi_seconds"] / time["elapsed_seconds"])
    assert time["mpi_percent"] + time["compute_percent"] == pytest.approx(100)


def test_compute_time_is_the_time_outside_mpi(sleeps, of_rank):
    slept = sleeps.shown(0)["computed"][0] / 1e9
    assert slept <= of_rank[0]["time"]["compute_seconds"] <= slept + 2 * SLACK


def test_the_report_sums_and_spreads_over_ranks(sleeps, of_rank):
    report = sleeps.report()
    seconds = [one["seconds"] for one in report["routines"]]
    assert seconds == sorted(seconds, reverse=True)
    each = [by_name(one["routines"])["MPI_Reduce_local"]["seconds"] for one in of_rank]
    assert by_name(report["routines"])["MPI_Reduce_local"]["seconds"] == pytest.approx(sum(each))
    waited = by_name(of_rank[1]["routines"])["MPI_Recv"]["seconds"]
    assert by_name(report["routines"])["MPI_Recv"]["over_ranks"] == pytest.approx(
        {
            "min_seconds": 0,
            "mean_seconds": waited / 2,
            "max_seconds": waited,
            "min_rank": 0,
            "max_rank": 1,
        }
    )
    assert report["time"]["over_ranks"]["compute"]["max_rank"] == 0
    assert ("sleeping", [0]) in [(one["code"], one["ranks"]) for one in report["diagnosis"]]


# With --call-sites calls take other paths. ROMIO calls MPI_* names itself.
@pytest.mark.parametrize("options", [[], ["--call-sites"]], ids=["fast", "general"])
def test_calls_and_bytes_are_exact(profiled, openmpi, options):
    has_romio = any(name.startswith("io/romio") for name in openmpi.components)
    mca = {"io": "^ompio"} if options and has_romio else {}
    report = profiled("volumes", ranks=3, options=options, mca=mca).report()
    ints_in_a_round = {
        "MPI_Send": (4, 2 * 3),
        "MPI_Irecv": (1, 50),
        "MPI_Wait": (1, 0),
        "MPI_Isend": (2, 5 + 2),
        "MPI_Recv": (2, 5 + 2),
        "MPI_Waitall": (1, 0),
        "MPI_Sendrecv": (1, 3),
        "MPI_Bcast": (1, 4),
        "MPI_Allreduce": (1, 6),
        "MPI_Gather": (1, 2),
        "MPI_Scatterv": (1, (1 + 2 + 3) // 3),
        "MPI_Alltoallv": (1, 1 + 2 + 3),
        "MPI_Reduce_scatter_block": (1, 3 * 2),
        "MPI_Comm_split": (2, 0),
        "MPI_Alltoall": (4, 2 * 3 + 2 * 1),
        "MPI_Comm_free": (2, 0),
        "MPI_Neighbor_alltoall": (1, 2 * 2),
        "MPI_Win_fence": (2, 0),
        "MPI_Put": (1, 7),
        "MPI_Get": (1, 8),
        "MPI_File_write_at_all": (1, 11),
    }
    once = """Comm_rank Comm_set_errhandler Query_thread T_init_thread T_finalize Type_vector
        Type_commit Cart_create Win_allocate File_open File_close Win_free"""
    expected = {name: (9 * calls, 9 * 4 * ints) for name, (calls, ints) in ints_in_a_round.items()}
    assert counts(report) == expected | {f"MPI_{name}": (3, 0) for name in once.split()}


def test_no_call_of_any_thread_is_lost(profiled, with_marks):
    report = profiled("many_threads", ranks=1, flags=with_marks).report()
    assert counts(report) == {"MPI_Comm_size": (4 * 200_000, 0)}
    assert report["time"]["mpi_seconds"] < report["routines"][0]["seconds"]
    assert said(report, "Several threads called MPI")


@pytest.mark.parametrize(("ending", "status"), [("abort", 7), ("exit", 1)])
def test_a_job_that_does_not_finalize_keeps_its_profile(script, ending, status):
    job = script(f"barriers 3 {ending}", ranks=1, check=False)
    assert job.status == status
    assert counts(job.report()) == {"MPI_Barrier": (3, 0)}


def test_a_forked_child_stores_nothing(script):
    report = script("barrier fork barrier", options=["--timing"]).report()
    assert counts(report) == {"MPI_Barrier": (4, 0)}
    assert [one["rank"] for one in report["lifecycle"] if one["event"] == "exit"] == [0, 1]
