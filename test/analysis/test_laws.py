"""Fitting growth laws to counts, and predicting them."""

import math
import random

import pytest

from peerscope.analyse.laws import fit
from peerscope.analyse.predictions import by_law, by_trend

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
    ("p^(-1)", lambda p: 2**20 / p),
    ("p^(-2/3)", lambda p: 10**6 * p ** (-2 / 3)),
]


def predict(found, ranks):
    return by_law(found, ranks, 0, may_level_off=False)


@pytest.mark.parametrize(("name", "law"), LAWS)
def test_an_exact_law_is_found_and_still_gets_a_range(name, law):
    found = fit(SIZES, [law(p) for p in SIZES])
    assert (found.law.name, found.is_exact, found.from_ranks) == (name, True, 2)
    predicted = predict(found, 1024)
    assert predicted.low < predicted.value == round(law(1024)) < predicted.high


def test_the_depth_of_a_tree_is_rounded_up():
    assert predict(fit([2, 3, 4, 6, 12], [1, 2, 2, 3, 4]), 100).value == 7
    # Powers of two cannot tell whether it is.
    found = fit(SIZES, [100, 200, 300, 400])
    assert [round(float(law.at(100))) for law in (found.law, *found.rivals)] == [664, 700]


def test_small_runs_with_another_law_are_left_out():
    found = fit([2, 4, 8, 16, 32], [0, 7, 70, 150, 310])
    assert (found.law.name, found.from_ranks, predict(found, 64).value) == ("p", 8, 630)


@pytest.mark.parametrize(
    ("sizes", "counts"),
    [
        ([2, 4], [1, 2]),
        ([16, 17, 18], [16, 17, 18]),
        (SIZES, [100, 900, 200, 700]),
        (SIZES, [100, 200, 300, 0]),
        (SIZES, [33, 33, 99, 99]),
        (SIZES, [1, 10**6, 10**12, 10**18]),
    ],
)
def test_too_few_close_or_wild_counts_have_no_law(sizes, counts):
    assert fit(sizes, counts) is None


def test_ranges_hold_the_truth_despite_noise():
    draw, sizes = random.Random(1), [2, 4, 8, 16, 32]
    for _, law in LAWS * 10:
        counts = {p: round(1000 * law(p) * draw.uniform(0.97, 1.03)) for p in sizes}
        predicted = by_trend(counts, dict.fromkeys(sizes, 1), 64, 0)
        assert predicted.low <= 1000 * law(64) <= predicted.high


@pytest.mark.parametrize("seed", range(5))
def test_any_counts_give_an_ordered_range_or_none(seed):
    draw, made = random.Random(seed), 0
    for _ in range(200):
        sizes = drawn_sizes(draw, 3)
        counts, messages = ({p: draw.choice([0, *range(1, 9)]) for p in sizes} for _ in range(2))
        messages = {p: max(count, counts[p] > 0) for p, count in messages.items()}
        if found := by_trend(counts, messages, draw.randint(2, 190), 0):
            made += 1
            assert 0 <= found.low <= found.value <= found.high
    assert 20 < made < 200


def drawn_sizes(draw, least):
    """At least so many, and wide enough apart."""
    return sorted({2, *draw.sample(range(3, 40), draw.randint(least - 2, 5)), 48})


@pytest.mark.parametrize("seed", range(5))
def test_any_exact_law_at_any_sizes_is_within_its_range(seed):
    draw = random.Random(seed)
    for name, shape in LAWS:
        sizes, factor, offset = drawn_sizes(draw, 4), draw.uniform(1, 1e4), draw.randrange(10**4)
        # A power that is not among the terms is found only without an offset.
        offset *= name != "p^(3/2)"
        counts = [offset + factor * shape(p) for p in (*sizes, 500)]
        found = fit(sizes, counts[:-1])
        assert (found.is_exact, found.from_ranks) == (True, 2)
        assert predict(found, 500).value == pytest.approx(counts[-1], rel=1e-6, abs=1)


@pytest.mark.parametrize("seed", range(5))
def test_a_law_keeps_to_its_stated_error_whatever_the_counts_and_their_unit(seed):
    draw, fitted = random.Random(seed), 0
    for _ in range(40):
        sizes, slope, noise = drawn_sizes(draw, 3), draw.uniform(-2, 2), draw.choice([0.01, 0.1, 1])
        counts = [10**7 * p**slope * (1 + noise * draw.random()) for p in sizes]
        found, in_bits = fit(sizes, counts), fit(sizes, [8 * count for count in counts])
        assert bool(found) == bool(in_bits)
        if not found:
            continue
        fitted += 1
        assert found.error <= 0.1
        for ranks, count in zip(sizes, counts, strict=True):
            if ranks >= found.from_ranks:
                assert abs(found.law.at(ranks) / count - 1) <= found.error + 1e-9
        assert in_bits.law.at(100) == pytest.approx(8 * found.law.at(100), rel=1e-6, abs=8)
    assert 20 <= fitted < 40


def test_a_law_that_begins_later_says_nothing_of_smaller_runs():
    sizes, counts = [2, 4, 8, 16, 32], [0, 7, 70, 150, 310]
    assert predict(fit(sizes, counts, keep=12), 12).value == 110
    assert fit(sizes, counts, keep=3) is None


def test_two_equal_counts_are_a_constant():
    found = fit(SIZES, [200, 400, 600, 600])
    assert (found.law.name, found.from_ranks) == ("constant", 8)


def test_three_counts_that_were_picked_earn_no_offset():
    # 4, 8 and 16 ranks are within 1% of p^2 and an offset. It is a broadcast, and 32 have 3,495.
    assert fit(SIZES, [699, 1398, 2000, 4194]) is None
