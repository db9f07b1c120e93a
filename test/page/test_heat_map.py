"""The heat maps of traffic and of waits."""

import re

import pytest
from made_up import Comm, MadeUp
from made_up_large import all_waiting_for, sparse
from pages import count_of

from peerscope import load
from peerscope.render.sections import heat_maps
from synthetic import INTERNAL

MARKUP = '</script><img src=x onerror="document.title=1"><!--`a`'
RING, DARKEST_OF_THE_KEY = "d1242f", "440154"


def area_in(tip):
    """The first and last row and column that a tip speaks of."""
    found = re.search(r"ranks? (\d+)(?:–(\d+))? → ranks? (\d+)(?:–(\d+))?(\nno \w+)?$", tip)
    return [int(found[n] or found[n - 1]) for n in range(1, 5)]


def test_hover_shows_exact_values_by_kind_phase_communicator_and_node(show):
    job = MadeUp(4, ["a", "a", "b", "b"]).add(0, 3, 2**60 + 1, 7).add(0, 3, 40, phase="setup")
    job.add(1, 2, 9, comm=Comm("pair", (1, 2))).add(3, 0, 5, kind=INTERNAL)
    picture = show(load(job.write())).picture("heat-map")
    assert picture.hover(0.1, 0.9) == f"rank 0 → rank 3\n{2**60 + 41:,} bytes\n8 messages"
    assert picture.hover(0.9, 0.1) == "rank 3 → rank 0\nno traffic"
    picture.choose(kind="internal")
    assert "5 bytes" in picture.hover(0.9, 0.12)
    picture.choose(kind="user", scope="phase setup")
    assert "\n40 bytes" in picture.hover(0.1, 0.9)
    picture.choose(scope="communicator pair", by="node")
    assert picture.hover(0.1, 0.8).startswith("node a → node b\n9 bytes")


def test_the_mouse_zooms_by_dragging_and_by_the_buttons(show):
    page = show(load(MadeUp(20).ring(8).write()))
    picture = page.picture("heat-map")
    picture.drag((0.51, 0.51), (0.69, 0.69))
    assert picture.hover(0.1, 0.35).startswith("rank 10 → rank 11\n8 bytes")
    page.click("[name=reset]")
    assert picture.hover(0.02, 0.07).startswith("rank 0 → rank 1\n")
    page.click("[name=in]")
    assert picture.hover(0.05, 0.15).startswith("rank 5 → rank 6\n")


def test_the_mouse_moves_it_both_ways(show):
    page = show(load(MadeUp(16).ring(8).write()))
    picture = page.picture("heat-map")
    page.click("[name=in]")
    assert picture.hover(0.05, 0.05).startswith("rank 4 → rank 4\n")
    picture.drag_with_shift((0.8, 0.5), (0.3, 0.75))
    assert picture.hover(0.05, 0.05).startswith("rank 8 → rank 2\n")


def test_a_phase_is_named_in_full_and_has_the_traffic_of_those_nested_in_it(show):
    solve, halo = "solve the pressure equation", "solve the pressure equation/halo"
    job = MadeUp(4).add(0, 1, 5, kind=INTERNAL, phase=solve).add(0, 3, 40, phase=halo)
    job.add(0, 3, 2, phase=f"{halo}/corners").add(0, 3, 900, phase=f"{solve} again")
    page = show(load(job.write()), width=500)
    picture, scope = page.picture("heat-map"), f"phase {solve}, with nested phases"
    picture.choose(scope=scope)
    assert "\n42 bytes" in picture.hover(0.1, 0.9)
    assert picture.caption.startswith(f"P{scope[1:]}: 42 B in 2 messages")
    picture.choose(scope=f"phase {solve}, without nested phases")
    assert picture.hover(0.1, 0.85).endswith("no traffic")
    page.scroll_to("[name=scope]")
    assert page.is_in_view("[name=scope]")
    assert page.boxes("[name=scope]")[0]["width"] > 5 * len(scope)


def test_the_keyboard_reads_and_zooms(show):
    picture = show(load(MadeUp(16).ring(8).add(9, 2, 700).write())).picture("heat-map")
    assert picture.tab_into().startswith("rank 9 → rank 2\n700 bytes")
    assert picture.press("up", *["right"] * 7).startswith("rank 8 → rank 9\n8 bytes")
    assert picture.press("+", "+").startswith("rank 8 → rank 9\n")
    # A quarter of each axis, about the middle of that pair: from 6.4 and from 7.1.
    assert picture.hover(0.01, 0.01).startswith("rank 6 → rank 7\n")
    picture.press("0")
    assert picture.hover(0.02, 0.02).startswith("rank 0 → rank 0\n")


def test_fingers_read_zoom_and_move(show):
    picture = show(load(MadeUp(16).ring(8).write()), width=500).picture("heat-map")
    assert picture.tap(0.03, 0.09).startswith("rank 0 → rank 1\n8 bytes")
    picture.spread(0.5, 0.5, 4)
    assert picture.tap(0.1, 0.35).startswith("rank 6 → rank 7\n")
    picture.drag((0.75, 0.75), (0.25, 0.25), "touch")
    assert picture.tap(0.1, 0.35).startswith("rank 8 → rank 9\n")


