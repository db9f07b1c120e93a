"""The site's page, in a real browser."""

from dataclasses import replace
from pathlib import Path

import pytest
from test_html import MARKUP, browser  # noqa: F401
from test_site import HEALTHY, SPOOL, UNEVEN, site  # noqa: F401

IS_VISIBLE = "return arguments[0].checkVisibility()"


def test_the_page_leads_from_an_application_to_a_jobs_diagnosis(site, browser):  # noqa: F811
    for job in (replace(UNEVEN, account=MARKUP), HEALTHY):
        job.write(SPOOL)
    assert site("report", "-o", "site.html").status == 0
    browser.get(Path("site.html").resolve().as_uri())

    def find(selector):
        return browser.find_element("css selector", selector)

    # The first day has 4 core-hours, of which 1.5 are lost, on an axis of 20.
    heights = [find(f".trend {one}").rect["height"] for one in ("svg", "rect.used", "rect.lost")]
    assert [one / heights[0] for one in heights[1:]] == pytest.approx([0.2, 0.075], abs=0.01)
    group, job, finding = find(".group > summary"), find(".job > summary"), find(".job li")
    assert group.text.split()[:3] == ["uneven", "1.50", "4.00"]
    group.click()
    assert [browser.execute_script(IS_VISIBLE, one) for one in (job, finding)] == [True, False]
    job.click()
    assert finding.text.startswith("Imbalance: about 1,350 s of 3,600 s")
    assert f"account {MARKUP}" in find(".job .inside").text
    assert not browser.find_elements("css selector", "img")
