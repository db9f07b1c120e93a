"""Who waits for whom among many made-up ranks."""

import json
import random

import pytest
from made_up import RECEIVE, SEND, MadeUp

import synthetic
from peerscope.analyse import open_calls
from synthetic import COLLECTIVE, HAS_COMMUNICATOR, WAITS


def postmortem(cli, job, *options):
    return cli("postmortem", job.write(state=synthetic.RUNNING, seconds=40), *options).out


def cycles_of(successor):
    """Each from its lowest rank."""
    for first in sorted(successor):
        path = [first]
        while (rank := successor.get(path[-1], -1)) > first and rank not in path:
            path.append(rank)
        if rank == first:
            yield path


@pytest.mark.parametrize("seed", range(20))
def test_the_deadlocks_are_the_cycles_of_messages_without_their_other_end(cli, monkeypatch, seed):
    monkeypatch.setattr(open_calls, "_CALLS_AT_ONCE", 7)
    dice, job = random.Random(seed), MadeUp(150)
    calls = {
        rank: (
            dice.choice([SEND, RECEIVE]),
            (rank + dice.choice([-2, -1, 1])) % 150,
            dice.randrange(2),
        )
        for rank in range(150)
    }
    for rank, call in calls.items():
        if dice.random() < 0.5:
            job.calling(rank, "MPI_Send" if call[0] == SEND else "MPI_Recv", *call)
        else:
            job.calling(rank, "MPI_Waitall", WAITS, requests=[call])
    unmet = {
        rank: peer
        for rank, (way, peer, tag) in calls.items()
        if calls[peer] != (SEND + RECEIVE - way, rank, tag)
    }
    found = json.loads(postmortem(cli, job, "--format", "json"))
    assert found["deadlocks"] == [{"ranks": one, "certain": True} for one in cycles_of(unmet)] != []
    for rank, (_, peer, tag) in calls.items():
        call = found["ranks"][rank]["last_call"]
        assert {"peer": peer, "tag": tag}.items() <= call.get("pending", [call])[0].items()


def test_many_deadlocks_and_rows_are_counted_and_not_all_printed(cli):
    job = MadeUp(200)
    for rank in range(200):
        job.calling(rank, "MPI_Send", SEND, peer=rank ^ 1, tag=rank // 2)
    text = postmortem(cli, job)
    assert text.count("Deadlock in the cycle") == 8
    for rest in ("92 more; --full", "170 more\n", "184 more\n"):
        assert f"... and {rest}" in text


def test_peers_at_one_distance_share_a_row_and_the_odd_rank_comes_first(cli):
    job = MadeUp(100).calling(99, "MPI_Barrier", COLLECTIVE | HAS_COMMUNICATOR)
    for rank in range(99):
        job.calling(rank, "MPI_Recv", RECEIVE, peer=rank + 1, tag=5, seconds=2 + rank % 2)
    rows = postmortem(cli, job).partition("since it began\n")[2].splitlines()[:2]
    assert [" ".join(one.split()) for one in rows] == [
        "99 in MPI_Barrier MPI_COMM_WORLD 30.0 s",
        "0-98 in MPI_Recv rank+1 5 MPI_COMM_WORLD 2.00 s to 3.00 s",
    ]


def test_a_halo_exchange_has_a_row_for_each_direction(cli):
    job = MadeUp(50)
    for rank in range(1, 49):
        job.calling(
            rank, "MPI_Waitall", WAITS, requests=[(RECEIVE, rank + by, 3) for by in (-1, 1)]
        )
    rows = postmortem(cli, job).partition("since it began\n")[2].partition("\n\n")[0]
    assert [one.split()[:5] for one in rows.splitlines()] == [
        ["1-48", "in", "MPI_Waitall,", "receive", peer] for peer in ("rank-1", "rank+1")
    ]


def test_the_absent_rank_is_named_among_more_than_are_read_in_detail(cli, tmp_path):
    synthetic.write_stencil(tmp_path / "run", (17, 16, 16), hung=True)
    text = " ".join(cli("postmortem", "run").out.split())
    assert (
        "Rank 1 never entered the MPI_Allreduce on MPI_COMM_WORLD that holds ranks 0, 2-4351"
        in text
    )
    assert "last seen 1 cn0000 1003 running in step (app) 0 cn0000 1000 in MPI_Allreduce" in text
