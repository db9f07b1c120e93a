"""The tables as C++ headers. They need no C++ runtime."""

import json
from collections.abc import Iterable, Mapping

from .options import COMPONENTS, OPTIONS, PROFILER
from .routines import PATTERNS, ROUTINES
from .stored import HEADERS, NUMBERS, SECTIONS, Layout

_TYPES = {"B": "uint8_t", "H": "uint16_t", "I": "uint32_t", "Q": "uint64_t"}
_TYPES |= {"i": "int32_t", "q": "int64_t"}
_OPTION_TYPES = {"switch": "on_off", "count": "count", "size": "size", "seconds": "seconds"}


def headers() -> dict[str, str]:
    bodies = {"stored.h": _stored(), "options.h": _options(), "patterns.h": _patterns()}
    return {
        name: "// Generated from the tables in spec/. Do not edit.\n#pragma once\n\n"
        "#include <array>\n#include <cstdint>\n\n// NOLINTBEGIN\n"
        f"namespace peerscope {{\n{body}}}\n// NOLINTEND\n"
        for name, body in bodies.items()
    }


def _block(opening: str, lines: Iterable[str], closing: str = "};") -> str:
    return "".join([f"{opening} {{\n", *(f"    {line}\n" for line in lines), f"{closing}\n"])


def _enum(name: str, numbers: Mapping[str, int]) -> str:
    base = "int32_t" if min(numbers.values()) < 0 else "uint32_t"
    return _block(f"enum class {name} : std::{base}", (f"{k} = {v}," for k, v in numbers.items()))


def _struct(name: str, layout: Layout, *constants: str) -> str:
    lines = [f"static constexpr {constant};" for constant in constants]
    for field in layout.fields:
        kind = _TYPES.get(field.code) or f"array<char, {field.code[:-1]}>"
        lines.append(f"std::{kind} {field.name};")
    check = (
        f'static_assert(sizeof({name}) == {layout.struct.size}, "stored.txt: it needs padding");'
    )
    return _block(f"struct {name}", lines) + check + "\n"


def _stored() -> str:
    parts = [_enum(name, numbers) for name, numbers in NUMBERS.items()]
    for name, header in HEADERS.items():
        magic = f"std::array<char, 8> magic_number{{{str(list(header.magic.decode()))[1:-1]}}}"
        version = f"std::uint32_t format_version = {header.version}"
        parts.append(_struct(f"{name.title()}Header", header, magic, version))
    for name, section in SECTIONS.items():
        if section.row:
            parts.append(_struct(section.row, section, f"Section section = Section::{name}"))
    numbers = {name: section.number for name, section in SECTIONS.items()}
    return _enum("Section", numbers) + f"namespace stored {{\n{''.join(parts)}}}\n"


def _options() -> str:
    parameters = [option for option in OPTIONS if option.group == COMPONENTS]
    settings = [option for option in OPTIONS if option.group == PROFILER and option.value == "1"]
    further = {option.parameter: option.value for option in OPTIONS if option.value != "1"}
    rows = (
        f'{{"{option.name}", OptionType::{_OPTION_TYPES.get(option.type, "text")}, '
        f'"{option.default}", {option.most or "INT64_MAX"}, '
        f'"{further.get(option.parameter, option.value)}"}},'
        for option in settings
    )
    return "".join(
        [
            _block(
                "struct Parameters",
                (
                    f"int {each.name} = {each.default};"
                    if each.type == "integer"
                    else f"char* {each.name} = const_cast<char*>(default_{each.name}); "
                    f"static constexpr const char* default_{each.name} = "
                    f"{json.dumps(each.default) if each.default else 'nullptr'};"
                    for each in parameters
                ),
            ),
            _block(
                "template <typename Visit>\nvoid for_each_parameter(Parameters& all, Visit visit)",
                (
                    f'visit("{each.name}", all.{each.name}, '
                    f"{json.dumps(each.help[0].upper() + each.help[1:])});"
                    for each in parameters
                ),
                "}",
            ),
            "namespace shim {\n",
            _block("enum class Option", (f"{option.name}," for option in settings)),
            "enum class OptionType { on_off, count, size, seconds, text };\n",
            "struct OptionInfo { const char* name; OptionType type; const char* fallback; "
            "std::int64_t most; const char* also_on; };\n",
            _block(
                f"inline constexpr std::array<OptionInfo, {len(settings)}> option_table{{",
                rows,
                "}};",
            ),
            "}\n",
        ]
    )


def _patterns() -> str:
    lines = (
        f"constexpr Pattern {key.lower()} = Pattern::{routine.pattern};"
        for key, routine in ROUTINES.items()
        if routine.pattern in PATTERNS and routine.form == "blocking"
    )
    enum = _block("enum class Pattern : std::uint8_t", (f"{each}," for each in ("none", *PATTERNS)))
    return f"namespace spec {{\n{enum}{_block('namespace pattern_of', lines, '}')}}}\n"
