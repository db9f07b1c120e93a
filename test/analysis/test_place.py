"""Placement, hostfiles and rankfiles."""

import itertools
import os
import re
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from made_up import MadeUp, write_prof

from peerscope.analyse import placement
from peerscope.external import scotch
from peerscope.model import Pairs
from peerscope.read import cores
from synthetic import ALL_TO_ALL, INTERNAL, RMA_FETCHED, stencil


@pytest.fixture
def place(cli):
    return lambda *words: cli("place", *words, "--format", "json").json


def test_a_cyclic_ring_becomes_two_arcs(place):
    found = place(MadeUp(8, ["a", "b"] * 4).ring(10).write(), "--nodes", 2, "-o", "ranks")
    assert (found["before"], found["before_bytes"], found["after_bytes"]) == ("recorded", 80, 20)
    lines = re.findall(r"(?m)^rank (\d)=([ab]) slot=(\d)$", Path("ranks").read_text())
    assert ["ab".index(node) for _, node, _ in lines] == found["node_of_rank"]
    assert {line[1:] for line in lines} == set(itertools.product("ab", "0123"))


def test_hosts_are_relative_on_request_or_if_unknown(cli, place):
    assert place(MadeUp(4, ["a", "b"] * 2).write(), "--relative")["nodes"] == ["+n0", "+n1"]
    assert "allocation" in cli("place", "run", "--nodes", 4, "-o", "ranks").out
    assert Path("ranks").read_text().splitlines()[3] == "rank 3=+n3 slot=0"


def test_srun_gets_each_ranks_host_by_its_name(cli, place):
    run = MadeUp(8, ["a", "b"] * 4).ring(10).write()
    found = place(run, "--launcher", "srun", "-o", "order")
    assert Path("order").read_text().split() == ["ab"[node] for node in found["node_of_rank"]]
    assert cli("place", run, "--launcher", "srun", "--relative", "-o", "x").refused("scontrol")


@pytest.mark.parametrize("target", [["--nodes", 1], ["--hostfile", "hosts"]])
def test_mpirun_accepts_the_rankfile(cli, target):
    Path("hosts").write_text("localhost slots=2\n")
    cli("place", write_prof("app", 2), *target, "-o", "ranks")
    command = ["mpirun", "-n", "2", "--rankfile", "ranks", "printenv", "OMPI_COMM_WORLD_RANK"]
    as_root = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    ranks = subprocess.check_output(command, env=os.environ | as_root, text=True, timeout=60)
    assert sorted(ranks.split()) == ["0", "1"]


def test_ranks_share_cores_if_there_are_too_few(cli):
    cli("place", MadeUp(3).write(), "--cores", 2, "-o", "ranks")
    assert re.findall(r"slot=(\d)", Path("ranks").read_text()) == ["0", "1", "0"]


def test_the_hardware_threads_of_a_core_are_one_slot(cli, monkeypatch):
    for thread in range(6):
        folder = Path(f"cpu{thread}/topology")
        folder.mkdir(parents=True)
        (folder / "thread_siblings_list").write_text(f"{thread % 3},{thread % 3 + 3}\n")
    monkeypatch.setattr(cores, "_PROCESSORS", Path())
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(6)))
    cli("place", write_prof("app", 5), "--nodes", 1, "-o", "ranks")
    assert re.findall(r"slot=(\d)", Path("ranks").read_text()) == ["0", "1", "2", "0", "1"]


def test_what_was_really_sent_is_weighed_against_block_placement(place):
    job = MadeUp(4).add(0, 2, 1).add(1, 3, 10, kind=INTERNAL).add(0, 2, 100, kind=RMA_FETCHED)
    found = place(job.collective("MPI_Alltoall", ALL_TO_ALL, 1000).write(), "--nodes", 2)
    assert (found["before"], found["before_bytes"], found["after_bytes"]) == ("block", 111, 0)


def test_the_present_placement_stays_unless_beaten(place):
    found = place(MadeUp(4, ["b", "a", "a", "b"]).ring(10).write())
    assert (found["after_bytes"], found["node_of_rank"]) == (20, [0, 1, 1, 0])


