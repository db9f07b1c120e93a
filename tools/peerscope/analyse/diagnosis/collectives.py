"""Collectives whose algorithm sends too much, or sends it all through one rank."""

from collections.abc import Iterator

import numpy as np

from peerscope.analyse import summary
from peerscope.analyse.algorithms import chief
from peerscope.analyse.code import code_of
from peerscope.analyse.diagnosis.algorithms import LEAN, advice
from peerscope.analyse.diagnosis.entry import Diagnosis, listed
from peerscope.analyse.diagnosis.hot_spots import FEWEST_RANKS
from peerscope.analyse.diagnosis.places import located, place_of, stretch_of_rows
from peerscope.analyse.diagnosis.pricing import NOTABLE_BYTES, priced
from peerscope.analyse.diagnosis.spelling import Spelling
from peerscope.analyse.loss_tree import LossTree
from peerscope.analyse.network import Network
from peerscope.model import Job
from peerscope.model.loads import BYTES, ENDS, Loads
from peerscope.wording import percent, size

_AMPLIFIED_RATIO = 2.5
_LEAST_SHARE = 0.1  # of all bytes
_FUNNEL_RATIO = 2.9
# Below this, fewer steps are worth more bytes.
_LARGE_MESSAGE = 16384

# The root of these must handle all the data, whatever the algorithm.
_FUNNELS = ("MPI_Gather", "MPI_Scatter")


def collective_algorithms(job: Job, tree: LossTree | None) -> Iterator[Diagnosis]:
    total = summary.sent_bytes(summary.traffic(job))
    for cause in summary.causes(job):
        sent, asked = cause.sent.bytes, cause.asked_bytes
        if not asked or cause.name not in LEAN or sent < max(NOTABLE_BYTES, _LEAST_SHARE * total):
            continue
        if tree and sent < _LARGE_MESSAGE * cause.sent.messages:
            continue
        loads = _sent_for(job, cause.name)
        load = np.maximum(*(loads.by_rank(end, BYTES) for end in ENDS))
        ranks, rank = listed(np.flatnonzero(load)), int(load.argmax())
        lean = LEAN[cause.name].times_asked * asked
        served = chief(job.algorithms.served, cause.name)
        by, named = (f" by {served.server}", f", {served.server},") if served else ("", "")
        if sent >= _AMPLIFIED_RATIO * asked:
            evidence = (
                f"{size(asked)} asked for, {size(sent)} sent{by} ({sent / asked:.1f} times as "
                "much, "
                f"{percent(sent, total)} of all bytes)."
            )
            kept = lean / sent
        elif (
            len(ranks) >= FEWEST_RANKS
            and cause.name not in _FUNNELS
            and load[rank] >= _FUNNEL_RATIO * (usual := np.median(load[ranks]))
        ):
            evidence = (
                f"Its algorithm{named} passes {size(load[rank])} through rank {rank}, "
                f"{load[rank] / usual:.1f} times as much as through most others."
            )
            ranks, kept = [rank], usual / load[rank]
        else:
            continue
        cure = advice(cause.name, job.set_up.parameters, Spelling.of(job), served)
        found = Diagnosis("collective-algorithm", cause.name, ranks, evidence, cure)
        network = Network.of(job)
        seconds, whole = network.seconds(job, loads).max(), network.longest(job)
        found = priced(found, tree, float(seconds * (1 - kept)), in_proportion_to=whole)
        rows = code.rows_in(cause.name.__eq__) if (code := code_of(job)) else None
        yield located(found, place_of(job, rows), stretch_of_rows(job, rows))


def _sent_for(job: Job, routine: str) -> Loads:
    named = np.array([name == routine for name in job.totals.names])
    return job.totals.loads(job.totals.traffic(["internal"], only=lambda rows: named[rows.cause]))
