"""What the computing is: functions and libraries, for which ranks, and when."""

from collections.abc import Iterator

import numpy as np

from peerscope.analyse import functions
from peerscope.analyse.code import Code, code_of
from peerscope.analyse.functions import Function, Spread
from peerscope.analyse.libraries import kind_of
from peerscope.model import Job
from peerscope.model.accounting import breakdown_of
from peerscope.model.stacks import Frame, StackState
from peerscope.render.blocks import Block, Cell, Note, Number, Section, Table, known
from peerscope.render.charts import Series, chart
from peerscope.render.stacks import frame_json, source_json
from peerscope.render.time_cells import share_cell, time_cell
from peerscope.wording import duration, percent, rank_list

# With fewer samples than about 10, a table would be of chance.
_LEAST_TIME_PER_ERROR = 2
_LISTED = 200
_LEAST_SHARE = 0.002
_PART_OF_RUN = 0.6
_UNEVEN_SHARE = 0.05
_UNSAMPLED_SHARE = 0.15
_COLOURS = ("#24764a", "#e3b505", "#34407a", "#c95f16", "#8b6bb1")


def telling(job: Job) -> Code | None:
    """None unless there are samples enough."""
    code = code_of(job)
    seconds = float(code.times.time.sum()) / 1e9 / code.ranks if code else 0
    return code if code and seconds > _LEAST_TIME_PER_ERROR * code.error_seconds else None


def spread_columns(code: Code) -> list[str]:
    return [*["most", "on rank"] * (code.ranks > 1), "when"]


def spread_cells(code: Code, spread: Spread | None, seconds: float) -> list[Cell]:
    """A stretch is named only if it is a part of the run, and has more than a few samples."""
    if spread is None:
        return [Number("")] * (len(spread_columns(code)) - 1) + [""]
    is_part = spread.to_seconds - spread.from_seconds < _PART_OF_RUN * _covered(code)
    when = f"{duration(spread.from_seconds)} to {duration(spread.to_seconds)}"
    most: list[Cell] = [time_cell(spread.most_seconds), Number(str(spread.most_rank))]
    return [*most * (code.ranks > 1), when if is_part and seconds > code.error_seconds else ""]


def _covered(code: Code) -> float:
    return float(code.stacks.ranks.covered.max()) / 1e9


def _where(frame: Frame) -> str:
    is_driver = kind_of(frame.module.name) == "GPU driver"
    return "GPU driver" if is_driver else frame.source if frame.symbol else "without symbols"


def _blocks(job: Job) -> Iterator[Block]:
    if (code := telling(job)) is None or not (found := functions.functions(code)):
        return
    whole = sum(one.self_seconds for one in found)
    rows: list[list[Cell]] = [
        [
            one.name,
            _where(one.frame),
            share_cell(one.self_seconds, whole),
            time_cell(one.self_seconds),
            time_cell(one.seconds),
            *spread_cells(code, one.spread, one.self_seconds),
        ]
        for one in found[:_LISTED]
        if one.self_seconds >= _LEAST_SHARE * whole
    ]
    columns = ["function", "where", "share", "own", "with callees", *spread_columns(code)]
    yield Table(columns, rows, complete=False)
    yield Note(" ".join(_remarks(job, code, whole)))


def _remarks(job: Job, code: Code, whole: float) -> Iterator[str]:
    threads = "all its threads" if code.has_state(StackState.OTHER_THREAD).any() else "outside MPI"
    yield (
        f"Shares are of the {duration(whole)} sampled in the mean rank's computing, {threads}. "
        f"Each time may be off by {duration(code.error_seconds)}."
    )
    if (missing := _unsampled_seconds(job, code)) > max(
        _UNSAMPLED_SHARE * whole, 2 * code.error_seconds
    ):
        cause = "short-lived threads" if code.stacks.has_running_code else "code outside Python"
        yield f"A further {duration(missing)} of processor time was not sampled, as of {cause}."


def _unsampled_seconds(job: Job, code: Code) -> float:
    if job.timing is None:
        return 0
    usage = job.timing.usage
    running = code.times.time[~code.has_state(StackState.BLOCKED)].sum() / 1e9 / code.ranks
    return max(float((usage.processor - usage.system - usage.own).mean() / 1e9 - running), 0)


def _function_json(one: Function) -> dict[str, object]:
    return {
        "name": one.name,
        "module": one.module,
        "seconds": one.seconds,
        "self_seconds": one.self_seconds,
        **source_json(one.frame),
        **(vars(one.spread) if one.spread else {}),
    }


