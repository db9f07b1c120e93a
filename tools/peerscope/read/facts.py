"""The facts of very many snapshots, with each distinct `key=value` held once."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np

from peerscope.model.arrays import Ints, compact, run_starts
from peerscope.snapshots import facts_in


@dataclass(frozen=True, eq=False)
class Facts:
    texts: Sequence[bytes]
    counts: Ints  # of each snapshot's facts
    which: Ints  # those of all snapshots, end to end

    @classmethod
    def of_sections(cls, sections: Sequence[bytes]) -> "Facts":
        ended = [one[: one.rfind(b"\0") + 1] for one in sections]
        texts = defaultdict[bytes, int](count().__next__)
        which = list(map(texts.__getitem__, b"".join(ended).split(b"\0")[:-1]))
        counts = [one.count(0) for one in ended]
        return cls(list(texts), np.array(counts, np.int32), np.array(which, np.int32))

    def of(self, snapshot: int) -> Mapping[str, Sequence[str]]:
        stop = self._stops[snapshot]
        which = self.which[stop - self.counts[snapshot] : stop].tolist()
        return facts_in(b"".join(self.texts[one] + b"\0" for one in which))

    def last(self, key: str, snapshots: Ints) -> tuple[list[str], Ints]:
        """The distinct values that these have, and which is each one's; -1 if it has none."""
        if key not in self._keys[0]:
            return [], np.full(len(snapshots), -1, np.int32)
        owner, text = self._with_key(key)
        last = np.zeros(len(self.counts), np.int32)
        last[owner] = text + 1
        used, which = compact(np.append(0, last[snapshots]))
        return [self._value(one - 1) for one in used[1:].tolist()], which[1:].astype(np.int32) - 1

    def every(self, key: str, snapshots: Ints) -> dict[str, Ints]:
        """For each value, in the order of their first: the positions of those that have it."""
        if key not in self._keys[0]:
            return {}
        owner, text = self._with_key(key)
        position = np.full(len(self.counts), -1)
        position[snapshots] = np.arange(len(snapshots))
        order = np.argsort(position[owner], kind="stable")
        order = order[position[owner[order]] >= 0]
        at, text = position[owner[order]], text[order]
        by_text = np.argsort(text, kind="stable")
        groups = np.split(by_text, run_starts(text[by_text]))[1:]
        return {
            self._value(text[one[0]]): at[one]
            for one in sorted(groups, key=lambda one: int(one[0]))
        }

    def _with_key(self, key: str) -> tuple[Ints, Ints]:
        """The snapshot and the text of each such fact."""
        numbers, of_fact = self._keys
        rows = np.flatnonzero(of_fact == numbers[key])
        return np.searchsorted(self._stops, rows, side="right"), self.which[rows]

    def _value(self, text: int) -> str:
        return self.texts[text].partition(b"=")[2].decode(errors="backslashreplace")

    @cached_property
    def _stops(self) -> Ints:
        return np.cumsum(self.counts, dtype=np.int64)

    @cached_property
    def _keys(self) -> tuple[dict[str, int], Ints]:
        """A number for each key, and each fact's."""
        keys = defaultdict[bytes, int](count().__next__)
        of_text = np.array([keys[one.partition(b"=")[0]] for one in self.texts], np.int32)
        numbers = {key.decode(errors="backslashreplace"): number for key, number in keys.items()}
        return numbers, of_text.astype(np.min_scalar_type(-len(keys) - 1))[self.which]
