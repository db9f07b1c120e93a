"""What a fault in the traffic costs."""

from collections.abc import Iterator
from dataclasses import replace

from peerscope.analyse.diagnosis.budget import NOTABLE_SHARE, Budget
from peerscope.analyse.diagnosis.entry import Diagnosis

# Less than this is never worth acting on, however lopsided.
NOTABLE_BYTES = 1_000_000
# Time in MPI beyond so many times the typical is waiting, and has another cause.
SLOWEST = 6


def priced(
    found: Diagnosis,
    budget: Budget | None,
    typical: float,
    *,
    remains: float | None = None,
    in_proportion_to: float | None = None,
    share: float = NOTABLE_SHARE,
    outside: float = 0.0,
) -> Iterator[Diagnosis]:
    """Yields the diagnosis with its cost, unless that is small. Without times, it has none.

    `typical` is the saving on typical hardware. If the traffic at fault is all that matters, the
    saving is measured: it is the time in MPI less what `remains` after the cure. Otherwise it is
    the part of that time that `typical` is `in_proportion_to`. `outside` is saved in the ranks'
    work.
    """
    if budget is None:
        yield found
        return
    length, modelled = budget.seconds, True
    if budget.is_crowded:
        # The times are mostly of waiting for a processor, so judge the job as it would be without.
        lost, length = typical, float(budget.work.max()) + typical
    elif remains is not None:
        lost = min(budget.transfer - remains, SLOWEST * typical)
        modelled = found.modelled or lost == SLOWEST * typical
    else:
        whole = max(in_proportion_to or typical, typical, 1e-12)
        lost = min(budget.transfer, SLOWEST * whole) * typical / whole
    lost, outside = min(lost, budget.transfer), min(outside, float(budget.work.min()))
    if lost > 0 and lost + outside >= share * length:
        budget.work = budget.work - outside
        budget.has_fast_links |= found.code == "slow-transport"
        total = budget.take_transfer(lost) + outside
        yield replace(found, seconds_lost=float(total), modelled=bool(modelled or outside > 0))
