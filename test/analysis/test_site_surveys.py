"""The site by node and by library."""

import csv
import io
import os
import random
from dataclasses import replace
from math import log

import pytest
from spools import INDEX, SPOOL, ago, query

from peerscope.analyse.nodes import Sums, suspects
from synthetic_spool import MadeUpJob
from synthetic_stacks import At

SOLVE, OUTPUT = At("solve"), At("write_results")
NODES = ["a", "b", "c", "d", "e"]
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="files of several users need root")


def write(job, user):
    for path in job.write(SPOOL):
        os.chown(path, 20000 + user, -1)


def write_jobs(factors, users=3, **more):
    """Twelve of an hour, with two ranks on each of the nodes."""
    for number in range(12):
        useful = [3000 * factors.get(node, 1) for node in NODES for _ in range(2)]
        job = MadeUpJob("app", 3600, useful, ago(2), batch_id=number + 1, nodes=NODES)
        write(replace(job, **more), number % users)


def named(site):
    return site("report", "--by=node", "--format=json").json["groups"]


@needs_root
@pytest.mark.parametrize("code", [{}, {SOLVE: 0.9, OUTPUT: 0.1}], ids=["times", "functions"])
def test_a_slow_node_is_named_in_every_format(site, code):
    write_jobs({"c": 1.15}, code=code)
    [node] = named(site)
    assert (node["name"], node["jobs"], node["users"], node["core_hours"]) == ("c", 12, 3, 24)
    assert [node["slowness"], node["lost_core_hours"]] == pytest.approx([0.15, 24 * 0.15 / 1.15])
    shown = {
        form: site("report", "--by=node", "--format", form).out
        for form in ("text", "html", "csv", "prometheus")
    }
    assert "c: its ranks took 15% longer" in shown["text"]
    assert "its ranks took 15% longer" in shown["html"]
    assert [row["name"] for row in csv.DictReader(io.StringIO(shown["csv"]))] == ["c"]
    assert 'peerscope_node_slowness{node="c"} 0.1' in shown["prometheus"]


@needs_root
@pytest.mark.parametrize(("factors", "users"), [({"a": 1.15}, 3), ({"c": 1.15}, 1)])
def test_the_node_of_rank_0_is_not_named_nor_one_that_a_single_user_finds_slow(
    site, factors, users
):
    write_jobs(factors, users)
    assert named(site) == []


@needs_root
def test_the_extra_work_of_rank_0s_node_hides_no_slow_one(site):
    useful = [3500] * 2 + [2300] * 2 + [2000] * 2
    write_jobs({}, nodes=["a", "b", "c"], useful=useful)
    assert [(one["name"], round(one["slowness"], 2)) for one in named(site)] == [("b", 0.15)]


@needs_root
@pytest.mark.parametrize(("rank", "names"), [(5, ["c"]), (0, [])])
def test_a_node_that_keeps_crashing_first_is_named(site, rank, names):
    write_jobs({}, killed=True, crashed=rank)
    found = [(one["name"], one["is_failing"], one["failures"]) for one in named(site)]
    assert found == [(name, True, 12) for name in names]


def month(seed, slow=0.0):
    """A thousand nodes with 20 jobs each. The first is slow."""
    draw = random.Random(seed)
    for node in range(1000):
        for _ in range(20):
            seen = draw.gauss(0, draw.uniform(0.02, 0.1)) + log(1 + slow) * (node == 0)
            yield Sums(f"{node:04}", 1, 1.0, 1, seen, seen**2, draw.random() < 0.01, 0.01)


def test_among_a_thousand_nodes_chance_names_none():
    found = [{one.name for one in suspects(list(month(seed, 0.15)))} for seed in range(20)]
    assert all("0000" in names for names in found)
    assert sum(len(names) > 1 for names in found) <= 1


BLAS = "/usr/lib/blas/libblas.so.3"
HIDDEN = ["/home/u1/lib/libsecret.so", "/lustre/users/u2/libsecret2.so", "/work/libsecret3.so.1"]


@pytest.fixture
def library_jobs():
    code = {SOLVE: 0.2, At("dgemm_", BLAS): 0.5, **{At("f", path): 0.1 for path in HIDDEN}}
    job = MadeUpJob("=app", 3600, [3600] * 4, ago(2), code=code, private=HIDDEN[2:])
    return [*job.write(SPOOL), *replace(job, batch_id=2, code={}).write(SPOOL)]


def test_libraries_have_their_core_hours_and_private_ones_no_name(site, library_jobs):
    found = site("report", "--by=library", "--format=json").json
    groups = [(one["path"], one["jobs"], one["core_hours"]) for one in found["groups"]]
    assert groups == [(BLAS, 1, pytest.approx(2)), ("(private)", 1, pytest.approx(1.2))]
    assert list(found["groups"][0]["applications"]) == ["=app"]
    assert (found["covered_core_hours"], found["total"]["core_hours"]) == (4, 8)
    shown = {
        form: site("report", "--by=library", "--format", form).out
        for form in ("text", "html", "csv", "prometheus")
    }
    assert all(BLAS in text and "libsecret" not in text for text in shown.values())
    assert "50% of the core-hours have no library" in shown["text"]
    assert "'=app" in shown["csv"]
    assert b"libsecret" not in INDEX.read_bytes()


def test_they_outlast_their_runs(site, library_jobs):
    site("prune", "--older-than", 1)
    assert not any(path.exists() for path in library_jobs)
    assert len(site("report", "--by=library", "--format=json").json["groups"]) == 2
    assert query("SELECT count(*) FROM nodes") == [(2,)]
