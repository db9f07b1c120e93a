"""Whatever happens to the analysis after a job, `run` ends soon, and with the job's status."""

import pytest

from support.launch import execute

FAULTS = {
    "crash": "os.kill(os.getpid(), 11)",
    "endless": "exec('while True: pass')",
    "greedy": "bytearray(10**9)",
}


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_a_fault_in_it_costs_only_the_diagnosis(run, tmp_path, fault):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\n"
        "def hook(event, words):\n"
        "    is_read = event == 'open' and str(words[0]).endswith('.snap')\n"
        f"    if is_read and 'numpy' in sys.modules: {fault}\n"
        "sys.addaudithook(hook)\n"
    )
    then_fail = ["sh", "-c", '"$0"; exit 7', *run.command("one_message")]
    job = run(then_fail, env={"PYTHONPATH": tmp_path}, check=False, timeout=120)
    assert job.status == 7
    assert "cut short" in job.messages[-2]
    assert "peerscope report" in job.messages[-1]


def test_a_large_run_is_left_to_the_report(run, tmp_path):
    script = "mkdir run/job-1; truncate -s 5G run/job-1/node-a.snap; exit 3"
    done = execute([run.peerscope, "run", "-o", "run", "--", "sh", "-c", script], tmp_path)
    assert done.returncode == 3
    assert done.stderr.endswith("too much to analyse here. See: peerscope report run\n")
