"""Names under which a communicator can be found again in another run.

Open MPI calls an unnamed communicator "MPI COMMUNICATOR 4 SPLIT FROM 3". Both numbers depend on
what else was alive at the time. How it was made does not.
"""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from peerscope.model import Record
from peerscope.model.amounts import LIBRARY_COMMUNICATORS
from peerscope.model.arrays import Ints, count_within, distinct, run_starts
from peerscope.model.tables import FREED, LIBRARY, UNKNOWN
from peerscope.wording import rank_list

FOLDED = "(further communicators)"
_LAST_ORDINAL = 8

# As Open MPI 4.1 and 5.0 write them. The latter may print a number in hexadecimal.
_DEFAULT_NAME = re.compile(
    r"MPI[ _](?:INTER)?COMM(?:UNICATOR)? (?P<number>\d{1,10}|0x[0-9a-f]{1,32})"
    r"(?: (?P<how>[A-Z_]+))?(?P<parent> FROM \w+)?"
)


@dataclass(frozen=True)
class Role:
    """What a communicator is to a rank, whatever the size of the job."""

    family: str  # such as "row *": names that differ only in digits come and go with the size
    name: str  # the family, unless it has only one name


def _origin(name: str) -> tuple[str, int] | None:
    """How an unnamed communicator was made, and its number. None if it has a name."""
    if not name:
        return "unnamed", 0
    if not (parts := _DEFAULT_NAME.fullmatch(name)):
        return None
    how = parts["how"] or ("from_group" if parts["parent"] else "topology")
    return how.lower(), int(parts["number"], 16 if "x" in parts["number"] else 10)


def has_folded(record: Record) -> bool:
    return FOLDED in record.communicators[0]


def by_members(record: Record, fold_freed: bool) -> Record:
    """The record with unnamed communicators called as "(split: ranks 0-3)".

    Those that were made in one way and have the same members become one.
    """
    memberships = record.memberships
    used = np.flatnonzero(record.sums.is_used)
    rows = memberships.take(used)
    keys, which = distinct(rows.name, rows.local, rows.peers, rows.flags & FREED)

    def label(name: int, local: int, peers: int, freed: int) -> str:
        if freed and fold_freed:
            return FOLDED
        if (origin := _origin(record.names[name])) is None:
            return record.names[name]
        groups = (_members(record, group) for group in dict.fromkeys((local, peers)))
        return f"({origin[0]}: {' with '.join(groups)})"

    names = {name: position for position, name in enumerate(record.names)}
    positions = np.array([names.setdefault(label(*key), len(names)) for key in keys], np.int64)
    renamed = memberships.name.copy()
    renamed[used] = positions[which]
    return record.renamed(list(names), renamed)


def _members(record: Record, group: int) -> str:
    if group == UNKNOWN:
        return "members not recorded"
    members = np.unique(record.groups[group])
    own = members[members >= 0]
    steps = np.unique(np.diff(own))
    if not len(own):
        return "another job"
    if len(steps) == 1 and len(own) > 2:
        text = f"ranks {own[0]}-{own[-1]}" + (f" by {steps[0]}" if steps[0] > 1 else "")
    elif (text := rank_list(own)).endswith("more"):
        # Two long lists may begin alike.
        text += f", {zlib.crc32(own.astype('<i4').tobytes()):08x}"
    return text if len(own) == len(members) else f"{text} and another job"


def roles(record: Record) -> tuple[Sequence[Role], Ints]:
    """The roles, one of each family, and which each membership has.

    Members change with the size of the job, so a rank's unnamed communicators of one origin are
    counted in the order of their numbers: "(split 1)" may be its row and "(split 2)" its column.
    """
    memberships = record.memberships
    origins = [_origin(name) for name in record.names]
    order = {one: at for at, one in enumerate(sorted({one for one in origins if one}))}
    ways = sorted({how for how, _ in order})
    way = np.array([ways.index(one[0]) if one else -1 for one in origins])[memberships.name]
    number = np.array([order[one] if one else -1 for one in origins])[memberships.name]

    library = memberships.flags & LIBRARY != 0
    unnamed = (way >= 0) & ~library
    keys, key_of = distinct(memberships.rank[unnamed], way[unnamed], number[unnamed])
    starts = run_starts(*np.array(keys, np.int64).reshape(-1, 3).T[:2])
    ordinal = np.zeros(len(memberships), np.int64)
    ordinal[unnamed] = 1 + count_within(np.diff(starts, append=len(keys)))[key_of]

    def role(ordinal: int, what: int) -> Role:
        if ordinal:
            name = f"({ways[what]} {ordinal}{' and later' * (ordinal == _LAST_ORDINAL)})"
            return Role(name, name)
        name = record.names[what] if what >= 0 else LIBRARY_COMMUNICATORS
        return Role(re.sub(r"\d+", "*", name), name)

    what = np.select([library, unnamed], [-1, way], memberships.name)
    found, which = distinct(np.minimum(ordinal, _LAST_ORDINAL), what)
    each = [role(*key) for key in found]
    families: dict[str, Role] = {}
    for one in each:
        families[one.family] = Role(one.family, one.family) if one.family in families else one
    positions = {family: at for at, family in enumerate(families)}
    return list(families.values()), np.array([positions[one.family] for one in each], int)[which]
