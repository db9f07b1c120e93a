"""Speed-up and efficiencies from known times."""

import math
import random

import pytest

from peerscope.analyse.scaling import Times, of_runs
from peerscope.render.scale.times import verdict

SIZES = (1, 2, 4, 8)


def said(scaling):
    return " ".join(verdict(scaling))


@pytest.mark.parametrize(
    ("times", "limit", "words"),
    [
        (lambda p: (1 + 9 / p,) * 3, "computation_scaling", "compute 1.7 times as long as on 1"),
        (lambda p: (1 + 9 / p, 10 / p, 1 + 9 / p), "load_balance", "1.7 times as long as the mean"),
        (lambda p: (1 + 9 / p, 10 / p, 10 / p), "communication", "41% of the run in MPI"),
    ],
    ids=["replicated", "serial", "waiting"],
)
def test_equal_speedups_have_different_causes(times, limit, words):
    scaling = of_runs([Times(p, *times(p)) for p in SIZES], weak=False)
    last = scaling.sizes[-1]
    assert last.speedup == pytest.approx(80 / 17)
    assert last.efficiency == pytest.approx(10 / 17) == getattr(last.factors, limit)
    assert (scaling.limit, scaling.efficient_up_to) == (limit, 4)
    assert "stays above 0.7 up to 4 ranks, and is 0.59 on 8" in said(scaling)
    assert words in said(scaling)


def test_a_constant_time_is_perfect_only_if_the_problem_grows():
    runs = [Times(p, 5, 5, 5) for p in (2, 8)]
    weak, strong = (of_runs(runs, weak).sizes[-1] for weak in (True, False))
    assert (weak.speedup, weak.efficiency, strong.speedup, strong.efficiency) == (4, 1, 1, 0.25)
    assert "Nothing limits scaling" in said(of_runs(runs, weak=True))


def test_repeats_give_a_median_and_a_spread():
    runs = [Times(1, 8), *(Times(2, seconds) for seconds in (4, 13, 5))]
    size = of_runs(runs, weak=False).sizes[-1]
    assert (size.seconds, size.speedup, size.spread, size.efficiency) == (5, 1.6, 1.8, 0.8)


def test_a_run_without_time_in_mpi_has_the_same_efficiency_but_no_factors():
    known, unknown = (
        of_runs([Times(2, 10, 8, 9), last], weak=False).sizes[-1]
        for last in (Times(4, 8, 5, 6), Times(4, 8))
    )
    assert (known.efficiency, unknown.efficiency, unknown.factors) == (0.5, 0.5, None)


def test_runs_that_shared_cores_are_not_judged():
    shared = [Times(p, 9, 3, 3, shared_cores=True) for p in (2, 8)]
    scaling = of_runs([Times(1, 8, 8, 8), Times(2, 4, 4, 4), *shared], weak=False)
    assert [(one.seconds, one.shared_cores) for one in scaling.sizes[1:]] == [(4, False), (9, True)]
    assert (scaling.limit, scaling.efficient_up_to) == (None, 2)
    assert "cannot be judged" in said(of_runs([Times(1, 8, 8, 8), *shared], weak=False))


@pytest.mark.parametrize("seed", range(10))
def test_efficiency_is_the_relative_one_times_the_parallel_one_of_the_base(seed):
    draw = random.Random(seed)
    runs = [
        Times(ranks, draw.uniform(6, 9), draw.uniform(1, 3), draw.uniform(3, 6))
        for ranks in draw.choices(range(2, 6), k=12)
    ]
    sizes = of_runs(runs, weak=bool(seed % 2)).sizes
    for size in sizes:
        assert size.efficiency == pytest.approx(
            size.relative_efficiency * sizes[0].factors.parallel
        )
        assert size.efficiency == pytest.approx(math.prod(vars(size.factors).values()))
        assert max(size.factors.load_balance, size.factors.communication) <= 1
