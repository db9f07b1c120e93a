"""Joins spec/routines.txt, which says what routines mean, with the prototypes of mpi.h."""

from dataclasses import replace

from header import Prototype
from spec.routines import ROUTINES, Routine, routine_named

_ROLE_OF_TYPE = {
    "MPI_Comm": "comm",
    "MPI_Comm*": "new_comm",
    "MPI_Win": "window",
    "MPI_Win*": "new_window",
    "MPI_File": "file",
    "MPI_File*": "new_file",
    "MPI_Message*": "new_message",
    "MPI_Request*": "new_request",
    "MPI_Group": "group",
    "MPI_Op": "op",
}
_FAMILIES_WITH_STATUS = ("receive", "send_receive", "probe", "wait", "test")

# The prototype is None if this Open MPI lacks the routine.
Table = list[tuple[Routine, Prototype | None]]


def join(prototypes: list[Prototype]) -> Table:
    known: dict[str, tuple[Routine, Prototype | None]]
    known = {key: (routine, None) for key, routine in ROUTINES.items()}
    for prototype in prototypes:
        routine = routine_named(prototype.name)
        known[routine.key] = _with_roles_by_type(routine, prototype), prototype
    return list(known.values())


def _with_roles_by_type(routine: Routine, prototype: Prototype) -> Routine:
    if any(position >= len(prototype.parameters) for position in routine.roles.values()):
        raise ValueError(f"routines.txt: {prototype.name} has fewer parameters in mpi.h")
    by_type = dict(_ROLE_OF_TYPE)
    if routine.family in _FAMILIES_WITH_STATUS:
        by_type["MPI_Status*"] = "statuses"
    roles = dict(routine.roles)
    for position, parameter in enumerate(prototype.parameters):
        if position not in routine.roles.values() and parameter.kind in by_type:
            roles.setdefault(by_type[parameter.kind], position)
    return replace(routine, roles=roles)
