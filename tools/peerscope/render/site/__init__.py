"""The site's report in each of its formats."""

from collections.abc import Callable

from peerscope.model.site import SiteReport
from peerscope.render.site import data, pages

# On the page, this many lead to their jobs.
DETAILED_GROUPS = 100

FORMATS: dict[str, Callable[[SiteReport], str]] = {
    "text": pages.as_text,
    "html": pages.as_html,
    "json": data.as_json,
    "csv": data.as_csv,
    "prometheus": data.as_prometheus,
}
