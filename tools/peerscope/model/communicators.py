"""The communicators of a record: their names, and the peers that uniform counters stand for."""

from collections.abc import Sequence

import numpy as np

from peerscope.model.amounts import LIBRARY_COMMUNICATORS
from peerscope.model.arrays import Ints, compact
from peerscope.model.tables import EVERY_PEER, LIBRARY, NOBODY, Counters, Groups, Memberships


def by_name(memberships: Memberships, names: Sequence[str]) -> tuple[list[str], Ints]:
    """Their names, the library's own under one, and which each membership has."""
    used, which = compact(np.where(memberships.flags & LIBRARY, 0, memberships.name + 1))
    return [names[n - 1] if n else LIBRARY_COMMUNICATORS for n in used.tolist()], which.astype(
        np.int32
    )


def peer_ranges(
    uniform: Counters, memberships: Memberships, groups: Groups
) -> list[tuple[Ints, Ints]]:
    """The peers before the rank and after it, as ranges of `groups.members`."""
    start, stop = groups.bounds(memberships.peers[uniform.membership])
    own = start + memberships.position[uniform.membership]
    before = np.where(uniform.peer == EVERY_PEER, np.clip(own, start, stop), start)
    after = np.where(uniform.peer == NOBODY, stop, np.clip(own + 1, start, stop))
    return [(start, before), (after, stop)]


def fan_out(uniform: Counters, memberships: Memberships, groups: Groups) -> tuple[Ints, Ints]:
    """How many processes each uniform counter stands for, in this job and in others."""
    before, after = peer_ranges(uniform, memberships, groups)
    own = groups.count_own(*before) + groups.count_own(*after)
    return own, before[1] - before[0] + after[1] - after[0] - own
