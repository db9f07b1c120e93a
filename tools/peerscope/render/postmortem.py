"""`peerscope postmortem` as text and JSON."""

from collections.abc import Iterator
from dataclasses import asdict

from peerscope.analyse.hangs import STUCK_SECONDS, Cycle, Diagnosis, StuckCollective
from peerscope.model import KINDS, Job
from peerscope.model.progress import CallFlag
from peerscope.render.blocks import Sentences
from peerscope.render.calls import call_table
from peerscope.render.report import SCHEMA, dump_json
from peerscope.render.sections import job as job_section
from peerscope.render.sections import ranks as ranks_section
from peerscope.render.text import render_text
from peerscope.wording import rank_list

_MOST_SENTENCES = 8
_MOST_STEPS = 6


def as_text(job: Job, diagnosis: Diagnosis) -> str:
    said = list(_findings(job, diagnosis))
    if len(said) > _MOST_SENTENCES + 1:
        rest = f"... and {len(said) - _MOST_SENTENCES:,} more; --format json has all."
        said[_MOST_SENTENCES:] = [rest]
    return render_text(
        [
            ("Job", job_section.SECTION.blocks(job)),
            ("Diagnosis", [Sentences(said)]),
            ("Last calls", [call_table(job.unfinished, text_rows=30)]),
            ("Caveats", [Sentences(job.caveats_on(KINDS))]),
        ]
    )


def as_json(job: Job, diagnosis: Diagnosis) -> str:
    return dump_json(
        {
            "schema": SCHEMA,
            **job_section.SECTION.json(job),
            "deadlocks": [asdict(cycle) for cycle in diagnosis.cycles],
            "collectives": [asdict(one) for one in diagnosis.collectives],
            **ranks_section.SECTION.json(job),
            "findings": list(_findings(job, diagnosis)),
            "caveats": job.caveats_on(KINDS),
        }
    )


def _findings(job: Job, diagnosis: Diagnosis) -> Iterator[str]:
    if job.launch.completed:
        yield "Every rank finished."
        return
    calls = {rank: seen.call for rank, seen in job.unfinished.items() if seen.call is not None}
    if not calls:
        yield (
            "No calls were recorded. They need `peerscope run --profile`, and a job that ended "
            "under the collector's eyes or lasted longer than its --interval."
        )
        return
    found = [
        *(_cycle(job, cycle) for cycle in diagnosis.cycles),
        *map(_collective, diagnosis.collectives),
        *(
            f"Rank {rank} {_state(job, rank)}, and holds up {rank_list(others)}."
            for rank, others in diagnosis.holding_up.items()
        ),
    ]
    if aborted := [rank for rank, call in calls.items() if call.routine == "MPI_Abort"]:
        found.insert(0, f"MPI_Abort was called by {rank_list(aborted)}.")
    if found:
        yield from found
    elif any(call.inside and call.seconds >= STUCK_SECONDS for call in calls.values()):
        yield "The last calls show no cycle of waiting ranks, and no collective that lacks a rank."
    else:
        yield f"No rank had been in one call for {STUCK_SECONDS:g} s or more."


def _cycle(job: Job, cycle: Cycle) -> str:
    ranks = [*cycle.ranks, cycle.ranks[0]]
    shown = [str(rank) for rank in ranks]
    if len(shown) > 2 * _MOST_STEPS:
        shown[_MOST_STEPS:-2] = ["..."]
    steps = []
    doubt = ""
    for rank, peer in zip(cycle.ranks[:_MOST_STEPS], ranks[1:], strict=False):
        if call := job.unfinished[rank].call:
            steps.append(f"rank {rank} waits in {call.routine} for rank {peer}")
            if CallFlag.WAITS in call.flags:
                doubt = " A wait's peer is a guess: it is that of the last call that named one."
    if len(cycle.ranks) > _MOST_STEPS:
        steps.append(f"and so on through {len(cycle.ranks):,} ranks")
    verdict = "Deadlock" if cycle.certain else "Possible deadlock"
    return f"{verdict} in the cycle {' -> '.join(shown)}: {', '.join(steps)}.{doubt}"


def _collective(one: StuckCollective) -> str:
    where = f"{one.routine} on {one.communicator or 'a communicator without a name'}"
    absent, inside = rank_list(one.absent).capitalize(), rank_list(one.inside)
    if one.never_entered:
        return f"{absent} never entered the {where} that holds {inside}."
    return f"{absent} had not entered, or had already left, the {where} that holds {inside}."


def _state(job: Job, rank: int) -> str:
    if job.completed[rank]:
        return "has finished"
    call = job.unfinished[rank].call if rank in job.unfinished else None
    if call is None:
        return "left no record of its calls"
    return f"was in {call.routine}" if call.inside else f"was outside MPI, after {call.routine}"
