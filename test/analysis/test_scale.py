"""`peerscope scale` on made-up runs: what it accepts, its growth laws and its formats."""

import csv
import math
from pathlib import Path

import pytest
from made_up import Comm, MadeUp, write_prof

from synthetic import INTERNAL, STARTED


def job(ranks, program="/bin/app", *arguments):
    """A constant halo, and an all-to-all that overtakes it at 101 ranks."""
    made = MadeUp(ranks).ring(10_000, 10)
    made.facts[0] = [f"argument={word}" for word in (program, *arguments)]
    for rank in range(ranks):
        for peer in set(range(ranks)) - {rank}:
            made.add(rank, peer, 100, kind=INTERNAL, cause="MPI_Alltoall")
    return made


@pytest.fixture
def runs(cli):
    return [job(ranks).write(f"n{ranks}", seconds=8 / ranks) for ranks in (8, 2, 16, 4)]


def laws(done, by):
    found = done.json["growth"]["laws"]
    return {(one["name"], one["value"]): one.get("law") for one in found if one["by"] == by}


def test_what_dominates_depends_on_the_size_predicted(cli, runs):
    for ranks, name in ((100, "user"), (102, "MPI_Alltoall")):
        growth = cli("scale", *runs, "--predict", ranks, "--format", "json").json["growth"]
        assert growth["dominant"]["bytes"] == name
    text = " ".join(cli("scale", *runs).out.split())
    assert "On 64 ranks, user should dominate the bytes: about 10.0 kB (8.0 kB to 12.5 kB)" in text
    assert "Run 32 ranks next." in text
    assert "MPI_Alltoall (internal), going as p, passes it by 128 ranks" in text


def test_communicators_are_found_again_at_other_sizes(cli):
    for ranks in (2, 4, 8):
        made = MadeUp(ranks)
        for rank in range(ranks):
            pair = (rank & ~1, rank | 1)
            made.add(rank, rank ^ 1, 5 * ranks, comm=Comm(f"pair {rank // 2}", pair))
            for number, size in ((ranks + 5, 7), (ranks + 6, ranks**2)):
                comm = Comm(f"MPI COMMUNICATOR {number} SPLIT FROM 0", pair)
                made.add(rank, rank ^ 1, size, comm=comm)
        made.write(f"n{ranks}")
    found = laws(cli("scale", "n2", "n4", "n8", "--format", "json"), "communicator")
    assert {name: law for (name, value), law in found.items() if value == "bytes"} == {
        "pair *": "p",
        "(split 1)": "constant",
        "(split 2)": "p^2",
    }


def test_too_few_runs_and_no_law_are_said(cli):
    for ranks, size in ((1, 0), (2, 100), (4, 900), (8, 200), (16, 700)):
        MadeUp(ranks).ring(size).write(f"n{ranks}")
    few = " ".join(cli("scale", "n1", "n2", "n4").out.split())
    assert "Too few runs for growth laws" in few and "Run 8 ranks next" in few
    assert "The bytes of user cannot be predicted" in cli("scale", "n2", "n4", "n8", "n16").out


def ranges(cli, sizes, target, value="bytes", **series):
    """Of runs in which each rank sends so many bytes in so many messages to the next."""
    for at, ranks in enumerate(sizes):
        made = MadeUp(ranks)
        for name, counts in series.items():
            details = {"kind": INTERNAL, "cause": name} if name.startswith("MPI_") else {}
            comm = None if details or name == "user" else Comm(name, tuple(range(ranks)))
            made.ring(*counts[at], comm=comm, **details)
        made.write(f"n{ranks}")
    done = cli("scale", *(f"n{n}" for n in sizes), "--predict", target, "--format", "json")
    return {
        one["name"]: (found["low"], found["high"]) if (found := one.get("prediction")) else None
        for one in done.json["growth"]["laws"]
        if one["value"] == value
    }


def test_neighbours_that_grew_exactly_as_log_p_may_stop(cli):
    """A grid gains two for each dimension that is divided, and has three."""
    halo = [(800 * sides, 100 * sides) for sides in (2, 4, 6)]
    low, high = ranges(cli, (2, 4, 8), 16, "messages", user=halo)["user"]
    assert low <= 600 and 800 <= high <= 2 * low


