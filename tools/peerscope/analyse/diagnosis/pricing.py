"""What a fault in the traffic costs."""

from dataclasses import replace

from peerscope.analyse.diagnosis.entry import Diagnosis
from peerscope.analyse.loss_tree import LossTree
from peerscope.analyse.network import SLOWEST

# Less than this is never worth acting on, however lopsided.
NOTABLE_BYTES = 1_000_000


def priced(
    found: Diagnosis,
    tree: LossTree | None,
    typical: float,
    *,
    remains: float | None = None,
    in_proportion_to: float | None = None,
) -> Diagnosis:
    """With its claim on the time that the transfers took. Without times, it has none.

    `typical` is the saving on typical hardware. If the traffic at fault is all that matters, the
    saving is measured: it is that time less what `remains` after the cure. Otherwise it is the part
    of that time that `typical` is `in_proportion_to`.
    """
    if tree is None:
        return found
    transfer, modelled = tree.losses["transfer"], True
    if tree.is_crowded:
        # The times are mostly of waiting for a processor, so judge the job as it would be without.
        lost = typical
    elif remains is not None:
        lost = min(transfer - remains, SLOWEST * typical)
        modelled = found.modelled or lost == SLOWEST * typical or remains > lost / 4
    else:
        whole = max(in_proportion_to or typical, typical, 1e-12)
        lost = min(transfer, SLOWEST * whole) * typical / whole
    return replace(found, modelled=bool(modelled), charges={"transfer": float(lost)})
