"""Who is missing from a job that was killed, if anybody is."""

import pytest


def killed(run, program, ranks, args, seconds=4, **options):
    mca = {"odls_base_sigkill_timeout": 0}
    wrapper = ["timeout", "--foreground", seconds + 2]
    options |= {"options": ["--interval", 0.2], "mca": mca, "wrapper": wrapper, "check": False}
    return run(program, ranks, args, mpirun=["--timeout", seconds], **options)


@pytest.mark.parametrize("routine", ["MPI_Init", "MPI_Comm_split", "MPI_File_write_at_all"])
def test_the_rank_that_stays_out_of_a_call_is_named(run, routine):
    [hang] = killed(run, "missing", 3, [routine]).report()["diagnosis"]
    assert (hang["code"], hang["ranks"]) == ("hang", [1])
    assert f"the {routine} " in hang["evidence"]


def test_a_call_that_moves_data_is_no_hang(run):
    found = killed(run, "missing", 2, ["nowhere"]).report()["diagnosis"]
    assert found[0]["code"] == "incomplete"
    assert not {"hang", "memory-growth"} & {one["code"] for one in found}


def test_run_prints_the_waste_before_it_speaks_of_more_time(run, planted):
    crowded = ["taskset", "-c", "0", planted, "endless_threads"]
    job = killed(run, crowded, 1, [], env={"OMP_NUM_THREADS": 4})
    said = [line.split(":")[1].strip() for line in job.messages]
    assert said.index("Too many threads") < said.index("Incomplete")
