"""The manual's tables. Each follows a line like `<!-- spec: fields groups -->` in its page."""

import re
from collections.abc import Callable, Iterable, Sequence

from .options import OPTIONS
from .stored import HEADERS, SECTIONS, STORED

_Rows = Iterable[Sequence[object]]


def refreshed(page: str) -> str:
    def table(found: re.Match[str]) -> str:
        heading, *rows = _TABLES[found[2]](*found[3].split())
        lines = [_line(heading), "|---" * len(heading) + "|\n", *map(_line, rows)]
        return found[1] + "".join(lines)

    return re.sub(r"^(<!-- spec: (\w+)(.*?)-->\n)(?:\|.*\n)*", table, page, flags=re.M)


def _line(cells: Sequence[object]) -> str:
    return "|" + "".join(f" {cell} |" if cell != "" else " |" for cell in cells) + "\n"


def _fields(name: str) -> _Rows:
    yield "Offset", "Type", "Field", "Note"
    for field in (HEADERS.get(name) or SECTIONS[name]).fields:
        yield field.offset, field.type, f"`{field.name}`", field.meaning


def _numbers(name: str, *columns: str) -> _Rows:
    yield "Number", "Name", *(column.replace("_", " ") for column in columns)
    for key, number in STORED.numbers[name].items():
        yield number, f"`{key}`", *STORED.meanings[name][key]


def _options(group: str) -> _Rows:
    yield "MCA parameter", "Flag", "Default", "Effect"
    for option in OPTIONS:
        if option.group == group:
            name = option.parameter + ("" if option.value == "1" else f"={option.value}")
            flag = f"`{f'{option.flag} {option.metavar}'.strip()}`" if option.flag else ""
            effect = re.sub(r"--[\w-]+|\b\w+_\w+(?:,\w+|\(1\))?|PREFIX\S+", r"`\g<0>`", option.help)
            most = f"; up to {option.most:,}" if option.most else ""
            yield f"`{name}`", flag, option.default, effect + most


_TABLES: dict[str, Callable[..., _Rows]] = {
    "fields": _fields,
    "numbers": _numbers,
    "options": _options,
}
