"""The HTML report, in a real browser."""

import shutil
from pathlib import Path

import pytest
from made_up import Comm, MadeUp
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.support.select import Select

from peerscope.render.sections import heat_maps
from synthetic import INTERNAL

MARKUP = '</script><img src=x onerror="document.title=1"><!--'
# The map's place in the canvas, as in heat_map.js.
WIDTH, HEIGHT, LEFT, TOP, SIDE = 760, 620, 76, 10, 560


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    for flag in ("headless", "no-sandbox", "disable-dev-shm-usage", "window-size=1100,1400"):
        options.add_argument(f"--{flag}")
    # No name resolves, so the page is offline and the browser calls nobody.
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost")
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield driver


class Page:
    def __init__(self, browser):
        self.browser = browser
        browser.get(Path("report.html").resolve().as_uri())
        self.canvas = self.find("canvas")
        browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", self.canvas)

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def choose(self, **choices):
        for name, text in choices.items():
            Select(self.find(f"[name={name}]")).select_by_visible_text(text)

    def at(self, down, across):
        """Move to a place given as shares of the map."""
        x, y = LEFT + across * SIDE - WIDTH / 2, TOP + down * SIDE - HEIGHT / 2
        actions = ActionChains(self.browser, duration=0)
        return actions.move_to_element_with_offset(self.canvas, round(x), round(y))

    def hover(self, down, across):
        self.at(down, across).perform()
        return self.find(".tip").text


@pytest.fixture
def show(cli, browser):
    def open_report(job):
        assert cli("report", job.write(), "-o", "report.html").status == 0
        return Page(browser)

    yield open_report
    assert browser.get_log("browser") == []


def test_hover_shows_exact_values_by_kind_phase_communicator_and_node(show):
    job = MadeUp(4, ["a", "a", "b", "b"]).add(0, 3, 2**60 + 1, 7).add(0, 3, 40, phase="setup")
    page = show(job.add(1, 2, 9, comm=Comm("pair", (1, 2))).add(3, 0, 5, kind=INTERNAL))
    assert page.hover(0.1, 0.9) == f"rank 0 → rank 3\n{2**60 + 41:,} bytes\n8 messages"
    assert page.hover(0.9, 0.1) == "rank 3 → rank 0\nno traffic"
    page.choose(kind="internal")
    assert "5 bytes" in page.hover(0.9, 0.1)
    page.choose(kind="user", scope="phase setup")
    assert "\n40 bytes" in page.hover(0.1, 0.9)
    page.choose(scope="communicator pair", by="node")
    assert page.hover(0.1, 0.9).startswith("node a → node b\n9 bytes")


def test_dragging_zooms_in_and_the_button_zooms_out(show):
    page = show(MadeUp(20).ring(8))
    page.at(0.51, 0.51).click_and_hold().perform()
    page.at(0.69, 0.69).release().perform()
    assert page.hover(0.1, 0.35).startswith("rank 10 → rank 11\n8 bytes")
    page.find("[name=reset]").click()
    assert page.hover(0.02, 0.07).startswith("rank 0 → rank 1\n")


def test_a_binned_map_still_names_its_hot_pair(show, monkeypatch):
    monkeypatch.setattr(heat_maps, "_PAIRS_IN_PAGE", 40)
    page = show(MadeUp(400).ring(1000).add(123, 301, 10**9))
    assert "busiest pair" in page.find(".total").text
    assert page.hover(123 / 400, 301 / 400).startswith("rank 123 → rank 301\n1,000,000,000 bytes")
    assert page.find(".finding").text.startswith("Hot pair: rank 123")


def test_names_stay_text(show):
    job = MadeUp(2, [MARKUP, "b"]).ring(8, comm=Comm(MARKUP, (0, 1)), phase=MARKUP)
    job.facts[0] = [f"argument={MARKUP}", f"caveat={MARKUP}"]
    page = show(job)
    page.choose(scope=f"phase {MARKUP}", by="node")
    assert MARKUP in page.hover(0.2, 0.8)
    assert page.find("main").text.count(MARKUP) >= 4
    assert not page.browser.find_elements("css selector", "img")
