"""Seeded programs with very many requests, communicators, windows or threads end as they do
unmonitored. At these sizes, work that grew with them would take far longer than the time allowed.

PEERSCOPE_TEST_SEEDS=N tries N seeds.
"""

import os
import random
from functools import cache

import pytest

LARGEST = {
    "waitall": 2_000_000,
    "waits": 300_000,
    "overtaken": 200_000,
    "persistent": 300_000,
    "collectives": 150_000,
    "communicators": 20_000,
    "windows": 20_000,
    "threads": 2000,
}
MODES = {"plain": [], "all": ["--all"]}
SEEDS = range(int(os.environ.get("PEERSCOPE_TEST_SEEDS", "4")))


def cases_of(seed):
    """Any four seeds in a row have every case, in a random order and at random sizes."""
    draw = random.Random(seed)
    names = draw.sample(list(LARGEST)[seed % 4 :: 4], 2)
    return [word for name in names for word in (name, int(LARGEST[name] * draw.uniform(0.8, 1)))]


@pytest.fixture(scope="module")
def crowds(run):
    @cache
    def launch(seed, mode=None):
        how = {"via": "env", "options": MODES[mode]} if mode else {"via": None}
        job = run("crowds", args=cases_of(seed), mca={"pml": "ob1"}, timeout=120, **how)
        return [job.shown(rank)["digest"] for rank in range(2)]

    return launch


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.slow("[01]-*")
def test_it_ends_as_it_does_unmonitored(crowds, seed, mode):
    assert crowds(seed, mode) == crowds(seed)
