"""Ways to look at a profile in a JSON report."""

import json

from support.launch import execute

# A program's clock readings and the profiler's are a few instructions apart, but on a busy machine
# the process can lose its core between them.
SLACK = 0.1


def by_name(entries):
    return {entry["name"]: entry for entry in entries}


def counts(report):
    """{routine: (calls, bytes)}, of a report or of one of its phases."""
    return {one["name"]: (one["calls"], one["bytes"]) for one in report["routines"]}


def within(seconds, bounds):
    """Whether a time lies between two counts of nanoseconds, up to the clock's calibration."""
    least, most = bounds
    return least * 0.999 <= seconds * 1e9 <= most * 1.001


def said(report, words):
    return [caveat for caveat in report["caveats"] if words in caveat]


def line_of(source, marker):
    (number,) = (n for n, line in enumerate(source.read_text().splitlines(), 1) if marker in line)
    return number


def report_of_bare_job(job):
    """A job without `peerscope run` makes a run folder of its own."""
    (folder,) = job.folder.glob("peerscope-*")
    done = execute([job.peerscope, "report", folder, "--format", "json"], job.folder)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
