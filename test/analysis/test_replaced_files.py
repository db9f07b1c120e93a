"""On NFS, reading a file that another host has just replaced fails with ESTALE."""

import errno
import os
from pathlib import Path

import pytest
from made_up import MadeUp

from synthetic import RUNNING


@pytest.fixture
def going_stale(cli, monkeypatch):
    """A running job whose counts are in a live file, and whose files fail so many times."""

    def make(failures):
        job = MadeUp(2).ring(100)
        run = MadeUp(2).write(state=RUNNING)
        live = b"".join(job.snapshot(rank, state=RUNNING) for rank in range(2))
        (run / "job-1/node-alpha.live").write_bytes(live)
        (run / "job-1/node-alpha.history").touch()
        left, real = dict.fromkeys([".live", ".history"], failures), Path.open

        def flaky(path, *args, **kwargs):
            if left.get(path.suffix):
                left[path.suffix] -= 1
                raise OSError(errno.ESTALE, os.strerror(errno.ESTALE))
            return real(path, *args, **kwargs)

        monkeypatch.setattr(Path, "open", flaky)
        return run

    return make


def test_a_stale_file_is_read_again(going_stale, report):
    found = report(going_stale(3))
    assert found["traffic"]["user"] == {"bytes": 200, "messages": 2}
    assert not any("node-alpha" in caveat for caveat in found["caveats"])


def test_a_file_that_stays_stale_is_a_caveat(going_stale, report):
    assert "node-alpha.live was replaced" in " ".join(report(going_stale(1000))["caveats"])
