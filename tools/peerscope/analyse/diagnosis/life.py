"""What goes wrong before the run and after it."""

from collections.abc import Iterator

import numpy as np

from peerscope.analyse.code import code_of
from peerscope.analyse.diagnosis.entry import Diagnosis, agreeing, listed
from peerscope.analyse.diagnosis.places import in_place, located, place_of
from peerscope.analyse.diagnosis.spelling import Spelling
from peerscope.analyse.loss_tree import LossTree
from peerscope.model import Job
from peerscope.model.stacks import EMPTY, StackState
from peerscope.wording import duration, rank_list

# Any job takes about this long to load and to start MPI, and twice as long is still no fault.
_USUAL_SECONDS = 0.4
# An interpreter computes for up to this long in the imports of a scientific program.
_USUAL_IMPORTS = 1.5


def wrong_launcher(job: Job) -> Iterator[Diagnosis]:
    set_up = job.set_up
    if job.ranks > 1 or job.launch.spawned or (set_up.tasks_launched or 0) < 2:
        return
    if set_up.launcher == "srun":
        who, advice = "srun", "Use srun --mpi=pmix, or mpirun within the batch job."
    else:
        who = "Another MPI's launcher"
        advice = "Start it with Open MPI's mpirun; `peerscope doctor` checks the one on PATH."
    evidence = (
        f"{who} started {set_up.tasks_launched:,} processes, and each became a job of one rank "
        "that does all the work."
    )
    yield Diagnosis("wrong-launcher", "Wrong launcher", [0], evidence, advice)


def start_up(job: Job, tree: LossTree) -> Iterator[Diagnosis]:
    samples, whole = job.timing.samples if job.timing else None, tree.losses["start_up"]
    if samples is None or len(samples.processes) != len(tree.breakdown.ranks):
        return
    ranks, before = tree.breakdown.ranks, samples.processes.before_init.clip(0) / 1e9
    late = before > (before.max() + before.min()) / 2
    lag = float(before.max() - before[~late].max(initial=0)) if late.any() else 0.0
    common = whole - lag - _USUAL_SECONDS
    if job.set_up.is_interpreted:
        common -= min(samples.processes.ran_before_init.min() / 1e9, _USUAL_IMPORTS)
    common *= common >= _USUAL_SECONDS
    lag *= lag >= _USUAL_SECONDS
    guilty = listed(ranks[late] if lag > common else ranks)
    if lag > common:
        evidence = (
            f"{rank_list(guilty).capitalize()} {agreeing(guilty, 'calls', 'call')} MPI_Init after "
            f"{duration(before.max())}, and the others wait there."
        )
        advice = "Look at what runs before that call, in the program or in a script around it."
    elif before.max() > whole / 2:
        evidence = f"The ranks take {duration(before.max())} to reach MPI_Init."
        advice = (
            "Look at what runs before that call: a script, the reading of input, imports, or "
            "libraries that load from a slow file system."
        )
    else:
        evidence = f"MPI_Init itself takes {duration(whole - before.max())}."
        advice = "Do more work in each launch"
        if "pml" not in job.set_up.parameters and job.set_up.pml:
            named = Spelling.of(job).parameters({"pml": job.set_up.pml})
            advice += f", and keep Open MPI from trying other transports with {named}"
        advice += "."
    # What all ranks do alike is shortened only down to a usual start.
    yield Diagnosis(
        "start-up",
        "Start-up",
        guilty,
        evidence,
        advice,
        modelled=bool(common > lag),
        charges={"start_up": lag + common},
    )


def shut_down(job: Job, tree: LossTree) -> Iterator[Diagnosis]:
    if (seconds := tree.losses["shut_down"]) < _USUAL_SECONDS or job.unfinished:
        return
    ranks, place = listed(tree.breakdown.ranks), None
    evidence = f"MPI_Finalize takes {duration(seconds)} after the last rank has called it"
    advice = (
        "Look for a callback on MPI_COMM_SELF, or a library or tool that does its output there."
    )
    if code := code_of(job):
        callback = code.innermost(code.is_applications)
        in_callback = (
            (callback > code.entry) & (code.entry != EMPTY)
        ) | code.is_cut_off & code.has_place
        rows = in_callback[code.times.stack] & code.has_state(StackState.FINALIZING)
        rows &= ~code.has_state(StackState.OTHER_THREAD)
        if (spent := tree.activities.sampled(rows)).max() >= seconds / 2:
            ranks = listed(tree.breakdown.ranks[spent >= np.max(spent) / 2])
            place = place_of(job, rows, places=callback)
            evidence += f", in which {rank_list(ranks)} {agreeing(ranks, 'runs', 'run')} a callback"
            advice = "Shorten that callback, or share its work among the ranks."
    evidence += f"{in_place(job, place)}."
    found = Diagnosis(
        "shut-down", "Shut-down", ranks, evidence, advice, charges={"shut_down": seconds}
    )
    yield located(found, place, None)
