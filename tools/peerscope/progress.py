"""Progress of long work. Silent unless the command line has given it a terminal."""

import time
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import TextIO, TypeVar

from peerscope.wording import printable

T = TypeVar("T")

terminal: ContextVar[TextIO | None] = ContextVar("terminal", default=None)

_PAUSE_SECONDS = 0.2
_ERASE_LINE = "\r\x1b[K"


class Meter:
    """One line that appears once the work has lasted long enough to notice, and goes with it."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._due = time.monotonic() + _PAUSE_SECONDS
        self._shown = False

    def __enter__(self) -> "Meter":
        return self

    def __exit__(self, *_: object) -> None:
        if self._shown:
            _show("")

    def update(self, state: str) -> None:
        if time.monotonic() >= self._due:
            _show(printable(f"{self._label}: {state}"))
            self._due = time.monotonic() + _PAUSE_SECONDS
            self._shown = True


def track(items: Sequence[T], label: str) -> Iterator[T]:
    """Yield the items, showing how far the loop is."""
    with Meter(label) as meter:
        for done, item in enumerate(items):
            meter.update(f"{100 * done // len(items)}%")
            yield item


def _show(text: str) -> None:
    if stream := terminal.get():
        stream.write(_ERASE_LINE + text)
        stream.flush()
