"""Speed-up and efficiencies, as a table and in words."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict

from peerscope.analyse.scaling import GOOD_EFFICIENCY, Scaling, Size
from peerscope.analyse.study import Study
from peerscope.model.breakdown import USES
from peerscope.render.blocks import Block, Cell, Note, Number, Sentences, Table
from peerscope.render.uses import LEAST_SHARE
from peerscope.wording import USE_NAMES, counted, duration, percent, printable

_LISTED_SHARE = 0.02
FACTORS = ("computation_scaling", "load_balance", "communication")
KEYS = (
    *("ranks", "seconds", "speedup", "efficiency", *FACTORS, "parallel", "relative_efficiency"),
    *("repeats", "min_seconds", "max_seconds", "shared_cores"),
)


def title(study: Study) -> str:
    name = f" of {printable(study.program)}" if study.program else ""
    return f"{'Weak' if study.scaling.weak else 'Strong'} scaling{name}"


def rows(study: Study) -> list[dict[str, object]]:
    """For JSON and CSV. A rank count without times has a row too."""
    timed = {size.ranks: _row(size) for size in study.scaling.sizes}
    repeats = Counter(run.ranks for run in study.runs)
    return [timed.get(ranks, {"ranks": ranks, "repeats": n}) for ranks, n in repeats.items()]


def _row(size: Size) -> dict[str, object]:
    factors = size.factors
    return {
        "ranks": size.ranks,
        "seconds": size.seconds,
        "speedup": size.speedup,
        "efficiency": size.efficiency,
        **({**asdict(factors), "parallel": factors.parallel} if factors else {}),
        "relative_efficiency": size.relative_efficiency,
        "repeats": len(size.repeats),
        "min_seconds": min(size.repeats),
        "max_seconds": max(size.repeats),
        "shared_cores": size.shared_cores,
        **({"uses": size.uses} if size.uses else {}),
    }


def blocks(scaling: Scaling) -> Iterator[Block]:
    yield Sentences(list(verdict(scaling)), "finding")
    sizes = scaling.sizes
    repeated = any(len(size.repeats) > 1 for size in sizes)
    split = any(size.factors for size in sizes)

    def row(size: Size) -> list[Cell]:
        cells = [f"{'* ' * size.shared_cores}{size.ranks:,}", duration(size.seconds)]
        if repeated:
            cells += [str(len(size.repeats)), f"{size.spread:.0%}" if size.repeats[1:] else "-"]
        cells += [f"{size.speedup:,.2f}", f"{size.efficiency:.2f}"]
        if split:
            cells += [f"{getattr(size.factors, f):.2f}" if size.factors else "-" for f in FACTORS]
        return list(map(Number, cells))

    columns = ["ranks", "time", *["runs", "spread"] * repeated]
    columns += ["scaled speed-up" if scaling.weak else "speed-up", "efficiency"]
    columns += [name.replace("_", " ") for name in FACTORS] * split
    yield Table(columns, list(map(row, sizes)), text_rows=len(sizes))
    if any(size.shared_cores for size in sizes):
        yield Note(
            "* The ranks shared cores. These times tell of the machine, and are not judged. "
            "Waiting for a processor lowers the factor for communication."
        )
    if left_out := sum(size.left_out for size in sizes):
        yield Note(f"Left out of the times: {counted(left_out, 'repeat')} with shared cores.")


def uses(scaling: Scaling) -> Iterator[Block]:
    """The mean seconds of a rank."""
    sizes = [size for size in scaling.sizes if size.uses]
    rows: list[list[Cell]] = [
        [USE_NAMES[use], *(Number(duration(s.uses[use]) if use in s.uses else "-") for s in sizes)]
        for use in USES
        if any(s.uses.get(use, 0) >= LEAST_SHARE * sum(s.uses.values()) for s in sizes)
    ]
    if rows:
        yield Table(["ranks", *(f"{size.ranks:,}" for size in sizes)], rows, text_rows=len(rows))


def functions(study: Study) -> Iterator[Block]:
    """The mean seconds of a rank."""
    sizes = list(study.functions[0].self_seconds) if study.functions else []
    whole = {n: sum(one.self_seconds[n] for one in study.functions) for n in sizes}
    rows: list[list[Cell]] = [
        [one.name, *(Number(duration(one.self_seconds[n])) for n in sizes)]
        for one in study.functions
        if any(one.self_seconds[n] > _LISTED_SHARE * whole[n] for n in sizes)
    ]
    if rows:
        yield Table(["ranks", *(f"{n:,}" for n in sizes)], rows, text_rows=8, complete=False)
    if lagging := [one for one in study.functions if one.scales is False]:
        yield Sentences(
            [
                f"{one.name} does not scale: on {study.scaling.judged[-1].ranks:,} ranks it takes "
                f"each {duration(one.excess_seconds or 0)} more than perfect scaling would leave."
                for one in lagging
            ]
        )


def verdict(scaling: Scaling) -> Iterator[str]:
    """How far the code scales, and what limits it."""
    if not (judged := scaling.judged):
        shared = any(size.shared_cores for size in scaling.sizes)
        need = "give each rank a core of its own" if shared else "have times"
        yield f"Scaling cannot be judged: that needs runs of two rank counts that {need}."
        return
    first, last, reach = judged[0], judged[-1], scaling.efficient_up_to
    if reach is None:
        yield f"Efficiency is only {first.efficiency:.2f} even on {counted(first.ranks, 'rank')}."
    else:
        how = "is above {} only on" if reach == first.ranks else "stays above {} up to"
        above = f"Efficiency {how.format(GOOD_EFFICIENCY)} {counted(reach, 'rank')}"
        if later := [size for size in judged if size.ranks > reach]:
            yield f"{above}, and is {later[0].efficiency:.2f} on {later[0].ranks:,}."
        else:
            which = "were run" if last is scaling.sizes[-1] else "can be judged"
            yield f"{above}, the most that {which}."
    if scaling.limit:
        yield _limit(scaling, last)
    elif last.factors:
        yield f"Nothing limits scaling so far: efficiency is {last.efficiency:.2f}."


def _limit(scaling: Scaling, size: Size) -> str:
    assert size.factors is not None
    factors, where = size.factors, f"on {size.ranks:,} ranks"
    if scaling.limit == "computation_scaling":
        who = "each rank computes" if scaling.weak else "all together compute"
        cause = "A rank's work grows with the job" if scaling.weak else "Work is replicated"
        return (
            f"Computation scaling limits it: {where}, {who} {1 / factors.computation_scaling:.1f} "
            f"times as long as on {scaling.base:,}. {cause}, or the ranks slow each other down, "
            "as in reaching memory or files."
        )
    if scaling.limit == "load_balance":
        return (
            f"Load balance limits it: {where}, the busiest computes {1 / factors.load_balance:.1f} "
            "times as long as the mean. Work is uneven, or some is done by one rank alone."
        )
    return (
        f"Communication limits it: {where}, even the busiest spends "
        f"{percent(1 - factors.communication, 1)} of the run in MPI, moving data or "
        "waiting its turn."
    )
