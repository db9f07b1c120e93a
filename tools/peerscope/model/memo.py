"""Results that several sections need of a job, and that keep it in memory."""

from collections.abc import Callable
from functools import lru_cache
from typing import ParamSpec, TypeVar, cast

P = ParamSpec("P")
R = TypeVar("R")

_clearers: list[Callable[[], None]] = []


def remembered(count: int) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Keep the function's latest results, until `forget`."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        cached = lru_cache(count)(function)
        _clearers.append(cached.cache_clear)
        return cast("Callable[P, R]", cached)

    return decorate


def forget() -> None:
    for clear in _clearers:
        clear()
