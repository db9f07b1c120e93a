"""Usage: layers.py FILE...  Checks what the files use against layers.txt, from the source's top."""

import ast
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

Table = Mapping[str, Sequence[str]]
Use = tuple[int, str]  # a line, and a path or one of the table's <words>

_INCLUDE = re.compile(r'\s*#\s*include\s*([<"])(.+?)[>"]')
_OPENMPI = re.compile(r"(ompi|opal|orte|pmix)[/_.]|mpi(-ext)?\.h")
_PYTHON_ROOTS = {"peerscope": "tools/peerscope", "spec": "spec"}
# Modules, functions and attributes, by their bare names.
_MODULES = {
    **dict.fromkeys(("os", "shutil", "tempfile", "glob", "mmap", "gzip", "_otf2"), "<files>"),
    "subprocess": "<programs>",
}
_CALLS = {
    **dict.fromkeys(("open", "read_text", "read_bytes", "write_text", "write_bytes"), "<files>"),
    **dict.fromkeys(("exists", "is_file", "is_dir", "stat", "glob", "iterdir", "mkdir"), "<files>"),
    **dict.fromkeys(("unlink", "fromfile", "tofile", "loadtxt", "savetxt"), "<files>"),
    **dict.fromkeys(("system", "popen"), "<programs>"),
}


def read_table(text: str) -> Table:
    rows = (line.split() for line in re.sub(r"\n +", " ", text).splitlines())
    return {row[0]: row[1:] for row in rows if row and not row[0].startswith("#")}


def breaches(table: Table, file: str) -> Iterator[str]:
    row, part = _part(table, file)
    if not row or "anything" in table[row]:
        return
    for line, used in _imports(file) if file.endswith(".py") else _includes(file):
        if _part(table, used)[1] != part and not any(_covers(one, used) for one in table[row]):
            yield f"{file}:{line}: {part} may not use {used}"


def _part(table: Table, path: str) -> tuple[str, str]:
    """The row that a path belongs to, and its part with `*` filled in. Both are empty if none."""
    patterns = {row: re.escape(row).replace(r"\*", "[^/]+(?=/)") + "(?=/|$)" for row in table}
    found = ((row, re.match(pattern, path)) for row, pattern in patterns.items())
    parts = [(row, match[0]) for row, match in found if match]
    return max(parts, key=lambda one: (len(one[1]), "*" not in one[0]), default=("", ""))


def _covers(allowed: str, used: str) -> bool:
    if allowed.endswith("/."):
        return os.path.dirname(used) == allowed[:-2]
    return f"{used}/".startswith(f"{allowed}/")


def _includes(file: str) -> Iterator[Use]:
    for number, line in enumerate(Path(file).read_text().splitlines(), 1):
        if found := _INCLUDE.match(line):
            beside = os.path.normpath(Path(file).parent / found[2])
            if found[1] == '"' and os.path.isfile(beside):
                yield number, beside
            elif _OPENMPI.match(found[2]) and not os.path.isfile(found[2]):
                yield number, "<openmpi>"
            elif found[1] == '"' or os.path.isfile(found[2]):
                yield number, found[2]


def _imports(file: str) -> Iterator[Use]:
    for node in ast.walk(ast.parse(Path(file).read_text(), file)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from ((node.lineno, used) for used in _imported(node, file))
        elif isinstance(node, ast.Attribute) and re.match(r"sys\.std(out|err)$", ast.unparse(node)):
            yield node.lineno, "<terminal>"
        elif isinstance(node, ast.Call):
            name = ast.unparse(node.func).rpartition(".")[2]
            if name in _CALLS:
                yield node.lineno, _CALLS[name]
            elif name == "print" and not any(word.arg == "file" for word in node.keywords):
                yield node.lineno, "<terminal>"


def _imported(node: ast.Import | ast.ImportFrom, file: str) -> Iterator[str]:
    origin = (node.module or "").split(".") if isinstance(node, ast.ImportFrom) else []
    level = node.level if isinstance(node, ast.ImportFrom) else 0
    for alias in node.names:
        top, *rest = [*origin, *alias.name.split(".")]
        if level:
            yield _module(Path(file).parents[level - 1].joinpath(top, *rest))
        elif top in _PYTHON_ROOTS:
            yield _module(Path(_PYTHON_ROOTS[top], *rest))
        elif top in _MODULES:
            yield _MODULES[top]


def _module(path: Path) -> str:
    """The file that a dotted name comes from. Its last word may be a name inside that."""
    found = (one for at in (path, path.parent) for one in (at / "__init__.py", Path(f"{at}.py")))
    return str(next((one for one in found if one.is_file()), path))


def main(files: Sequence[str]) -> int:
    table = read_table(Path(__file__).with_name("layers.txt").read_text())
    found = list(dict.fromkeys(breach for file in files for breach in breaches(table, file)))
    for breach in found:
        print(f"{breach}; see scripts/layers.txt")
    return int(bool(found))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
