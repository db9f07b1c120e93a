"""Single calls of the chosen routines."""

from collections.abc import Iterator

import numpy as np

from peerscope.model import Job
from peerscope.render.blocks import Block, Cell, Note, Number, OnTimeline, Section, Table, size_cell
from peerscope.render.time_cells import time_cell
from peerscope.wording import counted

_LONGEST_CALLS = 100


def _blocks(job: Job) -> Iterator[Block]:
    if job.profile is None or job.profile.log is None:
        return
    log, whole = job.profile.log, job.profile.only_rank is not None
    order = np.argsort(log.calls.start if whole else -log.calls.duration, kind="stable")
    calls = log.calls.take(order if whole else order[:_LONGEST_CALLS])
    sentence = f"{counted(len(log.calls), 'call')} logged, {sum(log.left_out.values()):,} left out."
    if len(calls) and not whole:
        sentence += " These are the longest; `--rank N` lists all of one rank."
    yield Note(sentence)
    rows: list[list[Cell]] = [
        [
            Number(str(rank)),
            name := job.profile.names[routine],
            Number(f"{start / 1e9:.6f} s", call=OnTimeline(rank, name, start, length, thread)),
            time_cell(length / 1e9),
            *(Number(str(value) if value >= 0 else "-") for value in (peer, tag)),
            size_cell(size) if size >= 0 else Number("-"),
        ]
        for rank, routine, thread, start, length, peer, tag, size in calls.rows()
    ]
    columns = ["rank", "routine", "start", "duration", "peer", "tag", "size"]
    yield Table(columns, rows, len(rows) if whole else 5)


def _json(job: Job) -> dict[str, object]:
    if job.profile is None or job.profile.log is None:
        return {}
    log = job.profile.log
    calls = [
        {
            "rank": rank,
            "thread": thread,
            "routine": job.profile.names[routine],
            "start_seconds": start / 1e9,
            "seconds": length / 1e9,
        }
        | {key: n for key, n in zip(("peer", "tag", "bytes"), message, strict=True) if n >= 0}
        for rank, routine, thread, start, length, *message in log.calls.rows()
    ]
    left_out = sum(log.left_out.values())
    return {"call_log": {"limit": log.limit, "left_out": left_out, "calls": calls}}


SECTION = Section("Call log", _blocks, _json)
