"""Work on the parts of a large run with several cores. NumPy lets threads run side by side."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from peerscope import progress

T = TypeVar("T")
R = TypeVar("R")

# More would wait for the interpreter, and each has a part in memory.
THREADS = min(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 2, 8)


def in_order(work: Callable[[T], R], items: Sequence[T], label: str) -> Iterator[R]:
    """Like `map`, showing how far it is. It works only a few items ahead."""
    if len(items) < 2:
        yield from map(work, items)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    with ThreadPoolExecutor(THREADS) as pool:
        begun: deque[Future[R]] = deque()
        for item in progress.track(items, label):
            begun.append(pool.submit(work, item))
            if len(begun) > THREADS:
                yield begun.popleft().result()
        while begun:
            yield begun.popleft().result()
