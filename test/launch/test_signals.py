"""Signals reach the job exactly once, and its death is passed on."""

import os
import signal
import subprocess
import sys

import pytest

# Prints the number of each signal. The highest comes last if several wait, and ends it.
LISTENER = """
import signal
awaited = {1, 2, 3, 10, 12, 14, 15}
signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
print("ready", flush=True)
number = 0
while number != 15:
    number = signal.sigtimedwait(awaited, 60).si_signo
    print(number, flush=True)
"""


@pytest.fixture
def listener(prefix, tmp_path):
    with subprocess.Popen(
        [prefix / "bin/peerscope", "run", "--", sys.executable, "-c", LISTENER],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        assert process.stdout.readline() == "ready\n"
        yield process
        process.kill()


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGQUIT, signal.SIGUSR1])
def test_a_signal_arrives_once(listener, send, number):
    send(listener.pid, number)
    assert listener.stdout.readline() == f"{number:d}\n"
    listener.terminate()
    assert listener.stdout.read() == "15\n"
    assert listener.wait() == 0


def test_killing_peerscope_ends_the_job(listener):
    listener.kill()
    assert listener.stdout.read() == "15\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL, signal.SIGPIPE])
def test_peerscope_dies_of_the_jobs_signal(peerscope, number):
    program = f"import signal as s; n = {number:d}; n == 9 or s.signal(n, s.SIG_DFL)"
    program += "; s.raise_signal(n)"
    assert peerscope("run", "--", sys.executable, "-c", program).returncode == -number


def test_the_job_inherits_blocked_and_ignored_signals_unchanged(prefix, tmp_path):
    show = ["grep", "^Sig[BI]", "/proc/self/status"]
    plain, monitored = (
        subprocess.run(["nohup", *words, *show], cwd=tmp_path, capture_output=True).stdout
        for words in ([], [prefix / "bin/peerscope", "run", "--"])
    )
    assert b"SigIgn" in plain
    assert monitored == plain