@pytest.mark.parametrize("target", [32, 64])
def test_the_halo_of_a_divided_cube_is_in_its_range(cli, target):
    def halo(*grid):
        faces = [10**6 * one // math.prod(grid) for one in grid if one > 1]
        return 2 * sum(faces), 2 * len(faces)

    runs = [halo(2), halo(2, 2), halo(2, 2, 2), halo(4, 2, 2)]
    low, high = ranges(cli, (2, 4, 8, 16), target, user=runs)["user"]
    assert low <= halo(4, 4, target // 16)[0] <= high <= 2 * low


def test_internal_traffic_is_predicted_only_under_one_algorithm(cli):
    series = {
        "MPI_Reduce": [(30,), (60,), (60,), (60,)],
        "MPI_Allreduce": [(80,), (160,), (240,), (320,)],
    }
    found = ranges(cli, (2, 4, 8, 16), 64, **series)
    assert found["MPI_Reduce"] is found["internal"] is None
    assert found["MPI_Allreduce"][0] < 480 < found["MPI_Allreduce"][1]


def test_a_part_is_indented_and_never_exceeds_its_whole(cli):
    sizes = (2, 4, 8, 16)
    found = ranges(cli, sizes, 64, all=[(1000 * p,) for p in sizes], few=[(9,), (70,), (5,), (9,)])
    assert found["all"][1] <= found["user"][1]
    assert found["all"][0] <= found["user"][0] <= 64_000 <= found["user"][1]
    lines = cli("scale", *(f"n{n}" for n in sizes)).out.splitlines()
    at = next(n for n, line in enumerate(lines) if line.startswith("  user "))
    assert lines[at + 1].startswith("    on all ")


def test_a_trend_is_not_followed_far(cli):
    trend = [(1000,), (1500,), (1900,), (2600,)]
    assert ranges(cli, (4, 9, 16, 25), 1000, user=trend)["user"] is None
    growth = cli("scale", "n4", "n9", "n16", "n25", "--predict", 1000, "--format=json").json[
        "growth"
    ]
    assert growth["next_ranks"] == 64
    assert "only from a run of 250 or more" in growth["verdict"]


def test_nothing_is_sure_to_dominate_beside_much_traffic_without_a_law(cli):
    for ranks, size in ((2, 1000), (4, 9000), (8, 2000), (16, 7000)):
        job(ranks).ring(size, kind=INTERNAL, cause="MPI_Bcast").write(f"n{ranks}")
    verdict = cli("scale", "n2", "n4", "n8", "n16", "--format", "json").json["growth"]["verdict"]
    assert "user may dominate the bytes" in verdict
    assert "The bytes of MPI_Bcast (internal) cannot be predicted" in verdict


def test_no_law_is_said_to_dominate_beside_far_more_traffic_without_one(cli):
    for ranks, size in ((2, 1000), (4, 9000), (8, 2000), (16, 7000)):
        job(ranks).ring(1000 * size, kind=INTERNAL, cause="MPI_Bcast").write(f"n{ranks}")
    verdict = cli("scale", "n2", "n4", "n8", "n16", "--format", "json").json["growth"]["verdict"]
    assert verdict.startswith("The bytes of MPI_Bcast (internal) cannot be predicted")
    assert "dominate the bytes" not in verdict


def test_stored_times_give_the_factors_and_shared_cores_are_marked(cli):
    job(1).timed(10, [10]).write("n1")
    job(2).timed(8, [7, 5]).write("n2")
    job(4).timed(30, [9] * 4, queued=15).write("n4")
    found = cli("scale", "n1", "n2", "n4", "--format", "json").json
    keys = (
        "seconds",
        "speedup",
        "efficiency",
        "computation_scaling",
        "load_balance",
        "communication",
    )
    assert [found["runs"][1][key] for key in keys] == pytest.approx(
        [8, 1.25, 0.625, 5 / 6, 6 / 7, 7 / 8]
    )
    assert [one["shared_cores"] for one in found["runs"]] == [False, False, True]
    assert (found["limit"], found["efficient_up_to"]) == ("computation_scaling", 1)
    assert "* 4" in cli("scale", "n1", "n2", "n4").out


def test_what_rises_to_a_limit_is_not_called_constant_in_words(cli):
    runs = [
        MadeUp(ranks).ring(4096 * (ranks - 1) // ranks).write(f"n{ranks}") for ranks in (2, 4, 8)
    ]
    assert "so far rising to a limit." in " ".join(cli("scale", *runs).out.split())


def test_repeats_that_differ_widen_the_range(cli):
    for name, ranks, size in zip("abcde", (2, 4, 8, 8, 8), (100, 100, 95, 100, 105), strict=True):
        MadeUp(ranks).ring(size).write(name)
    found = cli("scale", *"abcde", "--predict", 16, "--format", "json").json["growth"]["laws"]
    # A law's own 12%, and the repeats' 10%.
    assert found[0]["prediction"] == pytest.approx({"value": 100, "low": 82, "high": 122}, abs=1)


def test_every_job_of_a_folder_counts_and_each_only_once(cli):
    for number, ranks in enumerate((2, 4, 4)):
        job(ranks).write(job=f"job-{number}", started=STARTED + number)
    helper = job(3)
    helper.facts[0].append("spawned=1")
    helper.write(job="job-9")
    found = cli("scale", "run", "./run", "run/job-1", "--format", "json").json["runs"]
    assert [(one["ranks"], one["repeats"]) for one in found] == [(2, 1), (4, 2)]


def test_runs_that_cannot_be_compared_are_refused_with_the_cause(cli, runs):
    assert cli("scale", "n2").refused("n2 is only one run")
    assert cli("scale", "n2", job(2).write("again")).refused("all the runs have 2 ranks")
    assert cli("scale", *runs, job(3).write("cut", without=[2])).refused("cut is incomplete")
    assert cli("scale", *runs, "absent").refused("absent")
    assert cli("scale", *runs, "--predict", "0").refused("rank count")
    assert cli("scale", *runs, "-o", "n2/job-1/node-alpha.snap").refused("is an input")
    assert cli("scale", *runs, "-o", "curves.jpg").refused(".png, .svg, .pdf")
    other = job(3, "/bin/other").write("other")
    assert cli("scale", *runs, other).refused("different programs", "other ran other", "n2 ran app")
    assert cli("scale", *runs, other, "--any-program").status == 0


def test_other_arguments_suggest_weak_scaling(cli, runs):
    larger = job(16, "./app", "--size=2").write("n16")
    assert "different arguments" in cli("scale", *runs, larger).out
    assert "different arguments" not in cli("scale", *runs, larger, "--weak").out


def test_a_run_of_format_version_1_stands_beside_newer_ones(cli):
    for ranks, transport in ((2, "vader"), (8, "tcp")):
        made = job(ranks).timed(1, [1] * ranks)
        made.facts[0] += ["pml=ob1", f"parameter=btl={transport}"]
        made.write(f"n{ranks}")
    old = Path(__file__).parent / "data" / "version-1"
    found = cli("scale", old, "n8", "--format", "json", "--any-program").json
    assert [one["ranks"] for one in found["runs"]] == [4, 8]
    said = " ".join(found["caveats"])
    assert "include part of MPI_Init" in said
    assert "Shared cores would go unnoticed" in said
    assert "differ in" not in said
    assert "n2 and n8 also differ in btl." in cli("scale", "n2", "n8").out


def test_prof_files_give_laws_but_no_times(cli):
    done = cli(
        "scale", *(write_prof(f"p{n}", n, size=8 * n) for n in (2, 4, 8)), "--format", "json"
    )
    assert laws(done, "kind")["user", "bytes"] == "p"
    assert done.json["runs"] == [{"ranks": n, "repeats": 1} for n in (2, 4, 8)]
    assert "No times are recorded" in done.json["caveats"][0]


def test_csv_has_a_row_for_each_size(cli, runs):
    cli("scale", *runs, "-o", "table.CSV")
    rows = csv.DictReader(Path("table.CSV").read_text().splitlines())
    assert [(row["ranks"], row["speedup"]) for row in rows] == [
        ("2", "1.0"),
        ("4", "2.0"),
        ("8", "4.0"),
        ("16", "8.0"),
    ]


def test_pictures_and_the_page_keep_names_as_text(cli):
    runs = [job(ranks, "<u>$\\x$").write(f"n{ranks}") for ranks in (2, 4, 8)]
    assert "Strong scaling" in cli("scale", *runs, "-o", "curves.png").out
    assert Path("curves.png").read_bytes().startswith(b"\x89PNG")
    page = cli("scale", *runs, "--format", "html").out
    assert "data:image/svg+xml;base64," in page
    assert "&lt;u&gt;" in page
    assert "<u>" not in page
