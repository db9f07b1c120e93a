"""JSON, in which a list with an entry for each rank is written as it is made."""

import json
from collections.abc import Iterator, Mapping
from itertools import islice

SCHEMA = 1
_AT_ONCE = 2000


def dump_json(document: Mapping[str, object]) -> str:
    return "".join(json_pieces(document))


def json_pieces(document: Mapping[str, object]) -> Iterator[str]:
    """An iterator in it, or in a dictionary in it, becomes a list with a line for each item."""
    yield from _pieces(document, "\n")
    yield "\n"


def _pieces(value: object, new_line: str) -> Iterator[str]:
    inner = f"{new_line}  "
    if isinstance(value, Iterator):
        opening = "["
        while items := list(islice(value, _AT_ONCE)):
            yield opening + inner + f",{inner}".join(map(json.dumps, items))
            opening = ","
        yield "[]" if opening == "[" else f"{new_line}]"
    elif isinstance(value, dict) and value:
        for at, (key, item) in enumerate(value.items()):
            yield f"{',' if at else '{'}{inner}{json.dumps(str(key))}: "
            yield from _pieces(item, inner)
        yield f"{new_line}}}"
    else:
        yield json.dumps(value, indent=2).replace("\n", new_line)
