"""How `tune` writes a change into a command, and when it calls one better."""

import random
import shlex
from pathlib import Path

import pytest
from made_up import MadeUp

import peerscope
from peerscope.analyse.cures import Cure
from peerscope.model.change import Change, Rule
from peerscope.tune import search
from peerscope.tune.command import changed
from peerscope.tune.runner import Outcome

BTL, THREADS = Change("", {"btl": "self,vader"}), Change("", {}, {"OMP_NUM_THREADS": "1"})
BIND, WIDE = Change("", binding=1), Change("", binding=4)


@pytest.mark.parametrize(
    ("command", "change", "result"),
    [
        ("mpirun -n 2 a", BTL, "mpirun --mca btl self,vader -n 2 a"),
        ("mpirun -mca btl tcp a", BTL, "mpirun -mca btl self,vader a"),
        ("env OMPI_MCA_btl=tcp mpirun a", BTL, "env OMPI_MCA_btl=self,vader mpirun a"),
        ("srun a 'x y'", BTL, "env OMPI_MCA_btl=self,vader srun a 'x y'"),
        ("mpirun -x OMP_NUM_THREADS a", THREADS, "mpirun -x OMP_NUM_THREADS=1 a"),
        ("mpirun env OMP_NUM_THREADS=8 a", THREADS, "mpirun env OMP_NUM_THREADS=1 a"),
        ("mpirun a : b", THREADS, "mpirun -x OMP_NUM_THREADS=1 a : -x OMP_NUM_THREADS=1 b"),
        ("mpirun --bind-to none taskset -c 0 a", BIND, "mpirun --bind-to core a"),
        ("taskset -c 0,1 mpirun --cpu-set 0 a", BIND, "taskset -c 0,1 mpirun --bind-to core a"),
        ("mpirun --map-by node:PE=1 a", WIDE, "mpirun --bind-to core --map-by node:PE=4 a"),
        ("srun --cpu-bind=map_cpu:0,0 a", BIND, "srun --cpu-bind=cores a"),
        ("./go", BIND, "env OMPI_MCA_hwloc_base_binding_policy=core SLURM_CPU_BIND=cores ./go"),
        (
            "mpirun a",
            Change("", rules={"MPI_Bcast": Rule(5)}),
            "mpirun --mca coll_tuned_use_dynamic_rules 1 --mca coll_tuned_dynamic_rules_filename "
            "/r a",
        ),
    ],
)
def test_a_change_is_written_for_the_launcher(command, change, result):
    assert shlex.join(changed(shlex.split(command), change, Path("/r"), 4)) == result


@pytest.fixture
def tuned(monkeypatch, tmp_path):
    """Searches a job of 10 s whose cures save what their titles say."""
    job = peerscope.load(MadeUp(2).ring(8).write(tmp_path))

    def search_among(savings, noise, seed=0, first_run=10):
        draw, runs = random.Random(seed), []
        cures = [Cure(topic, Change(f"{topic} {s}"), 1) for topic, s in savings]
        monkeypatch.setattr(search, "cures_for", lambda _: cures)

        def run(change, _limit):
            saved = sum(map(float, change.title.split()[1::3]))
            runs.append(change.title)
            seconds = first_run if len(runs) == 1 else (10 - saved) * draw.lognormvariate(0, noise)
            return Outcome(Path(), [], seconds, 0, [job])

        found = search.Search(run, lambda _: None)
        found.begin()
        found.go_on()
        return found.leader.change.title if found.error_of_win() else None, runs

    return search_among


def test_winners_of_other_topics_are_combined_and_of_one_topic_replaced(tuned):
    best, runs = tuned([("a", 2), ("b", 0), ("a", 4), ("c", 3)], 0.005)
    assert best == "a 4 + c 3"
    assert len(runs) <= 15
    # The repeats that decide alternate with the baseline.
    assert "" in runs[-3:]


@pytest.mark.parametrize("noise", [0.01, 0.05, 0.2])
def test_noise_and_a_cold_first_run_are_not_taken_for_a_cure(tuned, noise):
    useless = [(topic, 0) for topic in "abcdefgh"]
    wins = [tuned(useless, noise, seed, first_run=20)[0] for seed in range(200)]
    assert sum(map(bool, wins)) <= 200 / 20


def test_a_real_saving_is_found_through_noise(tuned):
    wins = [tuned([("a", 0), ("b", 3), ("c", 0)], 0.05, seed)[0] for seed in range(100)]
    assert sum("b 3" in (one or "") for one in wins) >= 95
