"""Writes the wrappers' signatures. dispatch/wrapper.h has what they do."""

import re

from header import Prototype
from spec.routines import Routine

_C_ONLY = re.compile(r"T_.*|.*_(c2f|f2c|c2f08|f082c|toint|fromint)")
_FORTRAN_PARAMETERS = {"Init": 0, "Init_thread": 2, "Info_create_env": 1}
_WITH_CPTR_TWIN = ("Alloc_mem", "Win_allocate", "Win_allocate_shared", "Win_shared_query")

# A program's own function may be called mpi_init. It must get all its argument registers.
_REGISTER_ARGUMENTS = 6


def c_wrapper(routine: Routine, prototype: Prototype) -> str:
    names = [f"a{position}" for position in range(len(prototype.parameters))]
    declared = [p.declare(name) for p, name in zip(prototype.parameters, names, strict=True)]
    lines = []
    if prototype.variadic:
        declared.append("...")
        lines.append(f"PEERSCOPE_NEXT_VARIADIC(extra, {names[-1]});")
        names.append("extra")
    lines.append(_body(routine, "c", len(names), prototype.result, names))
    return _function(f"{prototype.result} {prototype.name}({', '.join(declared)})", lines)


def fortran_wrapper(routine: Routine, prototype: Prototype, language: str, has_f08ts: bool) -> str:
    if _C_ONLY.fullmatch(routine.key) or (routine.key.endswith("_c") and language == "fortran"):
        return ""
    _, total = fortran_parameters(routine, prototype)
    names = [f"a{position}" for position in range(max(total, _REGISTER_ARGUMENTS))]
    result = "double" if prototype.result == "double" else "Word"
    lines = [_body(routine, language, total, result, names)]
    main, *aliases = _fortran_names(routine, prototype, language, has_f08ts)
    signature = f"({', '.join(f'Word {name}' for name in names)})"
    text = _function(f"{result} {main}{signature}", lines)
    return text + "".join(f"PEERSCOPE_ALIAS({alias}, {main});\n" for alias in aliases)


def fortran_parameters(routine: Routine, prototype: Prototype) -> tuple[int, int]:
    """How many parameters come before IERROR, and how many there are with the hidden lengths."""
    if routine.key in _FORTRAN_PARAMETERS:
        return _FORTRAN_PARAMETERS[routine.key], _FORTRAN_PARAMETERS[routine.key] + 1
    visible = len(prototype.parameters)
    if prototype.result != "int" or prototype.variadic:
        return visible, visible
    strings = sum(parameter.kind.startswith("char*") for parameter in prototype.parameters)
    return visible, visible + 1 + strings


def _fortran_names(
    routine: Routine, prototype: Prototype, language: str, has_f08ts: bool
) -> list[str]:
    stems = [prototype.name + ("_f08" if language == "fortran08" else "")]
    if language == "fortran" and routine.key in _WITH_CPTR_TWIN:
        stems.append(prototype.name + "_cptr")
    if (
        language == "fortran08"
        and has_f08ts
        and any(p.kind == "void*" for p in prototype.parameters)
    ):
        stems.append(prototype.name + "_f08ts")
    names = []
    for stem in stems:
        names += [stem.lower() + "_", stem.lower(), stem.lower() + "__", stem.upper()]
        if language == "fortran":
            names += [stem + "_f", stem + "_f08"]
    return names


def _body(routine: Routine, language: str, used: int, result: str, names: list[str]) -> str:
    constants = f"Routine::{routine.key}, Language::{language}, {used}, {result}"
    return f"return wrap<{constants}>({', '.join(names)});"


def _function(signature: str, lines: list[str]) -> str:
    body = "".join(f"    {line}\n" for line in lines)
    return f"\nPEERSCOPE_EXPORT {signature} {{\n{body}}}\n"
