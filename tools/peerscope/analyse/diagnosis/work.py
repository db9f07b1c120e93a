"""Work that one rank does alone, that is uneven, or that runs in turn."""

from collections.abc import Iterator, Sequence

import numpy as np

from peerscope.analyse import functions
from peerscope.analyse.code import code_of
from peerscope.analyse.delays import delays_of
from peerscope.analyse.diagnosis.entry import Diagnosis, agreeing, listed
from peerscope.analyse.diagnosis.places import (
    LEAST_SHARE,
    Place,
    in_place,
    located,
    mean_by_step,
    place_of,
    stretch_of,
    stretch_of_use,
)
from peerscope.analyse.loss_tree import LossTree
from peerscope.model import Job
from peerscope.model.critical_path import Delay
from peerscope.model.stacks import StackState
from peerscope.wording import ROUNDING, counted, duration, percent, rank_list

_DELAY_SHARE = 0.1


def serial_phase(job: Job, tree: LossTree) -> Iterator[Diagnosis]:
    if not tree.phases:
        return
    phase, place, call = tree.phases[0], None, "one MPI call"
    if code := code_of(job):
        within = code.rows_within(phase.from_seconds, phase.to_seconds)
        place = place_of(job, code.computing & within, [phase.rank])
        waiting = code.mean_seconds(code.in_mpi & within & ~code.rows_of([phase.rank]))
        if waiting.sum() * code.ranks > phase.seconds / 4:
            call = code.routine(int(waiting.argmax()))
    if (
        phase.to_seconds >= tree.seconds * 0.999
        and tree.breakdown.of("finished").max() > phase.seconds / 2
    ):
        call = "MPI_Finalize"
    others = "the other waits" if job.ranks == 2 else f"{job.ranks - 1:,} ranks wait"
    evidence = f"Rank {phase.rank} works alone{in_place(job, place)}, while {others} in {call}."
    if len(tree.phases) > 1:
        evidence += (
            f" There {'is' if len(tree.phases) == 2 else 'are'} "
            f"{counted(len(tree.phases) - 1, 'shorter one')} too."
        )
    found = Diagnosis(
        "serial-phase",
        "Serial phase",
        listed({one.rank for one in tree.phases}),
        evidence,
        f"Divide that work among the ranks, or do it outside the job. {ROUNDING}",
        charges={"serial_phases": tree.losses["serial_phases"]},
    )
    yield located(found, place, (phase.from_seconds, phase.to_seconds))


def imbalance(job: Job, tree: LossTree) -> Iterator[Diagnosis]:
    if (lost := tree.losses.get("uneven_work", 0)) <= 0:
        return
    work, ranks, busy = tree.work, tree.breakdown.ranks, tree.busiest
    stalled = tree.stalled - tree.losses["in_turn"]
    if busy.all() or stalled > lost / 2:
        yield _moving(job, tree)
        return
    guilty, place = listed(ranks[busy]), _place_of_excess(job, listed(ranks[busy]))
    evidence = (
        f"{rank_list(guilty).capitalize()} {agreeing(guilty, 'works for ', 'work for up to ')}"
        f"{duration(work.max())} and the "
        f"{agreeing(listed(ranks[~busy]), 'other', 'others on average')} "
        f"for {duration(work[~busy].mean())}{in_place(job, place, '; {} of the difference is in')}."
    )
    if delay := _worst_delay(job, guilty, lost):
        evidence += f" The waits begin at rank {delay.rank}."
        advice = f"Spread the work that rank {delay.rank} does {delay.place}."
    elif place:
        advice = f"Give {agreeing(guilty, 'it', 'them')} less of that work."
    else:
        advice = f"Give {agreeing(guilty, 'it', 'them')} less of the work{_how_to_find(job)}."
    found = Diagnosis(
        "imbalance",
        "Imbalance",
        guilty,
        evidence,
        f"{advice} {ROUNDING}",
        charges={"uneven_work": lost},
    )
    more = mean_by_step(job, tree, guilty, "computing") - mean_by_step(
        job, tree, listed(ranks[~busy]), "computing"
    )
    yield located(found, place, stretch_of(more, tree.seconds))


def _place_of_excess(job: Job, ranks: list[int]) -> Place | None:
    if (code := code_of(job)) is None or not code.stacks.has_running_code:
        return None
    rows = (code.computing | code.blocked) & ~code.has_state(StackState.OTHER_THREAD)
    more = functions.excess(code, rows, np.array(ranks))
    whole = sum(one.seconds - one.others_seconds for one in more)
    share = (more[0].seconds - more[0].others_seconds) / whole if more else 0
    return Place(more[0].frame, share) if share > LEAST_SHARE else None


def _workers(tree: LossTree) -> list[int]:
    return listed(tree.breakdown.ranks[tree.work >= tree.work.max() / 2])


def _moving(job: Job, tree: LossTree) -> Diagnosis:
    ranks, code = _workers(tree), code_of(job)
    place = place_of(job, code.computing if code else None)
    found = Diagnosis(
        "imbalance",
        "Imbalance",
        ranks,
        "Another rank has the most work at each "
        f"step{in_place(job, place, ', which is mostly in')}, "
        f"so even the busiest waits for {percent(tree.stalled, tree.seconds)} of the run.",
        f"Share out each step's work evenly, or let the ranks go on without meeting. {ROUNDING}",
        charges={"uneven_work": tree.losses["uneven_work"]},
    )
    return located(found, place, stretch_of_use(job, tree, ranks, "mpi"))


def serialisation(job: Job, tree: LossTree) -> Iterator[Diagnosis]:
    if (lost := tree.losses.get("in_turn", 0)) <= 0:
        return
    ranks, code = _workers(tree), code_of(job)
    place = place_of(job, code.in_mpi if code else None)
    evidence = (
        f"The ranks work in turn: even the busiest waits for another's work for "
        f"{percent(lost, tree.seconds)} of the run{in_place(job, place, ', mostly in')}."
    )
    advice = (
        "Let each rank do its independent work before it waits for data, or send results sooner"
    )
    if delay := _worst_delay(job, ranks, lost):
        advice += f"; most waiting goes back to what rank {delay.rank} does {delay.place}."
    else:
        advice += f"{_how_to_find(job)}."
    found = Diagnosis(
        "serialisation", "Serialisation", ranks, evidence, advice, charges={"in_turn": lost}
    )
    yield located(found, place, stretch_of_use(job, tree, ranks, "mpi"))


def _how_to_find(job: Job) -> str:
    return "" if job.critical_path else "; `peerscope run --critical-path` names the code"


def _worst_delay(job: Job, ranks: Sequence[int], lost: float) -> Delay | None:
    """None if it explains too little: even a healthy job has small ones."""
    guilty = set(ranks)
    worst = next((delay for delay in delays_of(job) if delay.rank in guilty), None)
    return worst if worst and worst.seconds >= _DELAY_SHARE * lost else None
