"""Clocks that really differ: shifted by a time namespace, and drifting under faketime."""

from fractions import Fraction

import pytest
from exported import perfetto_of
from hypothesis import given, settings
from hypothesis import strategies as st

from peerscope.model.clocks import Round, fit_clocks
from support.nodes import in_namespaces

HOUR = 3600
# For each rank: the seconds by which its kernel clock is shifted, and what faketime does to that.
SKEWS = [
    (2 * HOUR, None),
    (0, "+5h x1.0001"),
    (7 * HOUR, None),
    (0, None),
    (HOUR, "+1h x0.9999"),
    (0, None),
    (0, "+3h x1.0001"),
    (9 * HOUR, None),
]


def skewed(command):
    cases = ""
    for rank, (shift, fake) in enumerate(SKEWS):
        words = f"unshare --time --monotonic {shift} --fork " if shift else ""
        words += f"faketime -f '{fake}' " if fake else ""
        cases += f'{rank}) exec {words}"$@";; '
    return ["sh", "-c", f"case $OMPI_COMM_WORLD_RANK in {cases}esac", "sh", *command]


class TrueClock:
    """A rank's clock against the machine's, from the readings that the rank took itself."""

    def __init__(self, job, rank):
        readings = [job.shown(rank)[key] for key in ("first", "last")]
        (self.real, self.own), (real, own) = (
            (Fraction(before + after, 2) - SKEWS[rank][0] * 10**9, own)
            for before, own, after in readings
        )
        self.rate = (own - self.own) / (real - self.real)
        self.doubt = max(after - before for before, _, after in readings) / 2

    def at(self, real):
        return self.own + (real - self.real) * self.rate

    def when(self, own):
        return self.real + (own - self.own) / self.rate


@pytest.mark.parametrize("ranks", [2, 3, 5, 8])
@pytest.mark.slow("*[358]*")
def test_the_true_offset_and_drift_lie_within_the_bounds(run, ranks):
    job = run(
        skewed([*run.command("ring"), 10, 5, 100_000]),
        ranks,
        options=["--trace", "--sync-interval", "0.3"],
        wrapper=in_namespaces(["--time", "--fork"], "true"),
        env={"FAKETIME_DONT_FAKE_MONOTONIC": 0},
    )
    report, true = job.report(), [TrueClock(job, rank) for rank in range(ranks)]
    assert float(true[1].rate) == pytest.approx(1.0001, abs=1e-5)
    assert [one["rank"] for one in report["clocks"]] == list(range(ranks))
    for found, clock in list(zip(report["clocks"], true, strict=True))[1:]:
        moment, doubt = Fraction(found["at_seconds"]) * 10**9, clock.doubt + true[0].doubt
        offset = clock.at(true[0].when(moment)) - moment
        assert abs(offset) > HOUR * 10**9 / 2
        error = Fraction(found["offset_seconds"]) * 10**9 - offset
        assert abs(error) <= found["error_seconds"] * 1e9 + doubt
        assert found["error_seconds"] < 1
        drift = 1e6 * float(clock.rate / true[0].rate - 1)
        assert abs(found["drift_ppm"] - drift) <= found["drift_error_ppm"] + doubt / 500

    trace = perfetto_of(job)
    assert len(trace.arrows) == 50 * ranks
    assert max(one.end for one in trace.slices) < 300 * 10**9
    rounds = [trace.named("peerscope: clock synchronisation", rank) for rank in range(ranks)]
    assert {len(own) for own in rounds} == {len(report["clock_rounds"])}
    assert len(rounds[0]) >= 3
    # The rounds are no traffic, and neither MPI's time nor the application's.
    assert job.traffic("user").total == (400 * ranks, 50 * ranks)
    assert set(job.launch.by_cause()) == {"MPI_Allreduce"}
    assert {row["name"] for row in report["routines"]} == {
        f"MPI_{name}" for name in ("Comm_rank", "Comm_size", "Sendrecv_replace", "Allreduce")
    }
    init, first, *between, finalize, _ = (
        one
        for one in trace.slices
        if one.rank == 0 and one.name.startswith(("MPI_Init", "MPI_Finalize", "peerscope: clock"))
    )
    elapsed = finalize.start - init.end - sum(one.end - one.start for one in between)
    assert first.end <= init.end
    assert report["time"]["ranks"][0]["elapsed_seconds"] * 1e9 <= elapsed + 1000
    if ranks == 8:
        assert report["clocks"][5] == report["clocks"][3] | {"rank": 5}


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.tuples(st.integers(0, 10**18), st.integers(-400, 400)), min_size=2, max_size=9),
    st.integers(1, 4),
    st.randoms(use_true_random=False),
)
def test_the_bound_holds_at_any_time_for_any_delays(skews, count, random):
    def reading(rank, time):
        return skews[rank][0] + time + time * skews[rank][1] // 10**6

    rounds, time = [], 0
    for _ in range(count):
        time += random.randrange(10**11)
        for rank in range(1, len(skews)):
            partner = rank - (1 << rank.bit_length() - 1)
            there, back = random.randint(10, 10**6), random.randint(10, 10**4)
            exchange = (
                reading(rank, time),
                reading(partner, time + there),
                reading(rank, time := time + there + back),
            )
            rounds.append(Round(rank, 0, 0, *exchange, partner, False))
    for rank, clock in fit_clocks(sorted(rounds)).items():
        for moment in (random.randrange(2 * time) for _ in range(10)):
            own = reading(rank, moment)
            assert abs(clock.corrected(own) - reading(0, moment)) <= clock.error_at(own) + 3


def test_a_drift_that_changes_widens_the_bound():
    def exchange(time, offset):
        return Round(1, 0, 0, time + offset - 500, time, time + offset + 500, 0, False)

    straight = fit_clocks([exchange(0, 0), exchange(10**9, 10**5), exchange(2 * 10**9, 2 * 10**5)])
    bent = fit_clocks([exchange(0, 0), exchange(10**9, 10**5), exchange(2 * 10**9, 0)])
    assert straight[1].error == pytest.approx(500, abs=5)
    assert bent[1].error == pytest.approx(10**5 - 500, abs=5)
    # The real jobs above accept any drift within the reported bound, so the bound is pinned here.
    assert straight[1].drift == pytest.approx(1e-4, rel=1e-3)
    assert straight[1].drift_error == pytest.approx(2 * 500 / (2 * 10**9), rel=0.02)
