"""Reads the routines and predefined objects that a preprocessed mpi.h declares."""

import re
from dataclasses import dataclass

_ATTRIBUTE = re.compile(r'__attribute__\s*\(\((?:"[^"]*"|[^()"]|\((?:"[^"]*"|[^()"])*\))*\)\)')
_PROTOTYPE = re.compile(r"(\w+)\s+(MPIX?_[A-Z][a-z_]\w*)\s*\(([^()]*)\)\s*;")
_PARAMETER = re.compile(r"(.*?[\s*])\w+\s*((?:\[\w*\]\s*)*)")
_PREDEFINED = re.compile(r"^#define MPI\w+ .*OMPI_PREDEFINED_GLOBAL\(\s*\w+\s*,\s*(\w+)", re.M)


@dataclass(frozen=True)
class Parameter:
    base: str
    dimensions: str = ""

    @property
    def kind(self) -> str:
        """The type without const or spaces, and with arrays as pointers: `MPI_Status*`."""
        return re.sub(r"\bconst\b|\s", "", self.base) + "*" * self.dimensions.count("[")

    def declare(self, name: str) -> str:
        return f"{self.base}{name}{self.dimensions}"


@dataclass(frozen=True)
class Prototype:
    name: str
    result: str
    parameters: tuple[Parameter, ...]
    variadic: bool


def prototypes(header: str) -> list[Prototype]:
    code = _ATTRIBUTE.sub("", re.sub(r"^#.*", "", header, flags=re.M))
    found = {}
    for result, name, inside in _PROTOTYPE.findall(code):
        words = [" ".join(word.split()) for word in inside.split(",")]
        parameters = tuple(_parameter(name, word) for word in words if word not in ("void", "..."))
        found[name] = Prototype(name, result, parameters, "..." in words)
    # The few extensions without a PMPI twin only tell how Open MPI was built.
    twins = set(re.findall(r"\bP(MPIX?_\w+)", code))
    return [prototype for name, prototype in found.items() if name in twins]


def predefined_objects(header: str) -> list[str]:
    """The variables in libmpi behind MPI_COMM_WORLD, MPI_INT and their like."""
    return sorted(set(_PREDEFINED.findall(header)))


def _parameter(routine: str, declaration: str) -> Parameter:
    match = _PARAMETER.fullmatch(declaration)
    if match is None:
        raise ValueError(f"mpi.h: cannot read the parameter '{declaration}' of {routine}")
    return Parameter(match[1], match[2])