@pytest.mark.parametrize("seed", range(4))
def test_small_jobs_on_unequal_nodes_get_the_best_of_all_placements(seed):
    random = np.random.default_rng(seed)
    slots = np.array([[4, 3, 1], [2, 2, 4], [5, 4, 3], [3, 3, 3]][seed])
    pairs = Pairs(*random.integers(8, size=(2, 20)), *random.integers(2**50, size=(2, 20)))
    every = np.array(list(itertools.product(range(3), repeat=8)))
    every = every[((every[:, :, None] == np.arange(3)).sum(axis=1) <= slots).all(axis=1)]
    cuts = (every[:, pairs.source] != every[:, pairs.destination]) @ pairs.bytes
    found = placement.place(
        pairs, placement.Nodes(slots, every[0], recorded=False), scotch.partition
    )
    assert (np.bincount(found.node_of_rank, minlength=3) <= slots).all()
    assert (found.before_bytes, found.after_bytes) == (cuts[0], cuts.min())


def test_a_shuffled_stencil_is_cut_into_blocks():
    neighbours = stencil((16, 16, 16), reach=1, seed=5)
    ones = np.ones(neighbours.size, np.int64)
    pairs = Pairs(np.repeat(np.arange(4096), 6), neighbours.ravel(), ones, ones)
    nodes = placement.Nodes(np.full(64, 64), np.arange(4096) // 64, recorded=False)
    found = placement.place(pairs, nodes, scotch.partition, quick=True)
    assert (np.bincount(found.node_of_rank) == 64).all()
    assert found.after_bytes <= 1.05 * 64 * 6 * 4 * 4


@pytest.mark.parametrize(
    "text",
    [
        "small slots=2\nbig slots=4\n",
        "\ufeff# ours\r\n\r\nsmall\tSLOTS = 2 max_slots=9 # old\r\nme@big slots=4",
        "small:2\nbig:4\n",
        "small\nbig\nbig\nsmall\nbig\nbig\n",
        "// old slots=9\nsmall slots=2// two\n/* old slots=9\n * # */ big cpu=4 /* open\nold",
        "small slots=2/**/big max-count=4 # /*\n",
        'small slots=2 username="a#b" port=22\nbig sockets=2 cores-per-socket=2 slots=4\n',
        "small.example slots=1\nold slots=9\nbig slots=4\nsmall\n^old\n",
        "".join(f"rank {n}={'big' if n > 1 else 'small'} slot=0:1-2\n" for n in range(6)),
    ],
)
def test_a_hostfile_gives_names_and_unequal_slots(place, text):
    Path("hosts").write_text(text)
    job = MadeUp(6).add(0, 5, 100).add(1, 2, 50).add(2, 3, 50).add(3, 4, 50).write()
    found = place(job, "--hostfile", "hosts", "-o", "ranks")
    assert (found["before_bytes"], found["after_bytes"]) == (150, 0)
    assert Counter(re.findall(r"=(\w+) ", Path("ranks").read_text())) == {"small": 2, "big": 4}


def test_addresses_and_relative_hosts_keep_their_names(place):
    names = ["10.0.0.1", "fe80::1:2", "+n1", "7"]
    Path("hosts").write_text("me@" + "".join(f"{name} slots=1\n" for name in names))
    assert place(MadeUp(4).write(), "--hostfile", "hosts")["nodes"] == names


def test_a_host_without_slots_has_as_many_as_cores(place):
    Path("hosts").write_text("a slots=1\nb\n")
    found = place(MadeUp(4).write(), "--hostfile", "hosts", "--cores", 3)
    assert found["node_of_rank"] == [0, 1, 1, 1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a slots=2\nb slots=two\n", "hosts:2: slots must be"),
        ("a slots=2\nb slots=99999999999\n", "hosts:2: slots must be"),
        ("a slots=2\na slots=2\n", "hosts:2: a is already on line 1"),
        ("a slots=2\nb\n", "hosts:2: b needs slots=N"),
        ("/* one\ntwo */ a\nb /* big */ slots=4", "hosts:3: 'slots' has no host before it"),
        ("a slots=\n", "hosts:1: slots must be"),
        ("+e:2\n", "hosts:1: a rankfile cannot name the empty nodes"),
        ("a 4\n", "hosts:1: cannot read '4'"),
        ("a,b\n", "hosts:1: 'a,b' is not a host name"),
        ("a slots=1\nb slots=2\n", "3 slots, too few for 4 ranks"),
        ("\n", "names no host"),
    ],
)
def test_a_bad_hostfile_is_explained(cli, text, cause):
    Path("hosts").write_text(text)
    assert cli("place", MadeUp(4).ring(1).write(), "--hostfile", "hosts").refused(cause)


@pytest.mark.parametrize("nodes", [0, 5, 10**12])
def test_an_impossible_node_count_is_refused(cli, nodes):
    assert cli("place", MadeUp(4).write(), "--nodes", nodes).refused("from 1 to 4")
