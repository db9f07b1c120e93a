"""Amounts of traffic, and sparse matrices of them."""

from typing import NamedTuple


class Amount(NamedTuple):
    bytes: int = 0
    messages: int = 0

    def __add__(self, other):
        return Amount(self.bytes + other[0], self.messages + other[1])


class Traffic(dict):
    """Maps a key, usually (source, destination), to an Amount. Holds no zero amounts.

    It compares equal to a plain dict such as {(0, 1): (800, 10)}.
    """

    def __missing__(self, key):
        return Amount()

    def add(self, key, size, messages=1):
        if size or messages:
            self[key] += (size, messages)

    def __add__(self, other):
        result = Traffic(self)
        for key, amount in other.items():
            result.add(key, *amount)
        return result

    def times(self, factor):
        return Traffic({key: Amount(b * factor, m * factor) for key, (b, m) in self.items()})

    def reversed(self):
        return Traffic({(to, source): amount for (source, to), amount in self.items()})

    @property
    def total(self):
        return sum(self.values(), Amount())


def bucket(size):
    """The histogram bucket of a message of `size` bytes."""
    return size.bit_length()
