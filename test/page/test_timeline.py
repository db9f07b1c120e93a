"""The timeline of a real job, and its agreement with the tables."""

import re

import numpy as np
import pytest

from peerscope.wording import duration

pytestmark = pytest.mark.slow

LANE_OF_RANK_1 = 0.6


def moment_in(tip):
    return float(re.search(r" at (\S+) s", tip)[1])


def test_a_call_in_a_table_leads_to_the_same_time_on_the_timeline(show, relay):
    page, report = show(relay[0]), relay[1]
    picture = page.picture("timeline")
    rank, routine, start, length = page.each("#section-call-log td")[:4]
    page.click("#section-call-log a")
    assert page.is_in_view("#timeline canvas")
    # The first is the table's own word; the second is what the trace has in that place.
    first = picture.tip
    assert first.startswith(f"{routine}: {length}\nrank {rank} at ")
    assert first.removesuffix(" in the tables)").endswith(start)
    assert picture.press("right", "left") == first

    page.browser.send("Back")
    page.browser.settle()
    assert page.each("#section-call-log a", "one === document.activeElement")[0]
    assert page.is_in_view(":focus")

    page.click("#section-time-by-routine a")
    longest = report["routines"][0]
    assert picture.tip.startswith(f"{longest['name']}: {duration(longest['max_seconds'])}\n")


def test_a_wait_leads_to_the_call_in_which_the_rank_waited(show, relay):
    """Rank 2 sits in its one MPI_Recv while the two others sleep for 0.1 s each."""
    page = show(relay[0])
    page.click("#section-who-waits-for-whom a[title*='rank 2\\'s longest MPI_Recv']")
    calls = relay[1]["call_log"]["calls"]
    (seconds,) = (one["seconds"] for one in calls if one["rank"] == 2)
    assert seconds > 0.15
    assert page.picture("timeline").tip.startswith(f"MPI_Recv: {duration(seconds)}\nrank 2 at ")


def test_the_keyboard_finds_comments_and_mpi_init_as_the_tables_have_them(show, relay):
    page, report = show(relay[0]), relay[1]
    picture = page.picture("timeline")
    picture.tab_into()
    picture.press(*["left"] * 6)
    tips = [picture.tip, *(picture.press("right") for _ in range(5))]
    init = next(one for one in report["lifecycle"] if (one["rank"], one["event"]) == (0, "init"))
    assert tips[0].startswith(f"MPI_Init: {duration(init['seconds'])}\n")
    assert moment_in(tips[0]) < 0
    comment = next(one for one in report["comments"] if one["rank"] == 0)
    assert f"my turn\nrank 0 at {comment['elapsed_seconds']:.6f} s" in tips
    assert "\nrank 1 at " in picture.press("down")


def test_up_and_down_keep_the_moment_and_the_tips_one_clock(show, relay):
    """At rank 1's comment, rank 2 has long been in MPI_Recv. Rank 1 has just left its own."""
    page = show(relay[0])
    picture = page.picture("timeline")
    picture.tab_into()
    picture.press("down", *["left"] * 6)
    comment = next(tip for _ in range(9) if (tip := picture.press("right")).startswith("my turn"))
    below = picture.press("down")
    assert below.startswith("MPI_Recv: ") and "rank 2" in below
    assert moment_in(below) < moment_in(comment)
    assert picture.press("up") == comment
    (start,) = page.each(
        "#timeline script[type]",
        "JSON.parse(one.textContent).remarks.find((r) => r[2] === 'my turn' && r[1] > 5e7)[1]",
    )
    assert moment_in(comment) == pytest.approx(start / 1e9, abs=1e-6)


def test_the_critical_path_has_no_gap(show, relay):
    page = show(relay[0])
    picture = page.picture("timeline")
    with_path = picture.image()
    page.click("[name=path]")
    columns = np.flatnonzero((with_path != picture.image()).any(axis=(0, 2)))
    assert len(columns) == columns[-1] - columns[0] + 1 > 0.8 * with_path.shape[1]


def test_each_checkbox_stands_beside_its_label(show, relay):
    boxes = show(relay[0]).boxes(".controls [type=checkbox]")
    assert [one["width"] < 2 * one["height"] for one in boxes] == [True, True]


def test_it_zooms_by_keyboard_and_touch(show, relay):
    picture = show(relay[0]).picture("timeline")

    def visible_seconds():
        """Rank 0 sleeps through the start, so the tip has the time of the very place."""
        early, late = (moment_in(picture.tap(0.33, across)) for across in (0.07, 0.09))
        return (late - early) / 0.02

    assert picture.tap(LANE_OF_RANK_1, 0.06).startswith("MPI_Recv: ")
    whole = visible_seconds()
    assert whole == pytest.approx(relay[1]["run_seconds"], rel=0.2)
    picture.spread(0.5, 0.08, 3)
    assert visible_seconds() == pytest.approx(whole / 3, rel=0.1)
    picture.tab_into()
    picture.press("-", "-", "0")
    assert visible_seconds() == pytest.approx(whole, rel=0.05)


def test_the_critical_path_hides_no_call(show, relay):
    page = show(relay[0])
    picture = page.picture("timeline")
    with_path = picture.image()
    page.click("[name=path]")
    without = picture.image()
    changed = (with_path != without).any(axis=2)
    # The canvas is black where nothing is drawn.
    assert changed.sum() > 1000
    assert (changed & without.any(axis=2)).sum() < without.any(axis=2).sum() / 200
