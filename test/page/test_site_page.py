"""The site's page, of a spool with several users."""

import os
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import pytest
from pages import BROKEN_WORDS, count_of, on_paper
from spools import HEALTHY, UNEVEN, ago

from peerscope.cli.main import main
from peerscope.site import folders

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)>"
LOSS = "cf4e1e"
GROUPS = "#section-applications > .listing > .table > table > tbody"
# Ten hours on 4 cores, of which even work would save 3.75: 15 core-hours.
LONG = replace(UNEVEN, application="climate", seconds=36_000, useful=[36_000] + [18_000] * 3)
# Three short jobs, whose commoner cause costs far less.
CROWDED = replace(HEALTHY, application="climate", seconds=60, useful=[57] * 8, queued=30)


@pytest.fixture(scope="module")
def site_page(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("site")), pytest.MonkeyPatch.context() as patch:
        patch.setattr(folders, "DAYS_AHEAD", 2)
        folders.make_spool(Path("spool"))
        jobs = [replace(LONG, account=MARKUP), *[CROWDED] * 3, replace(HEALTHY, seconds=7201)]
        jobs += [replace(UNEVEN, application=f"solver{n:02}", day=ago(5)) for n in range(20)]
        for number, job in enumerate(jobs):
            for path in replace(job, batch_id=number + 1).write(Path("spool")):
                if os.geteuid() == 0:
                    os.chown(path, 60_000 + number % 3, -1)
        assert main(["site", "report", "spool", "-o", "site.html"]) == 0
        return Path("site.html").read_text()


def open_the_worst_job(page):
    page.click(f"{GROUPS} summary")
    page.click(f"{GROUPS} .inside summary")


def test_the_first_screen_has_the_loss_and_the_worst_applications_with_their_causes(
    show, site_page
):
    page = show(site_page)
    assert page.text(".finding li").startswith("Lost: 45.2 of ")
    assert "imbalance: some ranks had more work than others" in page.text(".finding li")
    assert page.is_in_view(f"{GROUPS} > tr:nth-child(-n+19):not(.inside)")
    name, lost, causes = page.each(f"{GROUPS} > tr > td")[:3]
    assert (name, lost) == ("climate", "15.2")
    assert causes.startswith("imbalance (15.0), shared-cores (0.2")
    assert "ranks waited for processors" in page.text("#section-causes")


def test_the_keyboard_leads_from_an_application_to_a_jobs_diagnosis(show, site_page):
    page = show(site_page)
    finding, chart = f"{GROUPS} .finding li", page.picture("section-applications")
    page.each(f"{GROUPS} summary", "one === document.querySelector('summary') && one.focus()")
    chart.press(" ")
    assert not page.each(finding, "one.checkVisibility()")[0]
    assert chart.press(*["tab"] * 4) == f"{ago(10)}: 1 job\n15.0 of 40.0 core-hours lost (38%)"
    chart.press("tab", " ")
    assert page.text(finding).startswith("Imbalance: about 3.75 h of 10.0 h")
    assert f"account {MARKUP}" in page.text(f"{GROUPS} .inside .inside")
    assert "`" not in page.text("main")
    assert not page.each("img")


def test_losses_have_a_scale_of_their_own(show, site_page):
    """The days lose 15, 30 and 0.2 core-hours."""
    chart = show(site_page).picture("section-trend")
    heights = [count_of(LOSS, column[:, None]) for column in chart.image().transpose(1, 0, 2)]
    tallest, second = sorted(set(heights), reverse=True)[:2]
    assert tallest > 0.7 * len(chart.image())
    assert second == pytest.approx(tallest / 2, rel=0.03)
    assert "30.0 of 80.0 core-hours lost" in chart.tap(0.5, 5.5 / 8)


def test_narrow_windows_and_paper_have_whole_causes_and_diagnoses(show, site_page, tmp_path):
    page = show(site_page)
    open_the_worst_job(page)
    diagnosis = page.text(f"{GROUPS} .finding li")
    for width in (900, 500):
        page.browser.resize(width, 720)
        assert page.browser.run(BROKEN_WORDS) == []
        assert page.each("html", "one.scrollWidth - one.clientWidth") == [0]
        for part in (f"{GROUPS} > tr > td:nth-child(3)", f"{GROUPS} .finding li"):
            box = page.boxes(part)[0]
            assert 0 < box["left"] < box["right"] < width
    text, image = on_paper(page, tmp_path)
    assert diagnosis in text
    assert "shared-cores (0.2" in text
    assert count_of(LOSS, image) > 100
