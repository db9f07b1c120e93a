"""The site's page."""

from dataclasses import replace
from pathlib import Path

import pytest
from test_site import HEALTHY, UNEVEN

from peerscope.cli.main import main
from peerscope.site import folders

MARKUP = "<img src=x onerror=alert(1)>"


def test_the_page_leads_from_an_application_to_a_jobs_diagnosis(show, monkeypatch):
    monkeypatch.setattr(folders, "DAYS_AHEAD", 2)
    folders.make_spool(Path("spool"))
    for job in (replace(UNEVEN, account=MARKUP), HEALTHY):
        job.write(Path("spool"))
    assert main(["site", "report", "spool", "-o", "site.html"]) == 0
    page = show(Path("site.html").read_text())

    def is_visible(selector):
        return page.each(selector, "one.checkVisibility()")[0]

    # The first day has 4 core-hours, of which 1.5 are lost, on an axis of 20.
    whole, *bars = (page.boxes(f".trend {one}")[0] for one in ("svg", "rect.used", "rect.lost"))
    heights = [bar["height"] / whole["height"] for bar in bars]
    assert heights == pytest.approx([0.2, 0.075], abs=0.01)
    assert page.text(".group > summary").split()[:3] == ["uneven", "1.50", "4.00"]
    page.click(".group > summary")
    assert (is_visible(".job > summary"), is_visible(".job li")) == (True, False)
    page.click(".job > summary")
    assert page.text(".job li").startswith("Imbalance: about 1,350 s of 3,600 s")
    assert f"account {MARKUP}" in page.text(".job .inside")
    assert not page.each("img")
