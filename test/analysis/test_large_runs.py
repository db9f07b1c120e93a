"""A large run is read in batches and parts, and only some of its ranks in detail."""

import os
import random
import struct
from pathlib import Path

import numpy as np
import pytest
from made_up import Comm, MadeUp, write_snapshots

import peerscope
import synthetic
import synthetic_node
from peerscope.read import batches, sections, sources, stand_ins
from synthetic import (
    ALL_TO_ALL,
    ALL_TO_ONE,
    INTERNAL,
    LATER_PEERS,
    ONE_TO_ALL,
    RMA_FETCHED,
    RMA_SENT,
    RUNNING,
    USER,
)

STORED = sorted((Path(__file__).with_name("data") / "diagnosis").iterdir())
KINDS = ("user", "internal", "collective", "rma")


def in_small_pieces(monkeypatch):
    for module in (batches, sources):
        monkeypatch.setattr(module, "HELD_BYTES", 0)
    monkeypatch.setattr(batches, "_BATCH_BYTES", 700)
    monkeypatch.setattr(sections, "_ROWS_IN_A_PART", 7)


def random_job(seed):
    """Also each kind's matrix of bytes, by arithmetic."""
    dice, ranks = random.Random(seed), 12
    job = MadeUp(ranks, [f"n{dice.randrange(3)}" for _ in range(ranks)])
    truth = {kind: np.zeros((ranks, ranks), np.int64) for kind in KINDS}
    odd = Comm("odd", tuple(range(1, ranks, 2)))
    flows = {USER: "user", INTERNAL: "internal", RMA_SENT: "rma", RMA_FETCHED: "rma"}
    for _ in range(150):
        rank, peer, size = dice.randrange(ranks), dice.randrange(ranks), dice.randrange(10**8)
        flow, comm = dice.choice(list(flows)), odd if rank % 2 and dice.random() < 0.5 else None
        job.add(rank, peer, size, 3, flow, comm, phase=dice.choice([None, "solve"]))
        truth[flows[flow]][(peer, rank) if flow == RMA_FETCHED else (rank, peer)] += size
    job.collective("MPI_Allreduce", ALL_TO_ALL, 80).add(3, -1, 5, kind=ALL_TO_ONE, comm=odd)
    job.collective("MPI_Scan", ONE_TO_ALL, 2, peer=LATER_PEERS).add(0, 7, 9, kind=ALL_TO_ONE)
    truth["collective"] += 80 * (1 - np.eye(ranks, dtype=int)) + 2 * np.triu(np.ones(ranks, int), 1)
    truth["collective"][[1, 5, 7, 9, 11], 3] += 5
    truth["collective"][7, 0] += 9
    return job.timed(2, [dice.random() for _ in range(ranks)]), truth


def matrix_of(text, labels):
    found = np.zeros((len(labels), len(labels)), np.int64)
    lines = [line.split(",") for line in text.split()[1:]]
    places = [(labels.index(source), labels.index(to)) for source, to, _, _ in lines]
    assert places == sorted(set(places))
    for place, line in zip(places, lines, strict=True):
        found[place] = int(line[2])
    return found


@pytest.mark.parametrize("seed", range(4))
def test_matrices_are_exact_in_parts(cli, monkeypatch, seed):
    job, truth = random_job(seed)
    job.write()
    in_small_pieces(monkeypatch)
    assert len(peerscope.load("run").totals.counts.bounds) > 5
    nodes = list(dict.fromkeys(job.nodes))
    holds = np.array([[node == one for one in job.nodes] for node in nodes], int)
    for kind, matrix in truth.items():
        by_rank, by_node = (
            cli("matrix", "run", "--kind", kind, "--by", by) for by in ("rank", "node")
        )
        assert (matrix_of(by_rank.out, list(map(str, range(12)))) == matrix).all()
        assert (matrix_of(by_node.out, nodes) == holds @ matrix @ holds.T).all()
    sent = truth["user"] + truth["internal"] + truth["rma"]
    top = cli("report", "run", "--format", "json").json["top_pairs"]
    assert [one["bytes"] for one in top] == sorted(sent.ravel().tolist(), reverse=True)[:20]


@pytest.mark.parametrize("seed", range(3))
def test_every_command_says_the_same_in_parts(cli, monkeypatch, seed):
    random_job(seed)[0].write()
    random_job(seed)[0].add(4, 5, 10**9).write("other")
    node = Path("run/job-1/node-alpha.snap")
    node.write_bytes(b"noise" + node.read_bytes()[:3001] + node.read_bytes()[3004:])
    commands = [
        ("report", "run", "--format", "json"),
        ("report", "other", "--full"),
        ("matrix", "run", "--phase", "solve", "--comm", "odd", "--kind", "rma,user"),
        ("diff", "run", "other", "--format", "json"),
        ("top", "other", "--once"),
        ("export", "other", "--format", "prof"),
    ]
    whole = [cli(*one).out for one in commands]
    in_small_pieces(monkeypatch)
    assert [cli(*one).out for one in commands] == whole
    assert "damaged bytes" in whole[0]


