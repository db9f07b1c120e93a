"""`peerscope postmortem` as text and JSON."""

from collections.abc import Iterator
from itertools import islice

from peerscope.analyse import hang_sentences
from peerscope.analyse.hangs import Hangs
from peerscope.analyse.open_calls import STUCK_SECONDS
from peerscope.model import KINDS, Job
from peerscope.render.blocks import Sentences
from peerscope.render.calls import call_table
from peerscope.render.json import SCHEMA, json_pieces
from peerscope.render.sections import job as job_section
from peerscope.render.sections import ranks as ranks_section
from peerscope.render.stacks import groups_json, merged_stacks, rank_table
from peerscope.render.text import render_text
from peerscope.wording import rank_list

_MOST_SENTENCES = 8
_RANK_ROWS = 16


def as_text(job: Job, hangs: Hangs, in_full: bool = False) -> str:
    said = list(islice(_findings(job, hangs), None if in_full else _MOST_SENTENCES + 2))
    if len(said) > _MOST_SENTENCES + 1 and not in_full:
        count = hangs.count + bool(len(job.unfinished.ranks_in("MPI_Abort")))
        rest = f"... and {count - _MOST_SENTENCES:,} more; --full has all."
        said[_MOST_SENTENCES:] = [rest]
    return render_text(
        [
            ("Job", job_section.SECTION.blocks(job)),
            ("Diagnosis", [Sentences(said)]),
            ("Last calls", [call_table(job.unfinished, text_rows=job.ranks if in_full else 30)]),
            ("Stacks", merged_stacks(job, in_full)),
            (
                "Ranks",
                [rank_table(job, job.ranks if in_full else _RANK_ROWS)] if job.unfinished else [],
            ),
            ("Caveats", [Sentences(job.caveats_on(KINDS))]),
        ]
    )


def as_json(job: Job, hangs: Hangs) -> Iterator[str]:
    return json_pieces(
        {
            "schema": SCHEMA,
            **job_section.SECTION.json(job),
            "deadlocks": ({"ranks": one.ranks, "certain": one.certain} for one in hangs.cycles),
            "collectives": (
                vars(one) | {"inside": one.inside.tolist(), "absent": one.absent.tolist()}
                for one in hangs.collectives
            ),
            "stacks": groups_json(job),
            **ranks_section.SECTION.json(job),
            "findings": _findings(job, hangs),
            "caveats": job.caveats_on(KINDS),
        }
    )


def _findings(job: Job, hangs: Hangs) -> Iterator[str]:
    if job.launch.completed:
        yield "Every rank finished."
        return
    if job.launch.has_only_gaps:
        yield "Every rank that left a record finished."
        return
    if not len(job.unfinished.calls) and job.timing is None:
        yield (
            "No calls were recorded. They need timing (pml_monitoring_time) or --profile, and a "
            "job that ended under the collector's eyes or lasted longer than its --interval."
        )
        return
    if len(aborted := job.unfinished.ranks_in("MPI_Abort")):
        yield f"MPI_Abort was called by {rank_list(aborted)}."
    yield from hang_sentences.causes(job, hangs)
    if len(aborted) or hangs.count:
        return
    if job.unfinished.waited(job.ranks).max() >= STUCK_SECONDS:
        yield "The last calls show no cycle of waiting ranks, and no collective that lacks a rank."
    else:
        yield f"No rank had been in one call for {STUCK_SECONDS:g} s or more."
