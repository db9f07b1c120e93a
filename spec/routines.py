"""What the MPI routines mean, from routines.txt. It needs no mpi.h."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from .tables import text_of

FORMS = ("blocking", "nonblocking", "persistent")
PATTERNS = ("barrier", "one_to_all", "all_to_one", "all_to_all", "scan", "neighbours")


@dataclass(frozen=True)
class Routine:
    key: str  # the name without MPI_ or MPIX_
    base: str  # the key of its blocking form, or of its only one
    family: str = "other"
    pattern: str = "none"  # one of PATTERNS for a collective
    form: str = "blocking"
    volume: str = "none"
    roles: Mapping[str, int] = field(default_factory=dict)  # the position of each one's parameter


def read(text: str) -> dict[str, Routine]:
    """By key, in the order of the text."""
    lines = (line for line in text.splitlines() if line.strip() and not line.startswith("#"))
    return {routine.key: routine for line in lines for routine in _forms(*line.split())}


def routine_named(name: str) -> Routine:
    """Of a name like MPI_Ibcast or MPIX_Bcast_init. One without a line is in the family `other`."""
    key = name.removeprefix("MPI_").removeprefix("MPIX_")
    # A form for large counts means what the ordinary one does.
    if (ordinary := key.removesuffix("_c")) != key:
        return replace(routine_named(ordinary), key=key)
    return ROUTINES.get(key) or Routine(key, key)


def _forms(names: str, family: str, volume: str, *words: str) -> Iterator[Routine]:
    pattern = "none"
    if family in PATTERNS:
        pattern, family = family, "neighbour" if family == "neighbours" else "collective"
    if names.endswith("*"):
        names = f"{names[:-1]}/I{names[:-1].lower()}/{names[:-1]}_init"
    roles = {}
    for position, word in enumerate(words):
        if word in ("buffer", "count", "type"):
            roles.update({f"send_{word}": position, f"receive_{word}": position})
        elif word != "-":
            roles[word] = position
    keys = {form: key for form, key in zip(FORMS, names.split("/"), strict=False) if key}
    base = next(iter(keys.values()))
    for form, key in keys.items():
        # Only a blocking receive knows how much arrived.
        known = "fetched" if volume == "received" and form != "blocking" else volume
        yield Routine(key, base, family, pattern, form, known, roles)


ROUTINES = read(text_of("routines.txt"))
