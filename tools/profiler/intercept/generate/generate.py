"""Generates the profiler's routine table and wrappers: generate.py FOLDER ROUTINES < preprocessed-mpi.h"""

import sys
from pathlib import Path

from header import predefined_objects, prototypes
from table import Routine, routines
from wrappers import c_wrapper, fortran_parameters, fortran_wrapper

_NOTICE = "// Generated from routines.txt and mpi.h by generate.py. Do not edit.\n"


def names_header(table: list[Routine], objects: list[str]) -> str:
    keys = "".join(f"    {routine.key},\n" for routine in table)
    fields = "".join(f"    X({name}) \\\n" for name in objects)
    redirections = "".join(
        f"#define P{routine.name} PEERSCOPE_PMPI({routine.name}, {routine.key})\n"
        for routine in table
        if routine.prototype
    )
    return (
        "#pragma once\n\n#include <cstddef>\n#include <cstdint>\n\nnamespace peerscope::shim {\n"
        f"enum class Routine : std::uint16_t {{\n{keys}}};\n"
        f"constexpr std::size_t routine_count = {len(table)};\n}}\n\n"
        f"#define PEERSCOPE_PREDEFINED_OBJECTS(X) \\\n{fields}\n{redirections}"
    )


def routine_table(table: list[Routine]) -> str:
    rows = ""
    for routine in table:
        roles = ", ".join(f"{{Role::{role}, {at}}}" for role, at in routine.roles.items())
        visible, total = (
            fortran_parameters(routine, routine.prototype) if routine.prototype else (0, 0)
        )
        rows += (
            f'    {{"{routine.name}", Routine::{routine.base}, Family::{routine.family}, '
            f"Form::{routine.form}, Volume::{routine.volume}, "
            f"{visible if total > visible else -1}, positions_of({{{roles}}})}},\n"
        )
    return (
        '#include "tools/profiler/core/routine.h"\n\nnamespace peerscope::shim {\n'
        f"const std::array<RoutineInfo, routine_count> routine_table{{{{\n{rows}}}}};\n}}\n"
    )


def wrapper_source(wrappers: list[str]) -> str:
    return (
        '#include "tools/profiler/core/wrapper.h"\n\n'
        '#pragma GCC diagnostic ignored "-Wdeprecated-declarations"\n\n'
        f'using namespace peerscope::shim;\n\nextern "C" {{\n{"".join(wrappers)}}}\n'
    )


def main() -> None:
    header = sys.stdin.read()
    table = routines(Path(sys.argv[2]).read_text(), prototypes(header))
    present = [(routine, routine.prototype) for routine in table if routine.prototype]
    if not present:
        sys.exit("generate.py: the input declares no MPI routine")
    files = {
        "names.h": names_header(table, predefined_objects(header)),
        "routines.cpp": routine_table(table),
        "c.cpp": wrapper_source([c_wrapper(*each) for each in present]),
    }
    for language in ("fortran", "fortran08"):
        wrappers = [fortran_wrapper(*each, language) for each in present]
        files[f"{language}.cpp"] = wrapper_source(wrappers)
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(_NOTICE + text)
    (folder / "routines.txt").write_text("".join(f"{routine.name}\n" for routine, _ in present))


if __name__ == "__main__":
    main()
