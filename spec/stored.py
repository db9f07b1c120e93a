"""The stored formats, from stored.txt.

np.frombuffer(data, SECTIONS["routines"].dtype)
HEADERS["chunk"].struct.unpack_from(data)
NUMBERS["TraceCode"]["send"]
enumeration("TrafficKind").USER
"""

import re
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from struct import Struct, calcsize
from typing import Any

from .tables import tables, text_of

_CODES = {"u8": "B", "u16": "H", "u32": "I", "u64": "Q", "i32": "i", "i64": "q"}
_CODES |= {"ns": "q", "name": "I"}


@dataclass(frozen=True)
class Field:
    type: str
    name: str
    meaning: str
    code: str  # as in the struct module
    offset: int


@dataclass(frozen=True)
class Layout:
    name: str
    fields: tuple[Field, ...]

    @cached_property
    def struct(self) -> Struct:
        return Struct("<" + "".join(field.code for field in self.fields))

    @property
    def dtype(self) -> list[tuple[str, str]]:
        """For NumPy. A u64 is read as signed, or its sum with a signed one would be a float."""
        return [(field.name, _numpy_code(field.code)) for field in self.fields]

    def offset(self, name: str) -> int:
        return {field.name: field.offset for field in self.fields}[name]


@dataclass(frozen=True)
class Header(Layout):
    magic: bytes
    version: int


@dataclass(frozen=True)
class Section(Layout):
    """One without fields holds strings."""

    number: int
    row: str  # the name of its C++ struct
    meaning: str


@dataclass(frozen=True)
class Stored:
    headers: dict[str, Header]
    sections: dict[str, Section]
    numbers: dict[str, dict[str, int]]
    meanings: dict[str, dict[str, list[str]]]  # the further cells of each number's row


def read(text: str) -> Stored:
    found = tables(text)
    headers = {}
    for key, magic, rest in found.pop("headers"):
        version, name = key.split()
        start = f"char[8] magic (`{magic}`), u32 version ({version})"
        headers[name] = Header(name, _fields(f"{start}, {rest}"), magic.encode(), int(version))
    numbers = {table: _numbers(rows) for table, rows in found.items()}
    sections = {
        name: Section(name, _fields(fields), number, row, meaning)
        for (name, number), (_, row, meaning, fields) in zip(
            numbers.pop("sections").items(), found.pop("sections"), strict=True
        )
    }
    meanings = {table: {row[0].split()[1]: row[1:] for row in found[table]} for table in found}
    return Stored(headers, sections, numbers, meanings)


def enumeration(name: str, base: Any = IntEnum) -> Any:
    return base(name, {key.upper(): number for key, number in NUMBERS[name].items()})


def _numbers(rows: list[list[str]]) -> dict[str, int]:
    numbers: dict[str, int] = {}
    for number, name in (row[0].split() for row in rows):
        if name in numbers or int(number) in numbers.values():
            raise ValueError(f"stored.txt: the number or name of `{number} {name}` is taken")
        numbers[name] = int(number)
    return numbers


def _fields(text: str) -> tuple[Field, ...]:
    fields = []
    offset = 0
    while text:
        found = re.match(r"(\w+)(?:\[(\d+)\])? (\w+)(?: \((.*?)\))?(?:, |$)", text)
        if found is None or not (found[2] or found[1] in _CODES):
            raise ValueError(f"stored.txt: no field starts at `{text}`")
        code = f"{found[2]}s" if found[2] else _CODES[found[1]]
        fields.append(Field(text.split()[0], found[3], found[4] or "", code, offset))
        offset += calcsize("<" + code)
        text = text[found.end() :]
    return tuple(fields)


def _numpy_code(code: str) -> str:
    return f"S{code[:-1]}" if code.endswith("s") else "<" + {"Q": "i8", "q": "i8"}.get(code, code)


STORED = read(text_of("stored.txt"))
HEADERS, SECTIONS, NUMBERS = STORED.headers, STORED.sections, STORED.numbers