def test_after_back_the_menu_names_the_map_that_is_shown(show, tmp_path):
    page = show(load(MadeUp(2).add(0, 1, 70).add(0, 1, 5, kind=INTERNAL).write()))
    picture = page.picture("heat-map")
    page.each("[name=kind]", "one.focus()")
    picture.press("down")
    assert "\n5 bytes" in picture.hover(0.2, 0.8)
    # With this, the browser builds the page anew instead of keeping it.
    page.browser.run("window.addEventListener('unload', () => {})")
    (other := tmp_path / "other.html").write_text("elsewhere")
    page.browser.open(other)
    page.browser.send("Back")
    page.browser.settle()
    expected = {"user": 70, "internal": 5}[page.each("[name=kind]", "one.value")[0]]
    assert f"\n{expected} bytes" in picture.hover(0.2, 0.7)


def test_the_busiest_pair_is_ringed_and_an_empty_map_has_no_key(show):
    picture = show(load(MadeUp(8).ring(8).add(5, 2, 1_234_567).write())).picture("heat-map")
    assert "the busiest pair: rank 5 → rank 2, 1.2 MB." in picture.caption
    assert min(count_of(colour, picture.image()) for colour in (RING, DARKEST_OF_THE_KEY)) > 0
    picture.choose(kind="rma")
    assert "busiest" not in picture.caption
    assert max(count_of(colour, picture.image()) for colour in (RING, DARKEST_OF_THE_KEY)) == 0


def test_a_binned_map_still_names_its_hot_pair(show, monkeypatch):
    monkeypatch.setattr(heat_maps, "_PAIRS_IN_PAGE", 40)
    picture = show(load(MadeUp(400).ring(1000).add(123, 301, 10**9).write())).picture("heat-map")
    assert picture.hover(123 / 400, 301 / 400).startswith("rank 123 → rank 301\n1,000,000,000 b")


def test_at_10000_ranks_the_zoom_holds_its_place_and_the_caption_its_word(show, monkeypatch):
    # So few that the two kinds get cells of different sizes.
    monkeypatch.setattr(heat_maps, "_PAIRS_IN_PAGE", 300)
    job = MadeUp(10_000).add(0, 1, 8)
    for peer in range(0, 10_000, 7):
        job.add(0, peer, 8, kind=INTERNAL)
    picture = show(sparse(job)).picture("heat-map")

    def square_at(*place):
        top, bottom, left, right = area_in(picture.hover(*place))
        assert f" of {bottom - top + 1} × {right - left + 1} ranks." in picture.caption
        return top, bottom, left, right

    top, bottom, left, right = square_at(0.83, 0.21)
    assert "no finer level" not in picture.caption
    picture.scroll_with_control((0.83, 0.21), 8)
    zoomed = square_at(0.83, 0.21)
    assert zoomed[1] - zoomed[0] < (bottom - top) / 10
    assert top - 3 <= zoomed[0] <= bottom and left - 3 <= zoomed[2] <= right
    corner = square_at(0.02, 0.98)
    picture.choose(kind="internal")
    coarse = square_at(0.02, 0.98)
    assert coarse != corner
    assert "no finer level; peerscope matrix has every pair" in picture.caption
    assert coarse[0] <= corner[1] and corner[0] <= coarse[1]
    picture.choose(kind="user")
    assert square_at(0.02, 0.98) == corner


def test_tips_stay_inside_a_narrow_window(show):
    nodes = [f"a-node-with-a-rather-long-name-{n}.cluster.example" for n in range(4)]
    page = show(load(MadeUp(4, nodes).ring(10**15).write()), width=500)
    picture = page.picture("heat-map")
    picture.choose(by="node")
    for place in ((0.05, 0.05), (0.5, 0.55), (0.95, 0.95)):
        assert "cluster.example" in picture.hover(*place)
        assert page.is_in_view("#heat-map .tip")


@pytest.mark.parametrize(("ranks", "slow"), [(40, 37), (1000, 933)])
def test_the_wait_map_blames_the_slow_rank(show, ranks, slow):
    page = show(all_waiting_for(slow, ranks))
    picture = page.picture("wait-map")
    assert re.match(
        rf"rank \d+ waits for rank {slow}\n1.00 s", picture.hover(0.3, (slow + 0.5) / ranks)
    )
    assert f"rank {ranks - 1} waits for rank {slow}, 1.00 s" in picture.caption
    assert page.each("#section-ranks-waited-for td")[:2] == [str(slow), str(ranks - 1)]


def test_names_stay_text(show):
    job = MadeUp(2, [MARKUP, "b"]).ring(8, comm=Comm(MARKUP, (0, 1)), phase=MARKUP)
    job.facts[0] = [f"argument={MARKUP}", f"caveat={MARKUP}"]
    page = show(load(job.timed(2, [1, 1]).write()))
    picture = page.picture("heat-map")
    picture.choose(scope=f"phase {MARKUP}", by="node")
    assert MARKUP in picture.hover(0.2, 0.8)
    assert MARKUP in page.picture("rank-times").hover(0.5, 0.2)
    assert page.text("main").count(MARKUP) >= 6
    assert not page.each("img")
