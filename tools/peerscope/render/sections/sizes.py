"""Histograms of point-to-point message sizes."""

from collections.abc import Iterator

import numpy as np

from peerscope.analyse.summary import bucket_range, histograms
from peerscope.model import Job
from peerscope.model.tables import BUCKETS
from peerscope.render.blocks import Block, Section, Table, count_cell

_BINARY_UNITS = ("B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB")


def _power_of_two(exponent: int) -> str:
    return f"{1 << exponent % 10} {_BINARY_UNITS[exponent // 10]}"


def _label(bucket: int) -> str:
    if bucket < 2:
        return ("empty", "1 B")[bucket]
    return f"{_power_of_two(bucket - 1)} to under {_power_of_two(bucket)}"


def _blocks(job: Job) -> Iterator[Block]:
    if counts := histograms(job.totals):
        used = np.flatnonzero(np.sum(list(counts.values()), axis=0))
        yield Table(
            ["size", *(f"{name} messages" for name in counts)],
            [
                [_label(bucket), *(count_cell(c[bucket], c.max()) for c in counts.values())]
                for bucket in range(used[0], used[-1] + 1)
            ],
            text_rows=BUCKETS,
            folds=False,
        )


def _json(job: Job) -> dict[str, object]:
    sizes = {
        name.replace(" ", "_"): [
            dict(zip(("min_bytes", "max_bytes"), bucket_range(bucket), strict=True), messages=count)
            for bucket, count in enumerate(counts.tolist())
            if count
        ]
        for name, counts in histograms(job.totals).items()
    }
    return {"message_sizes": sizes} if sizes else {}


SECTION = Section("Message sizes", _blocks, _json)
