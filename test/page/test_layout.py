"""The page on wide and narrow screens, on paper and in a notebook."""

import numpy as np
import pytest
from made_up import RECEIVE, Comm, MadeUp
from made_up_large import all_waiting_for, with_times
from pages import BROKEN_WORDS, count_of, on_paper, pixels

from peerscope import load
from peerscope.cli.main import main
from peerscope.render.blocks import Number, Table
from peerscope.render.html import render_html
from synthetic import RUNNING

pytestmark = pytest.mark.slow

BAR, COMPUTING, LONGEST_WAIT = "2a788e", "24764a", "800026"


def uneven():
    job = MadeUp(8, ["a"] * 4 + ["b"] * 4).ring(10**6).timed(100, [20] * 5 + [90, 20, 20])
    job.facts[0] = ["argument=./solver"]
    return load(job.write(seconds=101))


def test_the_first_screen_answers_and_leads_to_the_evidence(show):
    page = show(uneven())
    for part in ("#section-job", "#core-hours", ".finding li", "#heat-map canvas", "nav a"):
        assert page.is_in_view(part), part
    computing, in_mpi = (box["width"] for box in page.boxes(".whole span"))
    assert computing / (computing + in_mpi) == pytest.approx(230 / 800, abs=0.003)
    assert page.text(".finding li").startswith("Imbalance: ")
    assert page.each(".finding code") == ["peerscope run --critical-path"]
    assert "`" not in page.text("main")
    page.click(".evidence a")
    assert page.is_in_view("#rank-times canvas")
    picture = page.picture("rank-times")
    assert picture.hover(0.5, 5.5 / 8) == "rank 5 on b\ncomputing: 90.0 s\nin MPI: 10.0 s"


def test_one_slow_rank_shows_among_100000(show):
    computing = np.full(100_000, 20.0)
    computing[77_777] = 90
    picture = show(with_times(computing, 100, per_node=125)).picture("rank-times")
    upper = picture.image()[100:250]
    assert 0 < count_of(COMPUTING, upper) < upper.size / 100
    assert picture.tab_into().startswith("rank 77777 on cn177\ncomputing: 90.0 s")
    picture.press(*"+" * 12)
    assert picture.caption == ""
    assert picture.press("right") == "rank 78577 on cn177\ncomputing: 20.0 s\nin MPI: 80.0 s"


def test_a_dead_jobs_last_calls_are_on_its_first_screen(show):
    job = MadeUp(2).ring(8)
    job.world = Comm("ring", (0, 1))
    for rank in range(2):
        job.calling(rank, "MPI_Recv", RECEIVE, peer=1 - rank, tag=17)
    page = show(load(job.write(state=RUNNING, seconds=31)))
    assert page.is_in_view("#section-last-calls")
    assert page.each("#section-last-calls td")[:6] == [
        "0",
        "in MPI_Recv",
        "1",
        "17",
        "ring",
        "30.0 s",
    ]
    assert page.each(".evidence a", "one.hash") == ["#section-last-calls"]


def test_at_any_width_words_stay_whole_and_the_menu_in_view(show, relay):
    page = show(relay[0])
    assert "MPI_Sendrecv_replace" in page.text("main")
    assert len(page.each("nav a")) == 7
    assert all(page.each("a[href]", "Boolean(document.querySelector(one.hash))"))
    for width in (1280, 800, 500):
        page.browser.resize(width, 720)
        assert page.browser.run(BROKEN_WORDS) == []
        assert page.is_in_view("nav a")
        assert page.each("html", "one.scrollWidth - one.clientWidth") == [0]


def test_a_very_long_name_does_not_squeeze_the_others(show):
    job = (
        MadeUp(2).ring(8, comm=Comm("x" * 300, (0, 1))).ring(9, comm=Comm("halo_exchange", (0, 1)))
    )
    page = show(load(job.write()), width=500)
    assert {word.strip("x") for word in page.browser.run(BROKEN_WORDS)} <= {""}
    assert page.each("html", "one.scrollWidth - one.clientWidth") == [0]


def test_paper_has_the_maps_and_bars_and_names_the_rows_it_lacks(show, tmp_path):
    text, image = on_paper(show(all_waiting_for(37, 40)), tmp_path)
    assert min(count_of(colour, image) for colour in (BAR, LONGEST_WAIT)) > 100
    assert "and 29 more rows" in text


def test_paper_has_every_column_and_every_row_that_is_shown(show, tmp_path):
    numbers = [Number(f"{10**8 + column:,}", share=0.5) for column in range(7)]
    rows = [["MPI_Neighbor_alltoallw_init", "x" * 90, *numbers, f"end{row}."] for row in range(90)]
    page = show(render_html("wide", [("Wide", [Table(["name"] * 10, rows)])]))
    page.click(".listing label")
    text, _ = on_paper(page, tmp_path)
    assert [row for row in range(90) if f"end{row}." not in text] == []
    assert "more rows" not in text


def test_in_a_notebook_jobs_draw_themselves_and_leave_the_rest_alone(show):
    page = show(f"<!DOCTYPE html><h2>mine</h2>{uneven()._repr_html_()}")
    assert count_of(COMPUTING, pixels(page.browser.screenshot())) > 3000
    assert count_of("fde725", pixels(page.browser.screenshot())) > 3000  # the heat map's highest
    assert page.each("h2", "getComputedStyle(one).fontSize") == ["24px"]


def test_the_curves_of_a_scaling_study_can_be_read_in_a_narrow_window(show, tmp_path):
    runs = [
        MadeUp(n).ring(800).timed(8 / n, [7 / n] * n).write(tmp_path / f"n{n}") for n in (2, 4, 8)
    ]
    assert main(["scale", *map(str, runs), "-o", "scale.html"]) == 0
    page = show((tmp_path / "scale.html").read_text(), width=500)
    page.each("body", "one.style.width = '390px'")
    shrinkings = page.each(".curves img", "one.width / one.naturalWidth")
    assert len(shrinkings) == 4
    # The legends have 9 points, which are 12 pixels.
    assert 12 * min(shrinkings) > 10
