"""Open MPI's parameter files. The shim reads them by the same rules, in common/format/mca_files."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path

_WORD = r"""(?:"[^"\n]*"|'[^'\n]*'|\S*)"""
_BLANK = r"[^\S\n]"
_ITEM = re.compile(
    rf"(?:#|//).*|/\*(?s:.*?)(?:\*/|\Z)"
    rf"|--?[go]*mca{_BLANK}+(\S+){_BLANK}*({_WORD})"
    rf"|--?x{_BLANK}+[^\s=]*(?:{_BLANK}*={_BLANK}*{_WORD})?"
    rf"|([^\s=]*){_BLANK}*=(.*?)(?:[ \t]#.*)?$|\S+",
    re.ASCII | re.MULTILINE,
)
_LARGEST = 16 << 20


def read(file: Path) -> dict[str, str]:
    """Empty for what cannot be read, and for a pipe, whose text is Open MPI's to take."""
    try:
        if not file.is_file() or file.stat().st_size > _LARGEST:
            return {}
        text = file.read_bytes().decode("utf-8-sig", "surrogateescape")
    except OSError:
        return {}
    return {
        item[0] or item[2]: re.sub(r"""^(["'])(.*)\1$""", r"\2", (item[1] or item[3]).strip())
        for item in _ITEM.findall(text)
    }


def site_folder(environment: Mapping[str, str], sysconfdir: Path) -> Path:
    """Where the site's files are, which need not be where Open MPI was built to find them."""
    return Path(environment.get("OPAL_SYSCONFDIR", sysconfdir))


def in_use(
    given: Callable[[str], str | None],
    environment: Mapping[str, str],
    sysconfdir: Path,
    pkgdatadir: Path,
) -> tuple[list[Path], list[Path]]:
    """The files that outrank the environment, and the others, the strongest first.

    `given` has the parameters from the command line and the environment.
    """
    site = site_folder(environment, sysconfdir)
    named = given("mca_base_param_files")
    if named is None:
        named = given("mca_param_files")
    if named == "none":
        return [], []
    home = Path(environment.get("HOME", "/"))
    usual = [home / ".openmpi/mca-params.conf", site / "openmpi-mca-params.conf"]
    if named is not None:
        usual = [Path(name) for name in named.split(",")]
    tuned = _tune_files(given, Path(environment.get("OPAL_PKGDATADIR", pkgdatadir)))
    return [site / "openmpi-mca-params-override.conf"], tuned + usual


def _tune_files(given: Callable[[str], str | None], pkgdatadir: Path) -> list[Path]:
    """If one is missing, Open MPI says so and uses none."""
    forced = given("mca_base_param_file_path_force") or ""
    search = given("mca_base_param_file_path") or f"{pkgdatadir}/amca-param-sets:."
    files = []
    for name in filter(None, (given("mca_base_envar_file_prefix") or "").split(",")):
        folders = [forced or "."] if "/" in name else filter(None, f"{forced}:{search}".split(":"))
        found = [path for folder in folders if os.access(path := Path(folder, name), os.R_OK)]
        if not found:
            return []
        files.append(found[0])
    return files
