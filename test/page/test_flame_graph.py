"""The flame graph."""

import pytest
from made_up import MadeUp
from pages import key, keyboard

from peerscope import load
from synthetic_stacks import At

ROOT = "#flame-graph"
ENTER, ESCAPE = "\ue007", "\ue00c"


@pytest.fixture
def page(show):
    job = MadeUp(1).timed(10, [10])
    for seconds, *names in [
        (6, "solve", "<b>kernel"),
        (2.999, "solve"),
        (1, "write"),
        (0.001, "tiny"),
    ]:
        job.sampled(0, map(At, ["main", *names]), seconds)
    return show(load(job.write(seconds=10)))


def shares(page):
    widths = [box["width"] for box in page.boxes(f"{ROOT} .flames div")]
    names = page.each(f"{ROOT} .flames div", "one.textContent")
    return {name: round(width / widths[0], 2) for name, width in zip(names, widths, strict=True)}


def press(page, *names):
    page.browser.act(keyboard(*(key(way, name) for name in names for way in ("Down", "Up"))))
    return page.text(f"{ROOT} .chosen")


def test_boxes_are_as_wide_as_their_time_and_a_click_zooms(page):
    assert shares(page) == {"all": 1, "main": 1, "solve": 0.9, "write": 0.1, "<b>kernel": 0.6}
    page.click(f"{ROOT} [title^=solve]")
    assert shares(page) == {"all": 1, "main": 1, "solve": 1, "<b>kernel": 0.67}


def test_the_keyboard_reaches_every_box(page):
    page.each(f"{ROOT} button", "one.focus()")
    assert press(page, "tab", "down", "down").startswith(
        "solve in app: 9.00 s a rank (90%), 3.00 s"
    )
    assert press(page, "right", "right").startswith("tiny in app: 1.00 ms")
    assert shares(page)["tiny"] == 1
    press(page, ESCAPE, "down", "down", ENTER)
    assert "write" not in shares(page)
    assert press(page, "up").startswith("main")


def test_a_search_marks_what_it_finds_and_sums_it(page):
    page.each(f"{ROOT} input", "one.focus()")
    assert press(page, *"KERN") == "What was found has 60.0% of the time."
    assert page.each(f"{ROOT} .found", "one.textContent") == ["<b>kernel"]
