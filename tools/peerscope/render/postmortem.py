"""`peerscope postmortem` as text and JSON."""

from collections.abc import Iterator
from dataclasses import asdict

from peerscope.analyse import hang_sentences
from peerscope.analyse.hangs import STUCK_SECONDS, Hangs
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
    said = list(_findings(job, hangs))
    if len(said) > _MOST_SENTENCES + 1 and not in_full:
        rest = f"... and {len(said) - _MOST_SENTENCES:,} more; --full has all."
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
            "deadlocks": [asdict(cycle) for cycle in hangs.cycles],
            "collectives": [asdict(one) for one in hangs.collectives],
            "stacks": groups_json(job),
            **ranks_section.SECTION.json(job),
            "findings": list(_findings(job, hangs)),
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
    calls = {rank: seen.call for rank, seen in job.unfinished.items() if seen.call is not None}
    if not calls and job.timing is None:
        yield (
            "No calls were recorded. They need timing (pml_monitoring_time) or --profile, and a "
            "job that ended under the collector's eyes or lasted longer than its --interval."
        )
        return
    found = list(hang_sentences.causes(job, hangs))
    if aborted := [rank for rank, call in calls.items() if call.routine == "MPI_Abort"]:
        found.insert(0, f"MPI_Abort was called by {rank_list(aborted)}.")
    if found:
        yield from found
    elif any(call.inside and call.seconds >= STUCK_SECONDS for call in calls.values()):
        yield "The last calls show no cycle of waiting ranks, and no collective that lacks a rank."
    else:
        yield f"No rank had been in one call for {STUCK_SECONDS:g} s or more."
