"""What the diagnosis advises under srun can be typed, and cures."""

import json
import re
from pathlib import Path

import pytest

from peerscope.analyse.diagnosis.spelling import Spelling

pytestmark = pytest.mark.slow

PLANTED = Path(__file__).parents[2] / "bench/programs/planted.c"
SETTINGS = r"((?:\w+=\S+ )+srun)"


@pytest.fixture(scope="module")
def report(slurm, programs):
    """Of a batch job whose script ends with the words that launch the program."""
    planted = programs.build(PLANTED, ["-O2", "-fopenmp"])

    def of(launch, shape, options="-N1 -n2"):
        job = slurm.submit(f"{launch} {planted} {shape}", *options.split())
        assert slurm.wait(job) == {"COMPLETED"}, slurm.output(job)
        return slurm.site.report_of(slurm.site.find("--batch-id", job)[0])

    return of


def advice(report, code):
    [found] = [one["advice"] for one in report["diagnosis"] if one["code"] == code]
    assert not re.search(r"--mca|--map-by|--bind-to|-x ", found)
    return found


def test_srun_without_pmix(report, openmpi):
    openmpi.need_version(5)  # before that, MPI_Init fails with its own explanation
    cure = re.search(r"srun --mpi=\w+", advice(report("srun --mpi=none", "even"), "wrong-launcher"))
    assert report(cure[0], "even")["job"]["ranks"] == 2


def test_tcp_within_a_node(report):
    slow = "export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp;"
    cure = advice(report(f"{slow} srun", "short_halo"), "slow-transport")
    for typed in (re.search(r"unset \w+", cure)[0] + "; srun", re.search(SETTINGS, cure)[1]):
        assert report(f"{slow} {typed}", "even")["set_up"]["transport"]["within_node"] != ["tcp"]


def test_too_many_threads(report):
    slow, options = "export OMP_NUM_THREADS=4;", "-N1 -n1"
    cure = advice(report(f"{slow} srun taskset -c 0", "threads", options), "too-many-threads")
    cured = report(f"{slow} {re.search(SETTINGS, cure)[1]} taskset -c 0", "threads", options)
    assert [one["busy_threads"] for one in cured["set_up"]["ranks"]] == [1]


def test_a_broadcasts_algorithm(report):
    options = "-N1 -n8"
    cure = advice(report("srun", "broadcasts", options), "collective-algorithm")
    cured = report(re.search(SETTINGS, cure)[1], "broadcasts", options)
    assert "collective-algorithm" not in {one["code"] for one in cured["diagnosis"]}


def test_malloc_keeps_its_memory(report):
    slow = report("srun", "fresh_pages", "-N1 -n1")
    cured = report(re.search(SETTINGS, advice(slow, "system-time"))[1], "fresh_pages", "-N1 -n1")
    assert "system-time" not in {one["code"] for one in cured["diagnosis"]}


def test_the_options_for_binding_are_sruns(slurm):
    spell = Spelling(is_srun=True)
    shown = "printenv SLURM_CPUS_PER_TASK"
    script = f"set -e; {spell.bind} true; {spell.unbind} true; {spell.cores_for_each(3)} {shown}"
    job = slurm.submit(script, "-N1", "-n1", "--exclusive")
    assert (slurm.wait(job), slurm.output(job).split()[-1]) == ({"COMPLETED"}, "3")


@pytest.mark.parametrize(
    ("options", "step", "cores"),
    [("-N2 -n6 --ntasks-per-node=3", "-n6", 6), ("-N1 -n1 --cpus-per-task=4", "-c4", 4)],
)
def test_the_allocation_is_read_as_slurm_gives_it(report, options, step, cores):
    assert report(f"srun {step}", "late_start cured", options)["core_hours"]["cores"] == cores


def test_tune_works_within_a_batch_job(slurm, programs):
    chatty = programs.build(PLANTED.parents[2] / "test/causes/programs/chatty.c")
    tune = f"{slurm.site.command} tune -o tuned --format json -- srun {chatty} >found"
    job = slurm.submit(f"export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp; {tune}", "-N1", "-n2")
    assert slurm.wait(job) == {"COMPLETED"}, slurm.output(job)
    found = json.loads((slurm.site.work / "found").read_text())
    assert re.match(r"env OMPI_MCA_btl=self,(vader|sm),tcp srun ", found["trials"][0]["command"])
    assert "discarded" not in found["trials"][0]
