"""Site mode samples stacks for ordinary users, and keeps them out of what the site stores."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from sites import eventually

from support.launch import MPIRUN

SOURCE = Path(__file__).parents[1] / "stacks/programs/known.c"


@pytest.fixture(scope="module")
def known(programs, public):
    return shutil.copy(programs.build(SOURCE, ["-O2", "-ldl"]), public)


def test_an_ordinary_user_gets_functions_unless_the_rank_is_not_dumpable(site, users, known):
    as_user = [*users[0].words, *MPIRUN, "-n", 2, known]
    site.execute(*as_user, "naps")
    [file] = site.files()
    report = site.report_of(file, wrapper=users[0].words)
    assert (report["functions"][0]["name"], report["blocked"][0]["function"]) == ("warm", "doze")
    assert report["caveats"] == []
    site.execute(*as_user, "closed-late")
    [closed] = set(site.files()) - {file}
    assert b"keep_secret" not in closed.read_bytes()


def test_the_index_and_the_metrics_name_no_function_or_source(site, known):
    def holds_up():
        return (
            site.files()
            and "Hang:" in site.peerscope("report", site.files()[0], check=False).stdout
        )

    with ThreadPoolExecutor() as pool:
        job = pool.submit(site.execute, *MPIRUN, "-n", 2, known, "hang", check=False)
        eventually(holds_up, "the hang")
        found = json.loads(site.peerscope("postmortem", site.files()[0], "--format=json").stdout)
        site.execute("kill", *(one["process"] for one in found["ranks"]))
        job.result()
    assert "loop_for_ever (known.c" in " ".join(site.report_of(site.files()[0])["findings"])
    metrics = site.peerscope("site", "report", site.spool, "--format", "prometheus").stdout
    stored = b"".join(path.read_bytes() for path in site.spool.glob("index/*")) + metrics.encode()
    assert b"holds up" in stored
    assert not any(name in stored for name in (b"loop_for_ever", b"wait_for", b"known.c"))
