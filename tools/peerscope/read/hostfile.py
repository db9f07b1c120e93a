"""Read the hostfile that mpirun takes."""

import re
from dataclasses import dataclass
from pathlib import Path

from peerscope.errors import PeerscopeError
from peerscope.model import MAX_RANKS

_HOST = re.compile(r"(?:[\w.-]+@)?(?P<name>\w[\w.-]*)(?::(?P<slots>\w+))?", re.ASCII)
_SLOT_KEYS = ("slots", "count", "cpu")
_LIMIT_KEY = re.compile(r"max[-_](slots|count|cpu)|(slots|count|cpu)[-_]max")
_OTHER_KEYS = ("username", "user-name", "user_name", "port")


@dataclass(frozen=True)
class Hostfile:
    names: list[str]
    slots: list[int] | None  # None if it only lists each host once


def read_hostfile(path: Path) -> Hostfile:
    """Each line is `HOST slots=N`, or a bare `HOST` that is repeated once for each slot."""
    slots: dict[str, int] = {}
    stated: set[str] = set()
    first_line: dict[str, int] = {}
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    for number, line in enumerate(text.split("\n"), 1):
        if words := re.sub(r"\s*=\s*", "=", line.partition("#")[0]).split():
            name, count = _host(words, f"{path}:{number}")
            if name in slots and (count is not None or name in stated):
                raise PeerscopeError(
                    f"{path}:{number}: {name} is already on line {first_line[name]}; "
                    "give its slots once"
                )
            first_line.setdefault(name, number)
            slots[name] = slots.get(name, 0) + (1 if count is None else count)
            if count is not None:
                stated.add(name)
    if not slots:
        raise PeerscopeError(f"{path} names no host")
    unsized = [name for name, count in slots.items() if count == 1 and name not in stated]
    if unsized and stated:
        raise PeerscopeError(
            f"{path}:{first_line[unsized[0]]}: {unsized[0]} needs slots=N, as the other hosts "
            "have: mpirun would count its cores, which cannot be known here"
        )
    return Hostfile(list(slots), None if len(unsized) == len(slots) else list(slots.values()))


def _host(words: list[str], where: str) -> tuple[str, int | None]:
    if not (host := _HOST.fullmatch(words[0])):
        raise PeerscopeError(f"{where}: {words[0][:60]!r} is not a host name")
    count, limit = host["slots"], None
    for word in words[1:]:
        key, _, value = word.lower().partition("=")
        if key in _SLOT_KEYS and count is None:
            count = value
        elif _LIMIT_KEY.fullmatch(key):
            limit = value
        elif key not in _OTHER_KEYS:
            raise PeerscopeError(f"{where}: cannot read {word[:60]!r}; a line is HOST slots=N")
    count = limit if count is None else count
    if count is not None and not (re.fullmatch("[0-9]{1,9}", count) and int(count) <= MAX_RANKS):
        raise PeerscopeError(
            f"{where}: slots must be a whole number up to {MAX_RANKS:,}, not {count[:60]!r}"
        )
    return host["name"], None if count is None else int(count)
