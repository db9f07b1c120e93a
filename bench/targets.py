"""How a benchmark says whether a target is met. One that is missed makes the exit status 1."""

import sys
from collections.abc import Callable
from typing import NoReturn

_verdicts: list[bool] = []


def verdict(met: bool) -> str:
    _verdicts.append(met)
    return "met" if met else "MISSED"


def at_most(figure: float, limit: float, form: str = ".0f") -> str:
    return f"{figure:{form}}, at most {limit:{form}}: {verdict(figure <= limit)}"


def judge(benchmark: Callable[[], None]) -> NoReturn:
    benchmark()
    print(f"\n{sum(_verdicts)} of {len(_verdicts)} targets met")
    sys.exit(int(not all(_verdicts)))
