"""Where the job ran, what the user set, and what it used of the machine."""

from collections.abc import Iterator
from dataclasses import asdict

import numpy as np

from peerscope.analyse.diagnosis import diagnose
from peerscope.model import Job
from peerscope.model.accounting import breakdown_of
from peerscope.model.arrays import Ints, rows_of
from peerscope.model.timing import HIDDEN, Usage
from peerscope.render.blocks import (
    Block,
    Cell,
    Note,
    Number,
    Section,
    Table,
    Widget,
    known,
    size_cell,
)
from peerscope.render.time_cells import time_cell
from peerscope.wording import counted, percent, size

_LISTED_RANKS = 500
_NAMED_RANKS = 16
_LISTED_SETTINGS = 6

# The JSON's name for each column of `Usage`.
_SECONDS = {
    "processor_seconds": "processor",
    "system_seconds": "system",
    "queued_seconds": "queued",
}
_COUNTS = {
    "resident_bytes": "resident",
    "peak_resident_bytes": "peak_resident",
    "read_bytes": "bytes_read",
    "written_bytes": "bytes_written",
    "reads": "reads",
    "writes": "writes",
    "storage_bytes": "storage_bytes",
}


def _span(values: Ints, noun: str) -> str:
    low, high = int(values.min()), int(values.max())
    return counted(high, noun) if low == high else f"{low:,} to {counted(high, noun)}"


def _machine(job: Job, usage: Usage) -> Iterator[str]:
    if (processors := job.set_up.processor_counts(usage.rank)).all():
        threads = f" and {_span(usage.busy_threads, 'busy thread')}" * _knows_threads(usage)
        yield f"Each rank has {_span(processors, 'processor')}{threads}."
    if allocation := job.set_up.allocation:
        yield f"The batch job has {counted(allocation.processors, 'processor')}."
    if _knows_threads(usage) and (breakdown := breakdown_of(job)):
        share = percent(breakdown.of("processor_wait").mean(), breakdown.run_seconds)
        yield f"Waiting for a processor took {share} of the time."
    if (usage.peak_resident != HIDDEN).all():
        yield f"The largest rank's memory peaked at {size(usage.peak_resident.max())}."
    if (usage.reads != HIDDEN).all():
        volume = (usage.bytes_read + usage.bytes_written).sum(dtype=float)
        calls = counted(int((usage.reads + usage.writes).sum()), "call")
        yield f"The ranks read and wrote {size(volume)} in {calls}, pipes and sockets included."


def _knows_threads(usage: Usage) -> bool:
    return bool((usage.queued != HIDDEN).all())


def _blocks(job: Job) -> Iterator[Block]:
    set_up = job.set_up
    sentences = list(_machine(job, job.timing.usage)) if job.timing else []
    if set_up.transport:
        sentences.append(f"The transport is {set_up.transport}.")
    if settings := [f"{k}={v}" for k, v in set_up.settings.items()]:
        rest = len(settings) - _LISTED_SETTINGS
        more = f" and {rest} more" * (rest > 0)
        sentences.append(f"The job sets {' '.join(settings[:_LISTED_SETTINGS])}{more}.")
    if sentences:
        yield Note(" ".join(sentences))


def _entries(job: Job, usage: Usage) -> Iterator[dict[str, object]]:
    columns = (getattr(usage, name) for name in (*_SECONDS.values(), *_COUNTS.values()))
    for rank, threads, queued, *figures in rows_of(
        usage.rank, usage.busy_threads, usage.queued, *columns
    ):
        pairs = zip((*_SECONDS, *_COUNTS), figures, strict=True)
        yield known(
            rank=rank,
            processors=job.set_up.processors.get(rank),
            busy_threads=None if queued == HIDDEN else threads,
            **{key: one / 1e9 if key in _SECONDS else one for key, one in pairs if one != HIDDEN},
            file=job.set_up.files.get(rank),
        )


def _rank_blocks(job: Job) -> Iterator[Block]:
    if job.timing is None:
        return
    usage = job.timing.usage
    # The ranks that a diagnosis names come first, since it leads here.
    named = [one.ranks[:_NAMED_RANKS] for one in diagnose(job) if len(one.ranks) < job.ranks]
    is_other = ~np.isin(usage.rank, [rank for ranks in named for rank in ranks])
    usage = usage.take(np.lexsort((usage.rank, is_other))[:_LISTED_RANKS])
    labels = job.node_labels
    absent = Number("-")
    rows: list[list[Cell]] = [
        [
            Number(str(rank)),
            labels[job.node_of_rank[rank]],
            job.set_up.processors.get(rank, ""),
            absent if usage.queued[row] == HIDDEN else Number(str(usage.busy_threads[row])),
            *(
                absent if column[row] == HIDDEN else time_cell(column[row] / 1e9)
                for column in (usage.processor, usage.queued)
            ),
            *(
                absent if column[row] == HIDDEN else size_cell(int(column[row]))
                for column in (usage.peak_resident, usage.bytes_read, usage.bytes_written)
            ),
        ]
        for row, rank in enumerate(usage.rank.tolist())
    ]
    columns = ["rank", "node", "CPUs", "busy threads", "on a processor", "waiting for one"]
    is_whole = len(usage) == len(job.timing.usage)
    yield Table([*columns, "peak memory", "read", "written"], rows, 4, is_whole)
    yield Widget("hint.html", {"text": "The times are summed over each rank's threads."})
    if not is_whole:
        yield Note(f"The JSON report has all {counted(len(job.timing.usage), 'rank')}.")


def _json(job: Job) -> dict[str, object]:
    set_up = job.set_up
    if set_up.pml is None and job.timing is None:
        return {}
    transport = known(
        pml=set_up.pml,
        within_node=list(set_up.within_node) or None,
        between_nodes=list(set_up.between_nodes) or None,
    )
    return {
        "set_up": known(
            transport=transport,
            parameters=dict(set_up.parameters),
            environment=dict(set_up.environment),
            allocation=set_up.allocation and known(**asdict(set_up.allocation)),
            nodes=[known(name=name, **asdict(node)) for name, node in set_up.nodes.items()],
            ranks=job.timing and _entries(job, job.timing.usage),
        )
    }


SECTION = Section("Set-up", _blocks, _json)
BY_RANK = Section("Set-up by rank", _rank_blocks)
