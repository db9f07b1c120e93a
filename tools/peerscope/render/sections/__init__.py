"""The sections of the report. Each is one module with a `SECTION`; see `render.blocks.Section`."""

from peerscope.render.blocks import Section
from peerscope.render.sections import (
    causes,
    caveats,
    communicators,
    findings,
    heat_maps,
    job,
    pairs,
    phases,
    ranks,
    sizes,
    traffic,
)

SECTIONS: tuple[Section, ...] = (
    job.SECTION,
    findings.SECTION,
    caveats.SECTION,
    traffic.SECTION,
    heat_maps.SECTION,
    causes.SECTION,
    sizes.SECTION,
    pairs.SECTION,
    communicators.SECTION,
    phases.SECTION,
    ranks.SECTION,
)
