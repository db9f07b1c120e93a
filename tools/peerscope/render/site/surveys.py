"""The site's reports by node and by library, in each format."""

from collections.abc import Callable, Iterator, Mapping
from itertools import islice

from peerscope.model.site import PRIVATE_LIBRARIES, LibraryUse, Survey, SuspectNode
from peerscope.render.blocks import Block, Note, Number, Part, Sentences, Table, count_cell, known
from peerscope.render.html import render_html
from peerscope.render.json import dump_json
from peerscope.render.site.data import SCHEMA, csv_text, gauge
from peerscope.render.site.pages import days_in_words, hours
from peerscope.render.text import render_text
from peerscope.wording import counted, percent

_TEXT_ROWS = 20
_NAMED = 3
_COLUMNS = {
    "node": list(SuspectNode.__dataclass_fields__),
    "library": ["name", "path", "jobs", "core_hours", "users", "applications"],
}
_NODE_METRICS = {
    "slowness": "By how much a suspect node's ranks take longer than their peers, as a ratio.",
    "lost_core_hours": "Core-hours that a suspect node's own ranks lose by that.",
    "failures": "Hangs and crashes that began on a suspect node.",
}


def _parts(survey: Survey) -> list[Part]:
    caveats = list(survey.not_recorded)
    if survey.days is None:
        return [
            ("Site", [Sentences(caveats, "caveat"), Note("No job was recorded on these days.")])
        ]
    if survey.covered_core_hours < 0.995 * survey.core_hours:
        share = percent(survey.core_hours - survey.covered_core_hours, survey.core_hours)
        caveats.append(f"Jobs with {share} of the core-hours have no {survey.by} in the index.")
    opening = (
        f"{days_in_words(survey.days)}, {counted(survey.jobs, 'job')} used "
        f"{hours(survey.core_hours)} core-hours"
    )
    title, blocks = ("Nodes", _nodes) if survey.by == "node" else ("Libraries", _libraries)
    return [
        (title, list(blocks(survey, opening))),
        ("Caveats", [Sentences(caveats, "caveat")] if caveats else []),
    ]


def _nodes(survey: Survey, opening: str) -> Iterator[Block]:
    found = len(survey.nodes)
    yield Note(
        f"{opening} on {counted(survey.seen_nodes, 'node')}, of which {survey.compared_nodes:,} "
        f"could be compared with others. {f'{found:,}' if found else 'None'} "
        f"{'are' if found > 1 else 'is'} slow or failing in the jobs of several users."
    )
    if found:
        yield Sentences(list(map(_node_sentence, survey.nodes[:_TEXT_ROWS])), "finding")
        rows: list[list[str | Number]] = [
            [
                one.name,
                Number(percent(one.slowness, 1) if one.is_slow else ""),
                Number(hours(one.lost_core_hours) if one.is_slow else ""),
                *map(count_cell, (one.failures, one.jobs, one.users)),
            ]
            for one in survey.nodes
        ]
        columns = ["node", "slower by", "core-hours lost", "failed first", "jobs", "users"]
        yield Table(columns, rows, _TEXT_ROWS)
        yield Note("The loss is that of the node's own ranks. The others wait for them too.")


def _node_sentence(one: SuspectNode) -> str:
    signs = [
        f"its ranks took {percent(one.slowness, 1)} longer than their peers, give or take "
        f"{percent(one.error, 1)}, in {counted(one.compared_jobs, 'job')}"
    ] * one.is_slow
    signs += [f"it was first in {one.failures:,} hangs or crashes"] * one.is_failing
    return f"{one.name}: {', and '.join(signs)}. Drain it, and run your health check there."


def _libraries(survey: Survey, opening: str) -> Iterator[Block]:
    whole = sum(one.core_hours for one in survey.libraries)
    yield Note(f"{opening}, and computed for {hours(whole)} of them in shared libraries.")
    rows: list[list[str | Number]] = [
        [
            Number(hours(one.core_hours), share=one.core_hours / whole if whole else None),
            count_cell(one.jobs),
            _chief(one.users),
            _chief(one.applications),
            one.path,
        ]
        for one in survey.libraries
    ]
    if rows:
        columns = ["core-hours", "jobs", "users", "applications", "library"]
        yield Table(columns, rows, _TEXT_ROWS, wide=True)
    if any(one.path == PRIVATE_LIBRARIES for one in survey.libraries):
        yield Note(f"{PRIVATE_LIBRARIES} has those in a home folder, or that not all can read.")


def _chief(names: Mapping[str, float]) -> str:
    more = len(names) - _NAMED
    return ", ".join(islice(names, _NAMED)) + f" and {more:,} more" * (more > 0)


def _library(one: LibraryUse) -> dict[str, object]:
    return {"name": one.path.rpartition("/")[2], "core_hours": one.core_hours, **vars(one)}


def _groups(survey: Survey) -> list[dict[str, object]]:
    return [*map(vars, survey.nodes), *map(_library, survey.libraries)]


def _as_json(survey: Survey) -> str:
    first, last = map(str, survey.days) if survey.days else (None, None)
    of_nodes = {"nodes": survey.seen_nodes, "compared_nodes": survey.compared_nodes}
    document = known(
        schema=SCHEMA,
        by=survey.by,
        first_day=first,
        last_day=last,
        total={"jobs": survey.jobs, "core_hours": survey.core_hours},
        covered_core_hours=survey.covered_core_hours,
        **(of_nodes if survey.by == "node" else {}),
        groups=_groups(survey),
        not_recorded=survey.not_recorded,
    )
    return dump_json(document)


def _as_csv(survey: Survey) -> str:
    columns = _COLUMNS[survey.by]
    rows = [[one[name] for name in columns] for one in _groups(survey)]
    cells = [[" ".join(one) if isinstance(one, dict) else one for one in row] for row in rows]
    return csv_text([columns, *cells])


def _as_prometheus(survey: Survey) -> str:
    lines: list[str] = []
    for name, meaning in _NODE_METRICS.items() if survey.by == "node" else ():
        samples = [({"node": one.name}, getattr(one, name)) for one in survey.nodes]
        lines += gauge(f"node_{name}", meaning, samples)
    if survey.by == "library":
        uses = [
            ({"library": one.path, "user": user}, spent)
            for one in survey.libraries
            for user, spent in one.users.items()
        ]
        lines += gauge("library_core_hours", "Core-hours of computing in a shared library.", uses)
    return "".join(f"{line}\n" for line in lines)


FORMATS: dict[str, Callable[[Survey], str]] = {
    "text": lambda survey: render_text(_parts(survey)),
    "html": lambda survey: render_html(f"the site by {survey.by}", _parts(survey)),
    "json": _as_json,
    "csv": _as_csv,
    "prometheus": _as_prometheus,
}
