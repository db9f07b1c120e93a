"""Every link between the manual's pages, and every page that the source names, leads somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
SOURCES = ("bench", "common", "ompi", "spec", "tools")


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w\- ]", "", one.lower()).replace(" ", "-") for one in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"docs/([\w-]+\.md)", (ROOT / "README.md").read_text()))
    assert listed == {page.name for page in ROOT.glob("docs/*.md")}


def test_the_source_names_only_pages_that_exist():
    files = (one for top in SOURCES for one in (ROOT / top).rglob("*.*") if one.is_file())
    texts = (one.read_bytes() for one in files if one.suffix != ".pyc")
    named = {name.decode() for text in texts for name in re.findall(rb"docs/([\w-]+\.md)", text)}
    assert named and named <= {page.name for page in PAGES}
