"""The efficiency factors, for the whole run and by phase."""

from collections.abc import Iterator

from peerscope.analyse.efficiency import (
    FACTORS,
    Efficiency,
    Factors,
    by_phase,
    processor_wait_seconds,
    whole_run,
)
from peerscope.analyse.losses import Efficiencies, efficiencies
from peerscope.model import Job
from peerscope.render.blocks import Block, Cell, Note, Number, Section, Table, Widget
from peerscope.render.time_cells import time_cell
from peerscope.wording import duration, size

_TEXT_ROWS = 10
_NOTABLE_SHARE = 0.01
_MEANING = (
    "Parallel efficiency is the share of the run that is useful time. It is the product of load "
    "balance, which falls when some ranks have more work than others, and communication, which "
    "falls when even the busiest rank does not compute."
)
_MEANING_WITH_PATH = (
    "Communication is the product of serialisation, which falls when ranks work in turn, and "
    "transfer, which falls with the time that messages take."
)


def _cells(factors: Factors) -> list[Cell]:
    return [
        Number(f"{value:.2f}", f"{value:.4f}", value if name == "parallel" else None)
        for name, value in factors.by_name().items()
    ]


def _rows(label: str, one: Efficiency, is_hybrid: bool) -> Iterator[list[Cell]]:
    yield [label, *_cells(one.factors), time_cell(one.elapsed_seconds)]
    if is_hybrid:
        yield ["  MPI", *_cells(one.mpi), ""]
        yield ["  OpenMP", *_cells(one.openmp), ""]


def _from_times(job: Job, factors: Efficiencies) -> Note:
    balanced = f"load balance {factors.load_balance:.2f}"
    if len(job.nodes) > 1:
        balanced += (
            f" ({factors.load_balance_within_nodes:.2f} within nodes, "
            f"{factors.load_balance_between_nodes:.2f} between)"
        )
    return Note(
        f"Parallel efficiency {factors.parallel:.2f}: {balanced}, "
        f"communication {factors.communication:.2f}. The best is 1."
    )


def _blocks(job: Job) -> Iterator[Block]:
    path = job.critical_path
    if path is None and (factors := efficiencies(job)):
        yield _from_times(job, factors)
        yield Widget("hint.html", {"text": _MEANING})
    if path is None or (whole := whole_run(path)) is None:
        return
    rows = list(_rows("whole run", whole, path.has_openmp))
    for name, one in sorted(by_phase(path).items(), key=lambda item: -item[1].elapsed_seconds):
        rows += _rows(name or "(outside phases)", one, path.has_openmp)
    headings = ["", *(name.replace("_", " ") for name in FACTORS), "elapsed"]
    yield Table(headings, rows, 9 if path.has_openmp else _TEXT_ROWS)
    yield Widget("hint.html", {"text": f"{_MEANING} {_MEANING_WITH_PATH}"})
    yield Note(
        f"Useful time is {duration(whole.mean_useful_seconds)} on average, "
        f"{duration(whole.max_useful_seconds)} at most, and "
        f"{duration(whole.critical_path_seconds)} along the critical path."
    )
    if job.timing is None:  # or else the set-up has it
        yield Note(f"The largest rank's memory peaked at {size(max(path.peak_bytes.values()))}.")
    if (waited := processor_wait_seconds(path)) is None:
        yield Note("Waiting for a processor was not measured, and may count as useful time.")
    elif waited[0] >= _NOTABLE_SHARE * whole.elapsed_seconds:
        yield Note(
            f"A thread waited for a processor for {duration(waited[0])} on average. The "
            f"{duration(waited[1])} of it outside MPI is not useful time, and lowers transfer."
        )
    if calls := [f"{count:,} {sort}" for sort, count in path.calls.items() if count]:
        yield Note(f"Calls: {', '.join(calls)}.")


def _efficiency_json(one: Efficiency, is_hybrid: bool) -> dict[str, object]:
    seconds = {name: value for name, value in vars(one).items() if name.endswith("_seconds")}
    document: dict[str, object] = {**one.factors.by_name(), **seconds}
    if is_hybrid:
        document |= {"mpi": one.mpi.by_name(), "openmp": one.openmp.by_name()}
    return document


def _json(job: Job) -> dict[str, object]:
    path = job.critical_path
    if path is None:
        return {"efficiency": vars(factors)} if (factors := efficiencies(job)) else {}
    if (whole := whole_run(path)) is None:
        return {}
    efficiency = _efficiency_json(whole, path.has_openmp)
    if waited := processor_wait_seconds(path):
        efficiency["processor_wait_seconds"], efficiency["processor_wait_at_work_seconds"] = waited
    if phases := by_phase(path):
        efficiency["phases"] = [
            _efficiency_json(one, path.has_openmp) | {"name": name} for name, one in phases.items()
        ]
    return {
        "efficiency": efficiency,
        "call_families": dict(path.calls),
        "peak_memory": [{"rank": rank, "bytes": peak} for rank, peak in path.peak_bytes.items()],
    }


SECTION = Section("Efficiency", _blocks, _json)
