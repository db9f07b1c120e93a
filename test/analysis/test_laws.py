"""Fitting growth laws to counts."""

import math
import random

import pytest

from peerscope.analyse.laws import fit

SIZES = [2, 4, 8, 16]
LAWS = [
    ("constant", lambda p: 800),
    ("constant", lambda p: 4096 * (p - 1) / p),
    ("log p", lambda p: 8 * math.log2(p)),
    ("log p", lambda p: 100 + 8 * math.log2(p)),
    ("p", lambda p: 64 * (p - 1)),
    ("p", lambda p: 10**9 + 8 * p),
    ("p log p", lambda p: 8 * p * math.log2(p)),
    ("p^2", lambda p: 3 * p * p),
    ("p^(3/2)", lambda p: 7 * p**1.5),
    ("p^-1", lambda p: 2**20 / p),
    ("p^(-2/3)", lambda p: 10**6 * p ** (-2 / 3)),
]


@pytest.mark.parametrize(("name", "law"), LAWS)
def test_an_exact_law_is_found_and_predicts_exactly(name, law):
    found = fit(SIZES, [law(p) for p in SIZES])
    assert (found.law.name, found.is_exact, found.from_ranks) == (name, True, 2)
    predicted = found.predict(1024)
    assert predicted.low == predicted.value == predicted.high == round(law(1024))


def test_the_depth_of_a_tree_is_rounded_up():
    assert fit([2, 3, 4, 6, 12], [1, 2, 2, 3, 4]).predict(100).value == 7
    # Powers of two cannot tell whether it is.
    predicted = fit(SIZES, [100, 200, 300, 400]).predict(100)
    assert (predicted.low, predicted.high) == (664, 700)


def test_small_runs_with_another_law_are_left_out():
    found = fit([2, 4, 8, 16, 32], [0, 7, 70, 150, 310])
    assert (found.law.name, found.from_ranks, found.predict(64).value) == ("p", 8, 630)


@pytest.mark.parametrize(
    ("sizes", "counts"),
    [
        ([2, 4], [1, 2]),
        ([16, 17, 18], [16, 17, 18]),
        (SIZES, [100, 900, 200, 700]),
        (SIZES, [100, 200, 300, 0]),
        (SIZES, [1, 10**6, 10**12, 10**18]),
    ],
)
def test_too_few_close_or_wild_counts_have_no_law(sizes, counts):
    assert fit(sizes, counts) is None


def test_ranges_hold_the_truth_despite_noise():
    draw, sizes, held, fitted = random.Random(1), [2, 4, 8, 16, 32], 0, 0
    for _, law in LAWS * 10:
        if found := fit(sizes, [law(p) * draw.uniform(0.97, 1.03) for p in sizes]):
            predicted = found.predict(128)
            assert predicted.low <= predicted.value <= predicted.high < 3 * predicted.low
            fitted, held = fitted + 1, held + (predicted.low <= law(128) <= predicted.high)
    assert fitted == 10 * len(LAWS)
    assert held >= 0.95 * fitted
