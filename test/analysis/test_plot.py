"""Heat maps as pictures, checked by their pixels."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from made_up import MadeUp
from matplotlib import colormaps
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from matplotlib.image import imread

import peerscope
from peerscope.render.heat_maps import picture, subjects
from synthetic import INTERNAL

LEAST, MIDDLE, MOST = (colormaps["viridis"](share)[:3] for share in (0.0, 0.5, 1.0))
BLANK = to_rgb(picture.BLANK)


def painted(drawing):
    """A function that gives the colour at (panel, source, destination)."""
    figure = picture.draw(drawing)
    figure.set_dpi(150)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[::-1, :, :3] / 255

    def colour(panel, source, destination):
        x, y = figure.axes[panel].transData.transform((destination - 0.3, source - 0.3))
        return pytest.approx(tuple(pixels[int(y), int(x)]), abs=0.02)

    return colour


def test_panels_are_directed_share_a_log_scale_and_tell_nothing_from_little(tmp_path):
    job = MadeUp(3).add(0, 1, 10**6).add(1, 2, 0).add(2, 0, 1).add(0, 2, 1000, kind=INTERNAL)
    colour = painted(subjects.of_job(peerscope.load(job.write(tmp_path)), ["user", "internal"]))
    assert colour(0, 0, 1) == MOST
    assert colour(0, 1, 0) == BLANK
    assert colour(0, 1, 2) == LEAST
    assert colour(0, 2, 0) == LEAST
    assert colour(1, 0, 2) == MIDDLE


def test_one_hot_pair_among_a_million_is_visible(cli):
    matrix = np.ones((1000, 1000), int)
    matrix[617, 333] = 10**9
    np.savetxt("a_size_all.mat", matrix, "%d")
    assert cli("plot", "a_size_all.mat", "-o", "a.png").status == 0
    left_of_the_key = imread("a.png")[:, :700, :3]
    assert (np.abs(left_of_the_key - MOST).max(axis=2) < 0.02).sum() >= 4


@pytest.mark.parametrize(("name", "magic"), [("a.svg", b"<?xml"), ("a.PDF", b"%PDF")])
def test_formats_an_empty_matrix_and_names_that_look_like_mathematics(cli, name, magic):
    MadeUp(2, ["$\\a$", "b"]).ring(1, kind=INTERNAL, phase="$\\frac$").write()
    assert cli("plot", "run", "--phase", "$\\frac$", "--by", "node", "-o", name).status == 0
    assert Path(name).read_bytes().startswith(magic)
    assert cli("plot", "run", "-o", "a.txt").refused(".png")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 2\n3\n", "a.mat:2: the matrix is not square"),
        ("1 2\n", "cut off"),
        ("1 2\n3 x\n", "a.mat:2: 'x' is not a number"),
        ("1 nan\n3 4\n", "a.mat:1: a value is negative or not finite"),
        ("0 " * 10_001, "10,000 columns"),
        ("", "holds no matrix"),
    ],
    ids=range(6),
)
def test_a_bad_mat_file_is_explained(cli, text, cause):
    Path("a.mat").write_text(text)
    assert cli("plot", "a.mat", "-o", "a.png").refused(cause)


def test_an_empty_map_says_so_and_has_no_colour_key(tmp_path):
    job = peerscope.load(MadeUp(3).ring(8).write(tmp_path))
    (full,), (empty,) = (
        picture.draw(subjects.of_job(job, [kind])).axes for kind in ("user", "rma")
    )
    assert (len(full.child_axes), len(empty.child_axes)) == (1, 0)
    assert [one.get_text() for one in empty.texts] == ["no traffic"]


def test_a_kind_that_was_not_recorded_is_not_said_to_have_no_traffic(tmp_path):
    job = replace(peerscope.load(MadeUp(2).ring(8).write(tmp_path)), kinds=("user", "rma"))
    figure = picture.draw(subjects.of_job(job, ["internal", "rma"]))
    said = [[text.get_text() for text in ax.texts] for ax in figure.axes[:2]]
    assert said == [["not recorded"], ["no traffic"]]
