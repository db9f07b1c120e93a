"""A job that makes more communicators than are listed, and more counters than are kept awake."""

import random
from collections import defaultdict
from itertools import combinations, permutations

import pytest
from profiles import said

from support.traffic import Traffic, bucket

RANKS = 4
SLOTS = 24
MADE = 420
LISTED = 256
FOLD = "(further communicators)"
KINDS = ("user", "collective", "rma")


class Plan:
    """Turns for programs/turns.c, and the traffic that MPI's definitions give them."""

    def __init__(self, seed):
        self.lines = []
        self.traffic = defaultdict(Traffic)  # by kind and phase
        self.sizes = defaultdict(int)
        self.freed = [[] for _ in range(RANKS)]
        self.calls = self.allreduce_bytes = 0
        chance = random.Random(seed)
        live, made, phase, level = {}, 0, 0, 1
        while made < MADE or live:
            slot, draw = chance.randrange(SLOTS), chance.random()
            if draw < 0.35:
                self.add("phase", 0, phase := chance.randrange(3))
            elif draw < 0.45:
                self.add("level", 0, level := chance.randrange(2))
            elif slot not in live and made < MADE:
                members = chance.sample(range(RANKS), chance.choice([1, 2, 3, 4, 4, 4, 4]))
                live[slot] = members, (made := made + 1)
                self.add("make", slot, made, members)
            elif slot in live and draw < 0.85:
                self.add("use", slot, size := chance.randrange(1, 200), live[slot][0])
                self.use(live[slot][0], size, str(phase) if level else "(stopped)")
            elif slot in live:
                members, number = live.pop(slot)
                self.add("free", slot, 0, members)
                for rank in members:
                    self.freed[rank].append(f"turn {number}")

    def add(self, action, slot, number, members=()):
        places = [members.index(rank) if rank in members else -1 for rank in range(RANKS)]
        self.lines.append(" ".join(map(str, [action, slot, number, *places])))

    def use(self, members, size, phase):
        user, collective, rma = (self.traffic[kind, phase] for kind in KINDS)
        for rank, following in zip(members, [*members[1:], members[0]], strict=True):
            for sent in (size, 3):
                user.add((rank, following), sent)
                self.sizes[phase, rank, following, bucket(sent)] += 1
            rma.add((rank, following), size)
            rma.add((rank, members[0]), 0)
            rma.add((members[0], rank), size)
        scan = list(combinations(members, 2)) if size % 3 == 0 else []
        for pair in [*permutations(members, 2), *((members[0], to) for to in members[1:]), *scan]:
            collective.add(pair, size)
        self.calls += len(members) * (2 if size % 3 == 0 else 1) + (len(members) > 1)
        self.allreduce_bytes += size * len(members) * (len(members) > 1)

    def total(self, kind, phases=("0", "1", "2", "(stopped)")):
        return sum((self.traffic[kind, phase] for phase in phases), Traffic())


@pytest.fixture(scope="module")
def plan():
    return Plan(seed=1)


@pytest.fixture(scope="module")
def job(plan, profiled, with_marks, tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    (folder / "plan").write_text("\n".join(plan.lines) + "\n")
    return profiled("turns", RANKS, flags=with_marks, folder=folder, prof=True, timeout=240)


@pytest.mark.parametrize("kind", KINDS)
def test_matrices_are_exact(job, plan, kind):
    assert job.traffic(kind) == job.matrix(kind) == plan.total(kind)


@pytest.mark.parametrize("kind", KINDS)
def test_phases_are_exact(job, plan, kind):
    for phase in ("0", "1", "2", "(stopped)"):
        assert job.traffic(kind, phase=phase) == plan.traffic[kind, phase]


def test_the_phases_have_their_own_message_sizes(job, plan):
    sizes = defaultdict(int)
    for one in job.launch.snapshots:
        for size in one.sizes:
            if one.facts["phase"] and size.kind == 0:
                sizes[one.facts["phase"][0], one.rank, size.peer, size.bucket] += size.messages
    assert sizes == plan.sizes


def test_the_first_freed_are_listed_and_a_caveat_tells_of_the_rest(job, plan):
    for rank, freed in enumerate(plan.freed):
        rows = [one for one in job.launch.totals[rank].communicators if one.freed]
        own = [one for one in rows if not one.private]
        listed = {one.name for one in own} - {FOLD}
        assert listed == set(freed[: len(listed)])
        assert 16 <= len(listed) <= LISTED < len(freed)
        assert sum(one.merged for one in own) == len(freed)
    assert said(job.report(), f"Only the first {LISTED} freed communicators")


def test_folded_collectives_keep_their_calls_and_what_they_asked_for(job, plan):
    report = job.report()
    assert sum(one["collectives"]["calls"] for one in report["communicators"]) == plan.calls
    causes = {one["cause"]: one for one in report["internal_by_cause"]}
    assert causes["MPI_Allreduce"]["asked_bytes"] == plan.allreduce_bytes


def test_prof_files_have_the_same_collective_traffic(job, plan):
    assert job.prof()["C"] == plan.total("collective")


@pytest.mark.parametrize(
    ("name", "kind"), [("pml", "user"), ("coll", "collective"), ("osc", "rma")]
)
def test_mat_files_leave_out_what_was_sent_while_stopped(job, plan, name, kind):
    sent = plan.total(kind, phases="012")
    both_ways = sent + sent.reversed()
    for ending, field in (("size", "bytes"), ("msg", "messages")):
        (path,) = job.run_folder.glob(f"job-*/monitoring_{name}_{ending}.mat")
        assert [list(map(int, line.split())) for line in path.read_text().splitlines()] == [
            [getattr(both_ways[row, column], field) // 2 for column in range(RANKS)]
            for row in range(RANKS)
        ]
