"""A scaling study in each of its formats. `times` and `laws` are its parts, and `curves` draws."""

import base64
import csv
import io
from collections.abc import Callable, Iterator

from peerscope.analyse.study import Study
from peerscope.render.blocks import Block, Sentences, Widget, known
from peerscope.render.html import render_html
from peerscope.render.json import SCHEMA, dump_json
from peerscope.render.scale import laws, times
from peerscope.render.text import render_text


def as_text(study: Study) -> str:
    return render_text(_parts(study))


def as_json(study: Study) -> str:
    document = known(
        schema=SCHEMA,
        program=study.program,
        weak=study.scaling.weak,
        verdict=" ".join(times.verdict(study.scaling)),
        limit=study.scaling.limit,
        efficient_up_to=study.scaling.efficient_up_to,
        runs=times.rows(study),
        functions=[known(**vars(one)) for one in study.functions] or None,
        algorithms=[
            {"routine": routine, "served_by": by}
            for routine, by in study.changed_algorithms.items()
        ]
        or None,
        growth=laws.as_json(study.growth),
        caveats=list(study.caveats),
    )
    return dump_json(document)


def as_csv(study: Study) -> str:
    with io.StringIO() as text:
        writer = csv.DictWriter(text, times.KEYS, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(times.rows(study))
        return text.getvalue()


def as_html(study: Study) -> str:
    # Only a picture needs matplotlib, which is slow to import.
    from peerscope.render.scale import curves

    first, *rest = _parts(study)
    if svgs := [base64.b64encode(one).decode() for one in curves.each_panel(study)]:
        rest.insert(
            0, ("Curves", [Widget("curves.html", {"svgs": svgs, "key": curves.key(study)})])
        )
    return render_html(times.title(study), [first, *rest])


FORMATS: dict[str, Callable[[Study], str]] = {
    "text": as_text,
    "json": as_json,
    "csv": as_csv,
    "html": as_html,
}


def _parts(study: Study) -> Iterator[tuple[str, list[Block]]]:
    yield times.title(study), list(times.blocks(study.scaling))
    yield "Mean time of a rank", list(times.uses(study.scaling))
    yield "Own time by function", list(times.functions(study))
    changes = [
        f"{routine}: {', '.join(f'{server} on {ranks:,}' for ranks, server in by.items())} ranks."
        for routine, by in study.changed_algorithms.items()
    ]
    yield "Algorithms that change", [Sentences(changes)] if changes else []
    yield from laws.parts(study.growth)
    yield "Caveats", [Sentences(study.caveats, "caveat")] if study.caveats else []
