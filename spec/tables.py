"""The syntax that options.txt and stored.txt share.

`[name]` starts a table. A row is a line of cells with `|` between them, and an indented line
continues the one before. A line that starts with `#` is a comment.
"""

import re
from pathlib import Path


def text_of(file: str) -> str:
    return Path(__file__).with_name(file).read_text(encoding="utf-8")


def tables(text: str) -> dict[str, list[list[str]]]:
    found: dict[str, list[list[str]]] = {}
    for line in re.sub(r"\n +", " ", text).splitlines():
        if line.startswith("["):
            rows = found[line.strip("[]")] = []
        elif line.strip() and not line.startswith("#"):
            rows.append([cell.strip() for cell in line.split("|")])
    return found
