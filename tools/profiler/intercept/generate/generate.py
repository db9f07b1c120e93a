"""Generates the profiler's routine table and wrappers: generate.py FOLDER < preprocessed-mpi.h"""

import sys
from pathlib import Path

from header import predefined_objects, prototypes
from table import Table, join
from wrappers import c_wrapper, fortran_parameters, fortran_wrapper

_NOTICE = "// Generated from routines.txt and mpi.h by generate.py. Do not edit.\n"


def _has_f08ts(table: Table) -> bool:
    """Whether mpi_f08 may pass buffers as descriptors, which came with the large counts."""
    return any(routine.key.endswith("_c") for routine, _ in table)


def names_header(table: Table, objects: list[str]) -> str:
    keys = "".join(f"    {routine.key},\n" for routine, _ in table)
    fields = "".join(f"    X({name}) \\\n" for name in objects)
    redirections = "".join(
        f"#define P{prototype.name} PEERSCOPE_PMPI({prototype.name}, {routine.key})\n"
        for routine, prototype in table
        if prototype
    )
    return (
        "#pragma once\n\n#include <cstddef>\n#include <cstdint>\n\n"
        '#include "tools/profiler/intercept/installed_mpi.h"\n\nnamespace peerscope::shim {\n'
        f"enum class Routine : std::uint16_t {{\n{keys}}};\n"
        f"constexpr std::size_t routine_count = {len(table)};\n"
        f"constexpr bool may_have_f08ts = {str(_has_f08ts(table)).lower()};\n}}\n\n"
        f"#define PEERSCOPE_PREDEFINED_OBJECTS(X) \\\n{fields}\n{redirections}"
    )


def routine_rows(table: Table) -> str:
    rows = ""
    for routine, prototype in table:
        name = prototype.name if prototype else f"MPI_{routine.key}"
        roles = ", ".join(f"{{Role::{role}, {at}}}" for role, at in routine.roles.items())
        visible, total = fortran_parameters(routine, prototype) if prototype else (0, 0)
        parameters = enumerate(prototype.parameters if prototype else ())
        by_value = sum(1 << at for at, parameter in parameters if "*" not in parameter.kind)
        rows += (
            f'{{"{name.removesuffix("_c")}", {str(name.endswith("_c")).lower()}, '
            f"Routine::{routine.base}, Family::{routine.family}, "
            f"Pattern::{routine.pattern}, Form::{routine.form}, Volume::{routine.volume}, "
            f"{visible if total > visible else -1}, {by_value}, positions_of({{{roles}}})}},\n"
        )
    return rows


def wrapper_source(wrappers: list[str]) -> str:
    return (
        '#include "tools/profiler/dispatch/wrapper.h"\n\n'
        '#pragma GCC diagnostic ignored "-Wdeprecated-declarations"\n\n'
        f'using namespace peerscope::shim;\n\nextern "C" {{\n{"".join(wrappers)}}}\n'
    )


def main() -> None:
    header = sys.stdin.read()
    table = join(prototypes(header))
    present = [(routine, prototype) for routine, prototype in table if prototype]
    if not present:
        sys.exit("generate.py: the input declares no MPI routine")
    files = {
        "names.h": names_header(table, predefined_objects(header)),
        "routines.inc": routine_rows(table),
        "c.cpp": wrapper_source([c_wrapper(*each) for each in present]),
    }
    languages = ("fortran", "fortran08")
    has_f08ts = _has_f08ts(table)
    fortran = [fortran_wrapper(*each, one, has_f08ts) for each in present for one in languages]
    files["fortran.cpp"] = wrapper_source(fortran)
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(_NOTICE + text)
    (folder / "routines.txt").write_text("".join(f"{each.name}\n" for _, each in present))


if __name__ == "__main__":
    main()
