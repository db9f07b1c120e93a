"""profile2mat and aggregate_profile."""

from functools import partial
from pathlib import Path

import pytest
from made_up import prof, write_prof

from peerscope.compat.scripts import aggregate_profile, profile2mat


@pytest.fixture
def convert(cli):
    return partial(cli, program=profile2mat.main)


@pytest.fixture
def aggregate(cli):
    return partial(cli, program=aggregate_profile.main)


def written():
    return {path.name for path in Path().glob("*.mat")}


def test_matrices_are_symmetric_halved_and_rounded_to_even(convert):
    Path("a.prof").write_text(
        "E\t0\t1\t3 bytes\t1 msgs sent\nE\t1\t0\t2 bytes\t2 msgs sent\n"
        f"E\t2\t2\t{2**62 + 1} bytes\t1 msgs sent\n"
    )
    assert convert("a.prof").out.startswith("a.prof -> all\na_size_all.mat\na_msg_all.mat\n")
    assert Path("a_size_all.mat").read_text() == f"0 2 0 \n2 0 0 \n0 0 {2**62 + 1} \n"
    assert Path("a_msg_all.mat").read_text() == "0 2 0 \n2 0 0 \n0 0 1 \n"
    assert Path("a_avg_all.mat").read_text() == f"0 2 0 \n2 0 0 \n0 0 {2**62 + 1} \n"


def test_each_kind_has_its_own_files(convert):
    convert(write_prof("a"))
    corner = {
        kind: Path(f"a_size_{kind}.mat").read_text().split()[1]
        for kind in ("all", "external", "internal", "osc", "coll")
    }
    assert corner == {"all": "147", "external": "100", "internal": "24", "osc": "7", "coll": "16"}


def test_every_argument_is_read_and_none_is_overwritten(convert):
    line = "I\t0\t1\t8 bytes\t1 msgs sent\n"
    for name in ("x_size.prof", "log.txt"):
        Path(name).write_text(line)
    assert convert("absent.prof", "x_size.prof", "log.txt").status == 2
    assert Path("log.txt").read_text() == line
    assert written() == {
        f"{stem}_{value}_{kind}.mat"
        for stem in ("x_size", "log.txt")
        for value in ("size", "msg", "avg")
        for kind in ("all", "internal")
    }


def test_too_many_ranks_for_a_dense_matrix_are_refused(convert):
    Path("a.prof").write_text("E\t0\t500000\t8 bytes\t1 msgs sent\n")
    assert convert("a.prof").refused("10,000")
    assert not written()


def test_phases_0_1_and_10_stay_apart_and_a_second_run_changes_nothing(aggregate):
    for phase in (0, 1, 10):
        write_prof(f"a+b_{phase}", 11, size=phase)
    for _ in range(2):
        assert aggregate("a+b").out.split()[1::2] == ["a+b_0.prof", "a+b_1.prof", "a+b_10.prof"]
        for phase in (0, 1, 10):
            expected = "".join(prof(rank, 11, phase) for rank in range(11))
            assert Path(f"a+b_{phase}.prof").read_text() == expected


def test_aggregate_names_what_is_missing(aggregate):
    assert aggregate("a").refused("a_<phase>.<rank>.prof")
    write_prof("a_1", 3)
    Path("a_1.1.prof").unlink()
    assert "rank 1" in aggregate("a").err


def test_a_pair_that_talked_never_shows_as_none(convert):
    Path("a.prof").write_text("E\t0\t1\t1 bytes\t1 msgs sent\nE\t0\t2\t0 bytes\t1 msgs sent\n")
    convert("a.prof")
    first_rows = [Path(f"a_{one}_all.mat").read_text()[:6] for one in ("msg", "size", "avg")]
    assert first_rows == ["0 1 1 ", "0 1 0 ", "0 1 0 "]
