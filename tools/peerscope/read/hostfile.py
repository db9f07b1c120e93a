"""Read the hostfile that mpirun takes."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from peerscope.errors import PeerscopeError
from peerscope.model import MAX_RANKS

# As in mpirun, a comment of any sort ends an entry, and one that is never closed ends the file.
_TOKEN = re.compile(
    r"""(?P<end> \n | (?:\#|//)[^\n]* | /\*.*?(?:\*/|\Z) )
        | "[^"\n]*" | = | (?:(?!//|/\*)[^\s=\#])+""",
    re.VERBOSE | re.DOTALL,
)
_HOST = re.compile(
    r"""(?P<excluded>\^)? (?:[\w.-]+@)?
        (?: (?P<address> (?:[\da-fA-F]{0,4}:){2,}[\da-fA-F]{1,4} )
          | (?P<name> \w[\w.-]* | \+n\d+ ) (?::(?P<slots>\w+))? )""",
    re.VERBOSE | re.ASCII,
)
_SLOT_KEYS = ("slots", "count", "cpu")
_LIMIT_KEY = re.compile(r"max[-_](slots|count|cpu)|(slots|count|cpu)[-_]max")
_OTHER_KEY = re.compile(
    r"user[-_]?name|port|boards|sockets([-_]per[-_]board)?|cores([-_]per[-_]socket)?|cpu[-_]set"
)


@dataclass(frozen=True)
class Hostfile:
    names: list[str]
    slots: list[int] | None  # None if it only lists each host once


@dataclass(frozen=True)
class _Entry:
    name: str
    slots: int | None = None
    limit: int | None = None
    is_rank: bool = False
    is_excluded: bool = False


@dataclass
class _Host:
    line: int
    slots: int = 0
    is_stated: bool = False


def read_hostfile(path: Path, cores_of: Callable[[str], int | None]) -> Hostfile:
    """Each entry is `HOST slots=N`, or a bare `HOST` that adds one slot."""
    hosts: dict[str, _Host] = {}
    excluded = set()
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    entries = [(line, _entry(words, f"{path}:{line}")) for line, words in _entries(text)]
    names = {entry.name for _, entry in entries}
    for line, entry in entries:
        # With its domain and without, it is one host to mpirun.
        name = short if (short := entry.name.partition(".")[0]) in names else entry.name
        if entry.is_excluded:
            excluded.add(name)
            continue
        is_new = name not in hosts
        if entry.slots is not None and not is_new:
            raise PeerscopeError(
                f"{path}:{line}: {name} is already on line {hosts[name].line}; give its slots once"
            )
        count = entry.limit if entry.slots is None and is_new else entry.slots
        host = hosts.setdefault(name, _Host(line))
        host.slots += 1 if count is None else count
        host.is_stated |= count is not None or entry.is_rank
    hosts = {name: host for name, host in hosts.items() if name not in excluded}
    if not hosts:
        raise PeerscopeError(f"{path} names no host")
    unsized = [name for name, host in hosts.items() if host.slots == 1 and not host.is_stated]
    if len(unsized) == len(hosts):
        return Hostfile(list(hosts), None)
    for name in unsized if any(host.is_stated for host in hosts.values()) else ():
        if (cores := cores_of(name)) is None:
            raise PeerscopeError(
                f"{path}:{hosts[name].line}: {name} needs slots=N, as the other hosts have, or "
                "give --cores: mpirun would count its cores, which cannot be known here"
            )
        hosts[name].slots = cores
    return Hostfile(list(hosts), [host.slots for host in hosts.values()])


def _entries(text: str) -> Iterator[tuple[int, list[str]]]:
    """The line and the words of each. `=` is a word."""
    line = 1
    words: list[str] = []
    for token in _TOKEN.finditer(text + "\n"):
        if not token["end"]:
            words.append(token[0])
            continue
        if words:
            yield line, words
        line, words = line + token[0].count("\n"), []


def _entry(words: list[str], where: str) -> _Entry:
    # A rankfile is a hostfile too: `rank 3=HOST slot=1`.
    is_rank = words[0] == "rank" and "=" in words[:-1]
    word = words[words.index("=") + 1] if is_rank else words[0]
    if re.fullmatch(r"\+[eE](:\d+)?", word):
        raise PeerscopeError(
            f"{where}: a rankfile cannot name the empty nodes that {word} stands for. "
            "List them as +n0, +n1, ..."
        )
    if not is_rank and words[1:2] == ["="]:
        raise PeerscopeError(
            f"{where}: {word[:60]!r} has no host before it. A new line or a comment ends a host"
        )
    if not (host := _HOST.fullmatch(word)):
        raise PeerscopeError(f"{where}: {word[:60]!r} is not a host name")
    name = host["name"] or host["address"]
    if is_rank:
        return _Entry(name, is_rank=True)
    slots, limit = host["slots"], None
    for at in range(1, len(words), 3):
        key, equals, value = [*words[at : at + 3], "", ""][:3]
        known = key.lower() if equals == "=" else ""
        if known in _SLOT_KEYS and slots is None:
            slots = value
        elif _LIMIT_KEY.fullmatch(known):
            limit = value
        elif not _OTHER_KEY.fullmatch(known):
            raise PeerscopeError(f"{where}: cannot read {key[:60]!r}; a line is HOST slots=N")
    if slots is not None:
        limit = None
    return _Entry(name, _count(slots, where), _count(limit, where), False, bool(host["excluded"]))


def _count(word: str | None, where: str) -> int | None:
    if word is None:
        return None
    if not (re.fullmatch("[0-9]{1,9}", word) and int(word) <= MAX_RANKS):
        raise PeerscopeError(
            f"{where}: slots must be a whole number up to {MAX_RANKS:,}, not {word[:60]!r}"
        )
    return int(word)
