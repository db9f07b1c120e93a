"""The HTML report in real browsers. Each test runs in Chromium and in Firefox."""

import sys
from pathlib import Path

import pytest
from pages import Page

from peerscope.render.report import as_html
from peerscope.render.sections import SECTIONS
from support import browsers
from support.launch import Launcher

sys.path += [str(Path(__file__).parents[2] / folder) for folder in ("bench", "test/analysis")]


@pytest.fixture(
    scope="session", params=["chromium", pytest.param("firefox", marks=pytest.mark.slow)]
)
def browser(request, tmp_path_factory):
    with getattr(browsers, request.param)(tmp_path_factory.mktemp("browser")) as started:
        yield started


@pytest.fixture
def show(browser, tmp_path, monkeypatch):
    """Opens the page of a loaded job, or a finished page."""
    monkeypatch.chdir(tmp_path)

    def open_page(job, width=1280):
        path = tmp_path / "report.html"
        path.write_text(job if isinstance(job, str) else as_html(job, SECTIONS), encoding="utf-8")
        return Page(browser, path, width)

    yield open_page
    assert browser.errors() == []


@pytest.fixture(scope="session")
def relay(prefix, programs, tmp_path_factory):
    """The page and the JSON of a real job with every measurement."""
    sources, folder = Path(__file__).with_name("programs"), tmp_path_factory.mktemp("job")
    run = Launcher(prefix / "bin" / "peerscope", programs, sources, lambda: folder, [])
    flags = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lpeerscope"]
    options = ["--all", "--log-calls", "MPI_Recv", "--call-sites"]
    job = run("relay", ranks=3, flags=flags, options=options)
    return job.cli("report", "--format", "html"), job.report()
