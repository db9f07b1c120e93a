"""Pair sends with receives as MPI does, and follow requests from their handles."""

from bisect import bisect_left, insort
from collections import defaultdict, deque
from dataclasses import dataclass
from typing import Any

# Source, destination, communicator and tag. Messages with one envelope never overtake each other.
Envelope = tuple[int, int, int, int]
# When a receive was posted: the time, and a serial number to break ties.
Posted = tuple[int, int]
# A row of `Events`, with its position in its batch for the last column.
Row = tuple[int, ...]

_IDLE_ENVELOPES = 1024


class Messages:
    """Holds only the messages in flight and the receives that are open."""

    def __init__(self) -> None:
        self.sends: defaultdict[Envelope, deque[tuple[int, int]]] = defaultdict(deque)  # id, time
        # Each of these open receives has a claim on one send, in this order.
        self._claims: defaultdict[Envelope, list[Posted]] = defaultdict(list)
        self._tidy_at = _IDLE_ENVELOPES

    def claim(self, envelope: Envelope, posted: Posted) -> None:
        insort(self._claims[envelope], posted)

    def withdraw(self, envelope: Envelope, posted: Posted) -> None:
        claims = self._claims[envelope]
        del claims[bisect_left(claims, posted)]

    def receive(self, envelope: Envelope, posted: Posted) -> tuple[int, int] | None:
        """The send for a receive that has no claim of its own, if it has been seen."""
        if not (sends := self.sends.get(envelope)):
            return None
        if not (claims := self._claims.get(envelope)):
            return sends.popleft()
        if (turn := bisect_left(claims, posted)) >= len(sends):
            return None
        send = sends[turn]
        del sends[turn]
        return send

    def tidy(self) -> None:
        """Forget idle envelopes, if they have piled up. Most are soon used again."""
        if len(self.sends) + len(self._claims) > self._tidy_at:
            both: tuple[dict[Envelope, Any], ...] = self.sends, self._claims
            for queues in both:
                for envelope in [envelope for envelope, queue in queues.items() if not queue]:
                    del queues[envelope]
            self._tidy_at = 2 * (len(self.sends) + len(self._claims)) + _IDLE_ENVELOPES


@dataclass(slots=True)
class Operation:
    """The send, receive or collective of a request. That of MPI_Isendrecv has two."""

    row: Row
    persistent: bool
    posted: Posted | None = None  # None while it is inactive
    claim: Envelope | None = None


class Requests:
    """One rank's requests.

    A handle may stand for several: Open MPI has one for all that complete at once, and a thread may
    be given a handle before another has recorded its completion. The oldest is then meant.
    """

    def __init__(self) -> None:
        self.by_handle: defaultdict[int, deque[list[Operation]]] = defaultdict(deque)
        self.wildcards = 0  # receives that are open
        self._latest: dict[Envelope, Posted] = {}

    def remove(self, handle: int, unless_persistent: bool = False) -> list[Operation]:
        if not (queue := self.by_handle.get(handle)):
            return []
        if unless_persistent and queue[0] and queue[0][0].persistent:
            return queue[0]
        if len(queue) == 1:
            del self.by_handle[handle]
        return queue.popleft()

    def close_wildcard(self) -> None:
        self.wildcards -= 1
        if not self.wildcards:
            self._latest.clear()

    def was_overtaken(self, envelope: Envelope, posted: Posted) -> bool:
        """Notes a receive, and tells if a later one with its envelope completed first.

        A wildcard can make no claim, so the later receive has then been given its message.
        """
        self._latest[envelope] = max(posted, self._latest.get(envelope, posted))
        return self._latest[envelope] > posted
