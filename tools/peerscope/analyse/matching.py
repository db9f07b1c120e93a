"""Pair sends with receives as MPI does, and follow requests from their handles."""

from bisect import bisect_left, insort
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from peerscope.model.trace import ANY, Communicator, Details, Envelope

# When a receive was posted: the time, and a serial number to break ties.
Place = tuple[int, int]


class Route(NamedTuple):
    """Messages on one route never overtake each other."""

    source: int
    destination: int
    comm: Communicator
    tag: int


@dataclass(slots=True)
class Channel:
    sends: deque[tuple[int, int]] = field(default_factory=deque)  # arrow and time
    # Each of these open receives has a claim on one send, in this order.
    claims: list[Place] = field(default_factory=list)


class Channels:
    """Holds only the messages in flight and the receives that are open."""

    def __init__(self) -> None:
        self._channels: dict[Route, Channel] = {}

    def send(self, route: Route, arrow: int, time: int) -> None:
        self._open(route).sends.append((arrow, time))

    def claim(self, route: Route, place: Place) -> None:
        insort(self._open(route).claims, place)

    def withdraw(self, route: Route, place: Place) -> None:
        claims = self._channels[route].claims
        del claims[bisect_left(claims, place)]
        self._tidy(route)

    def receive(self, route: Route, place: Place) -> tuple[int, int] | None:
        """The send for a receive that has no claim of its own, if it has been seen."""
        channel = self._channels.get(route)
        if channel is None or (turn := bisect_left(channel.claims, place)) >= len(channel.sends):
            return None
        send = channel.sends[turn]
        del channel.sends[turn]
        self._tidy(route)
        return send

    def _open(self, route: Route) -> Channel:
        return self._channels.get(route) or self._channels.setdefault(route, Channel())

    def _tidy(self, route: Route) -> None:
        if not (self._channels[route].sends or self._channels[route].claims):
            del self._channels[route]


@dataclass(slots=True)
class Request:
    details: Details
    number: int = 0  # 0 while it is inactive
    place: Place = (0, 0)
    claim: Route | None = None


class Requests:
    """One rank's requests.

    A handle may stand for several: Open MPI has one for all that complete at once, and a thread may
    be given a handle before another has recorded its completion. The oldest is then meant.
    """

    def __init__(self) -> None:
        self._by_handle: dict[int, deque[Request]] = {}
        self._wildcards = 0
        self._latest: dict[Route, Place] = {}

    def add(self, handle: int, request: Request) -> None:
        self._by_handle.setdefault(handle, deque()).append(request)

    def find(self, handle: int) -> Request | None:
        return self._by_handle[handle][0] if handle in self._by_handle else None

    def remove(self, handle: int) -> Request | None:
        if not (queue := self._by_handle.get(handle)):
            return None
        if len(queue) == 1:
            del self._by_handle[handle]
        return queue.popleft()

    def count_wildcard(self, change: int) -> None:
        self._wildcards += change
        if not self._wildcards:
            self._latest.clear()

    def was_overtaken(self, route: Route, place: Place) -> bool:
        """Notes a receive, and tells if a later one on its route completed first.

        A wildcard can make no claim, so the later receive has then been given its message.
        """
        if not self._wildcards:
            return False
        self._latest[route] = max(place, self._latest.get(route, place))
        return self._latest[route] > place


def is_wildcard(wanted: Envelope) -> bool:
    return ANY in (wanted.peer, wanted.tag)