def _json(job: Job) -> dict[str, object]:
    if (code := code_of(job)) is None:
        return {}
    sampling = {
        "ranks": code.ranks_in_all,
        "error_seconds": code.error_seconds,
        "unsampled_seconds": _unsampled_seconds(job, code),
        "running_code": code.stacks.has_running_code,
    }
    return {"functions": list(map(_function_json, functions.functions(code))), "sampling": sampling}


def _library_blocks(job: Job) -> Iterator[Block]:
    found = functions.libraries(code) if (code := telling(job)) else []
    whole = sum(one.seconds for one in found)
    rows: list[list[Cell]] = [
        [
            f"{one.name} ({one.kind})" if one.kind else one.name,
            share_cell(one.seconds, whole),
            time_cell(one.seconds),
            one.path.removesuffix(one.name),
        ]
        for one in found
        if one.seconds >= _LEAST_SHARE * whole
    ]
    if rows:
        yield Table(["library or program", "share", "computing", "folder"], rows, complete=False)
    if drivers := sum(one.seconds for one in found if one.kind == "GPU driver"):
        yield Note(
            f"{percent(drivers, whole)} is in a GPU's driver, which spins while it waits for the "
            "GPU. What the GPU itself does is not measured."
        )


def _library_json(job: Job) -> dict[str, object]:
    if (code := code_of(job)) is None:
        return {}
    return {
        "libraries": [
            known(
                name=o.name,
                path=o.path,
                seconds=o.seconds,
                build_id=o.build_id or None,
                kind=o.kind,
            )
            for o in functions.libraries(code)
        ]
    }


def _busiest(job: Job) -> tuple[list[int], list[functions.Excess]]:
    """Empty unless they do notably more."""
    code, breakdown = telling(job), breakdown_of(job)
    if code is None or breakdown is None:
        return [], []
    useful = breakdown.useful
    busy = useful >= (useful.max() + useful.mean()) / 2
    least = max(_UNEVEN_SHARE * breakdown.run_seconds, breakdown.error_seconds or 0)
    if busy.all() or useful[busy].mean() - useful[~busy].mean() < least:
        return [], []
    rows = (code.computing | code.blocked) & ~code.has_state(StackState.OTHER_THREAD)
    found = functions.excess(code, rows, breakdown.ranks[busy])
    notable = [one for one in found if one.seconds - one.others_seconds >= least / 4]
    return breakdown.ranks[busy].tolist(), notable


def _busiest_blocks(job: Job) -> Iterator[Block]:
    ranks, found = _busiest(job)
    rows: list[list[Cell]] = [
        [
            str(one.frame),
            *map(time_cell, (one.seconds, one.others_seconds, one.seconds - one.others_seconds)),
        ]
        for one in found
    ]
    if rows:
        who = rank_list(ranks) if len(ranks) <= 2 else f"{len(ranks):,} busiest"
        yield Table(["in or under", who, "the others", "more"], rows)
        if len(ranks) > 2:
            yield Note(f"The busiest are {rank_list(ranks)}.")


def _busiest_json(job: Job) -> dict[str, object]:
    ranks, found = _busiest(job)
    more = [
        frame_json(o.frame) | {"seconds": o.seconds, "others_seconds": o.others_seconds}
        for o in found
    ]
    return {"busiest_ranks": {"ranks": ranks, "functions": more}} if more else {}


def _over_time_blocks(job: Job) -> Iterator[Block]:
    if (code := telling(job)) is None or not (found := functions.functions(code)):
        return
    chosen = [one for one in found[: len(_COLOURS)] if one.self_seconds > code.error_seconds]
    seconds = functions.over_time(code, chosen)
    # A last step that has hardly begun has too few samples.
    steps = max(round(_covered(code) * 1e9 / code.stacks.step), 1)
    edges = np.minimum(np.arange(steps + 1) * code.stacks.step / 1e9, _covered(code))
    if not chosen or steps < 2:
        return
    cores = seconds[:, :steps] / np.diff(edges)
    names = [*(one.name for one in chosen), "other functions"]
    colours = [*_COLOURS[: len(chosen)], "#cfd4da"]
    series = [
        Series(*row) for row in zip(names, colours, cores.tolist(), strict=True) if any(row[2])
    ]
    top = max(float(cores.sum(axis=0).max()), 1)
    yield chart(edges.tolist(), series, top, lambda share: f"{100 * share:.0f}%")
    yield Note("The mean rank's computing, in percent of one processor.")


SECTION = Section("Functions", _blocks, _json)
LIBRARIES = Section("Libraries", _library_blocks, _library_json)
BUSIEST = Section("What the busiest ranks do more of", _busiest_blocks, _busiest_json)
OVER_TIME = Section("Functions over time", _over_time_blocks, in_text=False)