@pytest.mark.parametrize("run", STORED[::3], ids=lambda path: path.name)
def test_a_real_run_reads_the_same_in_parts(report, monkeypatch, run):
    whole = report(run)
    in_small_pieces(monkeypatch)
    assert report(run) == whole


def test_a_running_jobs_counts_outlast_its_live_file(cli, monkeypatch):
    in_small_pieces(monkeypatch)
    job = MadeUp(90).ring(10)
    live = MadeUp(90).write(state=RUNNING) / "job-1/node-alpha.live"
    live.write_bytes(b"".join(job.snapshot(rank, state=RUNNING) for rank in range(90)))
    fresh = peerscope.load("run")
    os.utime(live, (0, 0))
    settled = peerscope.load("run")
    live.write_bytes(b"")
    assert fresh.matrix().sum() == 900
    with pytest.raises(peerscope.PeerscopeError, match="has changed"):
        settled.matrix()


def test_a_section_may_come_in_several_pieces(cli, monkeypatch):
    job = MadeUp(2).add(0, 1, 10)
    job.sections[0, None] = [(synthetic.TALLIES, synthetic.tallies(1, 5, 1, 0, 0, USER))]
    write_snapshots([job.snapshot(0), job.snapshot(1)])
    assert cli("matrix", "run").out.split()[1:] == ["0,1,15,2"]
    in_small_pieces(monkeypatch)
    assert cli("matrix", "run").out.split()[1:] == ["0,1,15,2"]


def test_algorithms_of_outdated_snapshots_do_not_count(report):
    def snapshot(state, calls):
        row = struct.pack("<QqQQ4I", calls, 0, 0, 0, 0, 1, 1, 4)
        names = synthetic.strings(["MPI_Bcast", "basic"])
        return synthetic.snapshot(0, 1, [(synthetic.NAMES, names), (43, row)], state)

    found = report(write_snapshots([snapshot(RUNNING, 4), snapshot(synthetic.FINAL, 9)]))
    assert [one["calls"] for one in found["algorithms"]] == [9]


@pytest.fixture
def few_in_detail(monkeypatch):
    for name, value in (("MOST_IN_DETAIL", 100), ("_NODES", 6), ("_RANKS", 60)):
        monkeypatch.setattr(stand_ins, name, value)


@pytest.mark.usefixtures("few_in_detail")
def test_stand_ins_give_the_means_of_all_ranks(report):
    synthetic.write_stencil(Path("run"), (10, 10, 10), per_node=20)
    found = report("run")
    work = np.mean([synthetic_node.work_of(rank) for rank in range(1000)])
    assert found["breakdown"]["uses"]["computing"] == pytest.approx(work)
    first = found["functions"][0]
    assert (first["name"], first["seconds"]) == ("kernel_0", pytest.approx(work / 2, rel=0.005))
    shares = [one["shares"]["computing"] for one in found["breakdown"]["over_time"]]
    assert shares == pytest.approx([work / 110] * 24, rel=0.005)
    assert any("each weighted for others" in one for one in found["caveats"])


@pytest.mark.usefixtures("few_in_detail")
def test_a_lone_odd_rank_is_always_read_in_detail(report, monkeypatch):
    monkeypatch.setattr(synthetic_node, "work_of", lambda rank: 105 if rank == 617 else 40)
    synthetic.write_stencil(Path("run"), (10, 10, 10), per_node=20)
    found = report("run")
    assert (found["diagnosis"][0]["code"], found["diagnosis"][0]["ranks"]) == ("imbalance", [617])
    assert found["diagnosis"][0]["where"]["function"] == "kernel_0"
    assert peerscope.load("run").functions[0].spread.most_rank == 617


@pytest.mark.usefixtures("few_in_detail")
def test_the_error_covers_nodes_that_run_other_code_in_the_same_time(cli):
    job = MadeUp(400, [f"n{rank // 10}" for rank in range(400)]).timed(10, [8] * 400)
    for rank in range(400):
        name = "ocean" if rank < 120 else "air"
        job.sampled(rank, [synthetic_node.At(name)], 8)
    found = cli("report", job.write(seconds=10), "--format", "json").json
    seconds = {one["name"]: one["seconds"] for one in found["functions"]}
    assert 0.5 < found["sampling"]["error_seconds"] < 4
    assert seconds["air"] == pytest.approx(8 * 0.7, abs=found["sampling"]["error_seconds"])


def test_lack_of_memory_gets_a_sentence(cli, monkeypatch):
    MadeUp(2).write()
    monkeypatch.setattr(batches, "_chain", lambda *_: np.empty(2**60, np.uint8))
    assert cli("report", "run").refused("out of memory")
