"""Writes the wrappers. Each tries the fast path of core/wrapper.h before the general one."""

import re

from header import Prototype
from table import Routine

# Besides the family `control`, these change what the fast path has cached.
_NEVER_FAST = ("Comm_free", "Comm_disconnect", "Type_commit", "Type_free")
_C_ONLY = re.compile(r"T_.*|.*_(c2f|f2c|c2f08|f082c)")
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
    arguments = ", ".join(names)
    lines.append(f"FastCall<Language::c> call(Routine::{routine.key});")
    conditions = _conditions(routine)
    if conditions is not None:
        forward = f"call.next<decltype({prototype.name})>()({arguments})"
        finish = "finish" if routine.volume == "none" else "finish_with_bytes"
        lines += _fast_path(routine, conditions, [f"return call.{finish}({forward});"])
    lines.append("call.divert(__builtin_return_address(0));")
    lines.append(f"return general_call<{prototype.result}>({arguments});")
    return _function(f"{prototype.result} {prototype.name}({', '.join(declared)})", lines)


def fortran_wrapper(routine: Routine, prototype: Prototype, language: str) -> str:
    if _C_ONLY.fullmatch(routine.key):
        return ""
    visible, total = fortran_parameters(routine, prototype)
    names = [f"a{position}" for position in range(max(total, _REGISTER_ARGUMENTS))]
    result = "double" if prototype.result == "double" else "Word"
    lines = [f"FastCall<Language::{language}> call(Routine::{routine.key});"]
    conditions = _conditions(routine)
    if conditions is not None:
        forward = f"call.forward<{result}>({', '.join(names[:total])})"
        if routine.volume == "none":
            steps = [f"return call.finish({forward});"]
        else:
            error = names[visible]
            steps = [f"return call.finish_with_bytes({forward}, {error});"]
        lines += _fast_path(routine, conditions, steps)
    lines.append("call.divert(__builtin_return_address(0));")
    lines.append(f"return general_call<{result}>({', '.join(names)});")

    main, *aliases = _fortran_names(routine, language)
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


def _fortran_names(routine: Routine, language: str) -> list[str]:
    stems = [routine.name + ("_f08" if language == "fortran08" else "")]
    if language == "fortran" and routine.key in _WITH_CPTR_TWIN:
        stems.append(routine.name + "_cptr")
    names = []
    for stem in stems:
        names += [stem.lower() + "_", stem.lower(), stem.lower() + "__", stem.upper()]
        if language == "fortran":
            names += [stem + "_f", stem + "_f08"]
    return names


def _conditions(routine: Routine) -> list[str] | None:
    """What must hold for the fast path to get the bytes right; None if it never can."""
    roles = {role: f"a{position}" for role, position in routine.roles.items()}
    side = "receive" if routine.volume in ("fetched", "scattered", "shares") else "send"
    if routine.family == "control" or routine.key in _NEVER_FAST:
        return None
    if routine.volume in ("none", "received"):
        return []
    if routine.volume == "partitions" or f"{side}_counts" in roles:
        return None
    if routine.family == "neighbour" and routine.volume == "exchanged":
        return None
    conditions = []
    peer = routine.first_of("destination", "source", "target", "root")
    if routine.volume in ("gathered", "scattered", "exchanged"):
        conditions.append(f"!call.in_place({roles[f'{side}_buffer']})")
        if peer is not None:
            conditions.append(f"call.integer(a{peer}) >= 0")
    elif peer is not None:
        conditions.append(f"call.integer(a{peer}) != MPI_PROC_NULL")
    count = f"call.integer({roles[f'{side}_count']})" if f"{side}_count" in roles else "1"
    conditions.append(f"call.measure({count}, {roles[f'{side}_type']})")
    if routine.volume in ("exchanged", "shares"):
        conditions.append(f"call.for_each_rank({roles['comm']})")
    return conditions


def _fast_path(routine: Routine, conditions: list[str], last_steps: list[str]) -> list[str]:
    described = {
        "handle": routine.first_of("comm", "window"),
        "peer": routine.first_of("source", "destination", "target", "root"),
        "tag": routine.first_of("receive_tag", "send_tag"),
    }
    steps = [f"call.set_{what}(a{at});" for what, at in described.items() if at is not None]
    if routine.volume == "received":
        steps.append(f"call.measure_by_status(a{routine.roles['statuses']});")
    steps += ["call.start();", *last_steps]
    test = " && ".join(f"PEERSCOPE_HOLDS({each})" for each in ["call.open()", *conditions])
    return [f"if ({test}) {{", *(f"    {step}" for step in steps), "}"]


def _function(signature: str, lines: list[str]) -> str:
    body = "".join(f"    {line}\n" for line in lines)
    return f"\nPEERSCOPE_EXPORT {signature} {{\n{body}}}\n"
