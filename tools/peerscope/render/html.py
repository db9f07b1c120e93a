"""Blocks as one self-contained HTML page."""

from collections.abc import Iterable

from peerscope.render.blocks import Block

_TABLE_ROWS = 500
_OPEN_ROWS = 24


def render_html(title: str, parts: Iterable[tuple[str, Iterable[Block]]]) -> str:
    """Each part is a title and its blocks. A part without blocks is left out."""
    # Imported here so that the other formats work without it.
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("peerscope.render"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.tests["a"] = lambda value, name: type(value).__name__ == name
    sections = [(heading, shown) for heading, blocks in parts if (shown := list(blocks))]
    return environment.get_template("report.html").render(
        title=title, sections=sections, table_rows=_TABLE_ROWS, open_rows=_OPEN_ROWS
    )
