"""Joins routines.txt, which says what routines mean, with the prototypes of mpi.h."""

from dataclasses import dataclass, field, replace

from header import Prototype

_FORMS = ("blocking", "nonblocking", "persistent")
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


@dataclass(frozen=True)
class Routine:
    key: str
    """The name without MPI_ or MPIX_."""
    base: str
    family: str = "other"
    form: str = "blocking"
    volume: str = "none"
    roles: dict[str, int] = field(default_factory=dict)
    """The position of the parameter that plays each role."""
    prototype: Prototype | None = None
    """None if this Open MPI lacks the routine."""

    @property
    def name(self) -> str:
        return self.prototype.name if self.prototype else f"MPI_{self.key}"

    def first_of(self, *roles: str) -> int | None:
        return next((self.roles[role] for role in roles if role in self.roles), None)


def routines(table: str, prototypes: list[Prototype]) -> list[Routine]:
    known = {}
    for line in table.splitlines():
        if line.strip() and not line.startswith("#"):
            known.update({routine.key: routine for routine in _read_line(line)})
    for prototype in prototypes:
        key = prototype.name.split("_", 1)[1]
        known[key] = _with_prototype(known.get(key, Routine(key, key)), prototype)
    return list(known.values())


def _read_line(line: str) -> list[Routine]:
    names, family, volume, *words = line.split()
    if family in ("barrier", "one_to_all", "all_to_one", "all_to_all", "scan"):
        family = "collective"
    family = family.removesuffix("s")
    if names.endswith("*"):
        names = f"{names[:-1]}/I{names[:-1].lower()}/{names[:-1]}_init"
    roles = {}
    for position, word in enumerate(words):
        if word in ("buffer", "count", "type"):
            roles.update({f"send_{word}": position, f"receive_{word}": position})
        elif word != "-":
            roles[word] = position
    keys = names.split("/")
    base = next(key for key in keys if key)
    return [
        Routine(key, base, family, form, _volume_of(volume, form), roles)
        for key, form in zip(keys, _FORMS, strict=False)
        if key
    ]


def _volume_of(volume: str, form: str) -> str:
    # Only a blocking receive knows how much arrived.
    return "fetched" if volume == "received" and form != "blocking" else volume


def _with_prototype(routine: Routine, prototype: Prototype) -> Routine:
    if any(position >= len(prototype.parameters) for position in routine.roles.values()):
        raise ValueError(f"routines.txt: {prototype.name} has fewer parameters in mpi.h")
    by_type = dict(_ROLE_OF_TYPE)
    if routine.family in _FAMILIES_WITH_STATUS:
        by_type["MPI_Status*"] = "statuses"
    roles = dict(routine.roles)
    for position, parameter in enumerate(prototype.parameters):
        if position not in routine.roles.values() and parameter.kind in by_type:
            roles.setdefault(by_type[parameter.kind], position)
    return replace(routine, roles=roles, prototype=prototype)
