"""An application's name, from its command line.

The name goes into a site's index and metrics for good, and arguments may hold secrets. So a word
counts as a script only if every option before it is known.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath


@dataclass(frozen=True)
class _Options:
    """Patterns for whole words. Those that bring inline code are in neither."""

    alone: str
    with_value: str = "(?!)"  # the next word is theirs


_PYTHON = _Options(
    r"-[bBdEiIOPqRsSuvx]+|-[bBdEiIOPqRsSuvx]*[WX].+",
    r"-[bBdEiIOPqRsSuvx]*[WX]|--check-hash-based-pycs",
)
_INTERPRETERS = {
    "python": _PYTHON,
    "pypy": _PYTHON,
    "perl": _Options(r"-[acfnpsStTuUwWXl]+|-[IMm].+", r"-I"),
    "ruby": _Options(r"-[adlnpsSvwy]+|-[IrW].+|-W|--(enable|disable)[-=].+|--y?jit", r"-[IrC]"),
    "julia": _Options(
        r"-[qi]|-[tpJLCOg].+|-[Og]|--project|--quiet|--(?!eval|print|module)[a-z-]+=.*",
        r"-[tpJLC]|--(threads|procs|sysimage|load|cpu-target|machine-file)",
    ),
    "Rscript": _Options(r"--(verbose|vanilla|save|restore|no-[a-z-]+|default-packages=.*)"),
}
# mpi4py's modules that only run another program, and their own options.
_RUNNERS = ("mpi4py", "mpi4py.futures", "mpi4py.run")
_OF_RUNNERS = _Options(r"--?(rc|p|profile)=.*|--(mpe|vt)", r"--?(rc|p|profile)")
_MODULE_OPTION = re.compile(r"-[bBdEiIOPqRsSuvx]*m(.*)", re.DOTALL)
_MODULE = re.compile(r"[^\W\d]\w*(\.[^\W\d]\w*)*")


def application(command: Sequence[str], executable: str | None = None) -> str | None:
    """The executable's base name, or its script's under an interpreter."""
    if not command:
        return None
    # A program may have written a title, with its arguments, over its own name.
    if re.search(r"\s", command[0]):
        first = command[0].split()[0]
        if executable and PurePath(executable).name != PurePath(command[0]).name:
            return PurePath(executable).name
        if not executable and _options_of(first):
            return PurePath(first).name
    options = _options_of(command[0])
    script = _script(iter(command[1:]), options) if options else None
    return PurePath(script or command[0]).name


def is_interpreter(program: str) -> bool:
    return _options_of(program) is not None


def _options_of(program: str) -> _Options | None:
    name = re.fullmatch(r"([A-Za-z]+?)(-?\d[\d.]*[dmt]*)?", PurePath(program).name)
    return _INTERPRETERS.get(name[1]) if name else None


def _script(words: Iterator[str], options: _Options) -> str | None:
    for word in words:
        if word == "--":
            word = next(words, "-")
        elif options in (_PYTHON, _OF_RUNNERS) and (named := _MODULE_OPTION.fullmatch(word)):
            module = named[1] or next(words, "")
            if module in _RUNNERS:
                return _script(words, _OF_RUNNERS)
            return module if _MODULE.fullmatch(module) else None
        elif re.fullmatch(options.with_value, word):
            next(words, None)
            continue
        elif re.fullmatch(options.alone, word, re.DOTALL):
            continue
        is_file = not word.startswith(("-", "/dev/fd/", "/dev/stdin", "/proc/"))
        return word if is_file and not word.isdecimal() else None
    return None
