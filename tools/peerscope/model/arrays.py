"""Tables of integer columns, and sums over them that never pass through floating point."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import chain
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.signedinteger[Any]]
Floats = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]

MAX_COUNT = 2**63 - 1
_FEW_ROWS = 1000
_LIMB = 2**21 - 1  # a float holds the sum of 2**32 of these
_ROWS_AT_ONCE = 10_000

T = TypeVar("T", bound="Columns")


@dataclass(frozen=True, eq=False)
class Columns:
    """A table whose fields are arrays of one length."""

    def columns(self) -> list[Ints]:
        return [getattr(self, name) for name in self.__dataclass_fields__]

    def rows(self) -> Iterator[tuple[int, ...]]:
        return rows_of(*self.columns())

    def __len__(self) -> int:
        return len(getattr(self, next(iter(self.__dataclass_fields__))))

    def take(self: T, rows: Ints | Mask | slice) -> T:
        if isinstance(rows, np.ndarray) and rows.dtype == np.bool_:
            rows = np.flatnonzero(rows)  # once, and not for each column
        return type(self)(*(column[rows] for column in self.columns()))

    @classmethod
    def empty(cls: type[T]) -> T:
        return cls(*(np.zeros(0, np.int64) for _ in fields(cls)))

    @classmethod
    def join(cls: type[T], parts: Sequence[T]) -> T:
        filled = [part for part in parts if len(part)]
        if len(filled) <= 1:
            return filled[0] if filled else cls.empty()
        return cls(*map(np.concatenate, zip(*(part.columns() for part in filled), strict=True)))


def rows_of(*columns: NDArray[Any]) -> Iterator[tuple[Any, ...]]:
    """As Python's own values, which are faster one by one than NumPy's, and fit for JSON."""
    if len(columns[0]) <= _ROWS_AT_ONCE:
        return zip(*(column.tolist() for column in columns), strict=True)
    starts = range(0, len(columns[0]), _ROWS_AT_ONCE)
    blocks = (rows_of(*(one[at : at + _ROWS_AT_ONCE] for one in columns)) for at in starts)
    return chain.from_iterable(blocks)


def sum_by(index: Ints, values: Ints, length: int) -> Ints:
    """Like `np.bincount` with weights, which would round counts above 2**53."""
    if len(index) > _FEW_ROWS and 4 * np.count_nonzero(index[1:] != index[:-1]) < len(index):
        starts = run_starts(index)
        index, values = index[starts], np.add.reduceat(values, starts, dtype=np.int64)
    if max(int(values.max(initial=0)), -int(values.min(initial=0))) * len(values) < 2**53:
        return np.bincount(index, values, length).astype(np.int64)
    limbs = ((values >> 42, 42), (values >> 21 & _LIMB, 21), (values & _LIMB, 0))
    high, middle, low = (
        np.bincount(index, one, length).astype(np.int64) << at for one, at in limbs
    )
    sums: Ints = high + middle + low
    return sums


def float_sums(index: Ints, values: Ints | Floats, length: int = 0) -> Floats:
    """`np.bincount` with weights, which gives integers if there are none."""
    return np.bincount(index, values, length).astype(float, copy=False)


def exact_sum(values: Ints) -> int:
    """The sum of non-negative 64-bit counts, even if it needs more bits."""
    if int(values.max(initial=0)) * len(values) <= MAX_COUNT:
        return int(values.sum())
    return (int((values >> 32).sum()) << 32) + int((values & 0xFFFFFFFF).sum())


def ratio(part: Ints | Floats, whole: Ints | Floats, of_nothing: float = 0) -> Floats:
    """From 0 to 1."""
    shares: Floats = np.divide(
        part, whole, out=np.full(len(part), of_nothing, float), where=whole > 0
    )
    return shares.clip(0, 1)


def run_starts(*keys: Ints) -> Ints:
    """The rows at which any of the keys differs from the row before, and row 0."""
    changed = np.zeros(len(keys[0]), np.bool_)
    changed[:1] = True
    for key in keys:
        changed[1:] |= key[1:] != key[:-1]
    return np.flatnonzero(changed)


def distinct(*keys: Ints) -> tuple[list[tuple[int, ...]], Ints]:
    """The distinct rows of these columns in order, and which of them each row is."""
    lows = [int(key.min(initial=0)) for key in keys]
    shape = [int(key.max(initial=0)) - low + 1 for key, low in zip(keys, lows, strict=True)]
    if math.prod(shape) <= MAX_COUNT:  # one sort, or none, in place of one for each column
        places = [key.astype(np.int64) - low for key, low in zip(keys, lows, strict=True)]
        cells, which = compact(np.ravel_multi_index(places, shape))
        columns = (one + low for one, low in zip(np.unravel_index(cells, shape), lows, strict=True))
        return list(rows_of(*columns)), which.astype(np.int64)
    order = np.lexsort(keys[::-1])
    starts = run_starts(*(key[order] for key in keys))
    which = np.zeros(len(order), np.int64)
    which[order] = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(order)))
    return list(rows_of(*(key[order[starts]] for key in keys))), which


def count_within(lengths: Ints) -> Ints:
    """0, 1, ... n-1 for each length n, joined."""
    return ramps(np.zeros(len(lengths), np.int64), lengths, 1)


def ramps(firsts: Ints, lengths: Ints, step: int = 0) -> Ints:
    """For each length, so many values from its first on. `np.repeat` would block threads."""
    if len(lengths) and lengths.min() == 0:
        firsts, lengths = firsts[lengths > 0], lengths[lengths > 0]
    values = np.full(lengths.sum(), step, firsts.dtype)
    values[:1] = firsts[:1]
    values[np.cumsum(lengths[:-1])] = firsts[1:] - firsts[:-1] - step * (lengths[:-1] - 1)
    return np.cumsum(values, out=values)


def largest(values: Ints | Floats, count: int) -> Ints:
    """The rows of the `count` largest values, largest first, ties in row order."""
    rows = np.arange(len(values))
    if len(values) > count:
        least = np.partition(values, -count)[-count]
        rows = np.concatenate([rows[values > least], rows[values == least][:count]])
    return rows.take(np.argsort(-values[rows], kind="stable")[:count])


def among(values: Ints, wanted: Iterable[int]) -> Mask:
    """`np.isin`, for a few wanted values."""
    found = np.zeros(len(values), np.bool_)
    for value in wanted:
        found |= values == int(value)
    return found


def compact(keys: Ints) -> tuple[Ints, Ints]:
    """`np.unique` with its inverse, without the sort when the keys are small. None is negative."""
    if keys.max(initial=0) > 4 * len(keys):
        return np.unique(keys, return_inverse=True)
    present = np.zeros(keys.max(initial=-1) + 1, np.bool_)
    present[keys] = True
    return np.flatnonzero(present), (np.cumsum(present) - 1)[keys]
