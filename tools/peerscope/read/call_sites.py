"""Turn addresses in executables and libraries into functions, files and lines, with binutils."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from peerscope.errors import PeerscopeError
from peerscope.model.arrays import Ints, distinct
from peerscope.model.profile import Site
from peerscope.read.rows import Rows

# In a job's folder. With it, the sites stay known when the program is rebuilt or the run is copied.
RESOLVED = "call-sites.json"

# Linkers put the build id right after the program headers.
_BUILD_ID_WITHIN = 1 << 20
_SOURCE_LINE = re.compile(r"(.+):([1-9]\d*)(?: \(discriminator \d+\))?")
_SIZED_FUNCTION = re.compile(r"^([0-9a-f]+) ([0-9a-f]+) [tTwWi] ([^@\n]+)", re.M)


def sites_of(rows: Rows, job_folder: Path) -> tuple[list[Site], Ints, list[str]]:
    """The distinct sites, which of them each row has, and caveats on those that stay addresses."""
    index = {"": 0}
    keys, which = distinct(
        rows.names("module", index), rows.names("build_id", index), rows["address"]
    )
    names = list(index)
    calls = [(names[module], names[build], address) for module, build, address in keys]
    sites, caveats = resolve(calls, job_folder)
    return sites, which, caveats


def resolve(
    calls: Sequence[tuple[str, str, int]], job_folder: Path
) -> tuple[list[Site], list[str]]:
    """The site of each module, build id and address; and caveats."""
    known = _stored(job_folder / RESOLVED) if calls else {}
    modules: dict[tuple[str, str], list[int]] = {}
    for module, build_id, address in calls:
        if address and (module, address) not in known:
            modules.setdefault((module, build_id), []).append(address)
    caveats = []
    for (module, build_id), addresses in modules.items():
        if fault := _fault(_on_disk(module), build_id, job_folder):
            caveats.append(f"Call sites in {module or 'generated code'} stay addresses: {fault}.")
        else:
            known |= {(module, site.address): site for site in _look_up(module, addresses)}
    sites = [known.get((module, address), Site(module, address)) for module, _, address in calls]
    return sites, caveats


def store(sites: Sequence[Site], job_folder: Path) -> None:
    if found := [asdict(site) for site in sites if site.function or site.file]:
        (job_folder / RESOLVED).write_text(json.dumps(found, indent=1) + "\n")


def _stored(path: Path) -> dict[tuple[str, int], Site]:
    if not path.is_file():
        return {}
    try:
        sites = [Site(**fields) for fields in json.loads(path.read_bytes())]
        return {(site.module, site.address): site for site in sites}
    except (ValueError, TypeError) as error:
        raise PeerscopeError(
            f"{path} is damaged ({error}). The run can be read without it: remove it."
        ) from error


def _on_disk(module: str) -> Path:
    """A snapshot's names are UTF-8, with an escape for each byte that is not."""
    name = module.encode()
    if not os.path.exists(name):
        name = re.sub(rb"\\x([89a-f][0-9a-f])", lambda byte: bytes([int(byte[1], 16)]), name)
    return Path(os.fsdecode(name))


def _fault(module: Path, build_id: str, job_folder: Path) -> str | None:
    """Why the file on this machine cannot tell where the sites are."""
    if not (shutil.which("addr2line") and shutil.which("nm")):
        return "addr2line and nm are missing; install binutils"
    if not (module.is_absolute() and module.is_file()):
        return "there is no such file on this machine"
    try:
        with module.open("rb") as file:
            start = file.read(_BUILD_ID_WITHIN)
    except OSError as error:
        return f"it cannot be read ({error.strerror})"
    ended = max(path.stat().st_mtime for path in job_folder.glob("*.snap"))
    same = build_id in start.hex() if build_id else module.stat().st_mtime <= ended
    return None if same else "it has been rebuilt since the run"


def _answer(*command: str, question: str = "") -> str:
    return subprocess.run(
        command, input=question, capture_output=True, errors="backslashreplace", check=False
    ).stdout


def _look_up(module: str, addresses: Sequence[int]) -> Iterator[Site]:
    # A return address may already belong to the next line; the byte before it is the call's.
    question = "".join(f"{address - 1:#x}\n" for address in addresses)
    file = str(_on_disk(module))
    lines = _answer("addr2line", "-C", "-f", "-e", file, question=question).splitlines()
    functions = None
    for address, function, source in zip(addresses, lines[::2], lines[1::2], strict=False):
        if found := _SOURCE_LINE.fullmatch(source):
            yield Site(module, address, function.strip("?") or None, found[1], int(found[2]))
            continue
        # Without lines, addr2line names the nearest symbol even if the address lies beyond its end.
        functions = _functions(file) if functions is None else functions
        name = next((name for span, name in functions if address - 1 in span), None)
        yield Site(module, address, name)


def _functions(module: str) -> list[tuple[range, str]]:
    command = ("nm", "--demangle", "--print-size", "--defined-only")
    symbols = _answer(*command, module) or _answer(*command, "--dynamic", module)
    return [
        (range(int(start, 16), int(start, 16) + int(size, 16)), name)
        for start, size, name in _SIZED_FUNCTION.findall(symbols)
    ]
