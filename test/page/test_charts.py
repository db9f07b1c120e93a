"""The charts over time."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from made_up import MadeUp
from pages import count_of

from peerscope import load
from peerscope.model.progress import History

pytestmark = pytest.mark.slow

USER = "3b75af"


def tip_of(start, stop, rate):
    return f"{start} to {stop}\nuser: {rate} B/s\ninternal: 0 B/s\nrma: 0 B/s"


@pytest.fixture
def chart(show):
    """100 B are sent in the first 10 s, and 200 B in the next."""
    job = load(MadeUp(2).ring(150).timed(20, [10, 10]).write(seconds=20))
    sent = np.array([[[100, 1], [0, 0], [0, 0]]])
    nowhere = np.zeros(1, np.int64)
    page = show(replace(job, history=[History(Path(), np.array([10.0]), sent, nowhere, nowhere)]))
    return page.picture("section-traffic-over-time")


def test_a_chart_is_read_by_mouse_touch_and_keyboard(chart):
    early, late = tip_of("0 s", "10.0 s", 10), tip_of("10.0 s", "20.0 s", 20)
    assert (chart.hover(0.5, 0.2), chart.tap(0.5, 0.8)) == (early, late)
    assert (chart.tab_into(), chart.press("right"), chart.press("right")) == (early, late, late)


def test_its_bars_have_the_rates_heights_and_zoom(chart):
    whole = count_of(USER, chart.image())
    chart.drag((0.5, 0.51), (0.5, 0.99))
    # The two bars filled three quarters of it, and now the higher one fills it all.
    assert count_of(USER, chart.image()) / whole == pytest.approx(4 / 3, rel=0.02)
