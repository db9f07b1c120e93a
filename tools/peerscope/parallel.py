"""Work on the parts of a large run with several cores. NumPy lets threads run side by side."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import TypeVar

from peerscope import progress

T = TypeVar("T")
R = TypeVar("R")

# More would wait for the interpreter, and each has a part in memory.
THREADS = min(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 2, 8)
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


@cache
def _share_one_heap() -> None:
    """Or else glibc gives each thread its own, and what one has freed is lost to the others."""
    _call_glibc("mallopt", _M_ARENA_MAX, 1)


def release_memory() -> None:
    """Now, and from now on with each large array. That makes reading about a sixth slower."""
    _call_glibc("mallopt", _M_MMAP_THRESHOLD, 3 << 20)
    _call_glibc("mallopt", _M_TRIM_THRESHOLD, 32 << 20)
    _call_glibc("malloc_trim", 0)


def _call_glibc(name: str, *arguments: int) -> None:
    import ctypes

    if function := getattr(ctypes.CDLL(None), name, None):
        function(*arguments)


def in_order(work: Callable[[T], R], items: Sequence[T], label: str) -> Iterator[R]:
    """Like `map`, showing how far it is. It works only a few items ahead."""
    if len(items) < 2:
        yield from map(work, items)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    _share_one_heap()
    with ThreadPoolExecutor(THREADS) as pool:
        begun: deque[Future[R]] = deque()
        for item in progress.track(items, label):
            begun.append(pool.submit(work, item))
            if len(begun) > THREADS:
                yield begun.popleft().result()
        while begun:
            yield begun.popleft().result()
