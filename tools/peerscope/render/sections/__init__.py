"""The sections of the report. Each is one module with a `SECTION`; see `render.blocks.Section`."""

from peerscope.render.blocks import Section
from peerscope.render.sections import (
    call_log,
    call_sites,
    causes,
    caveats,
    clocks,
    communicators,
    delays,
    diagnosis,
    efficiency,
    heat_maps,
    job,
    lifecycle,
    over_time,
    pairs,
    phase_times,
    phases,
    ranks,
    routines,
    set_up,
    sizes,
    time,
    timeline,
    traffic,
    waits,
)

# These are also the report on one rank.
PROFILER_SECTIONS: tuple[Section, ...] = (
    time.SECTION,
    routines.SECTION,
    routines.SPREAD,
    time.BY_RANK,
    phase_times.SECTION,
    call_sites.SECTION,
    call_log.SECTION,
    phase_times.COMMENTS,
    lifecycle.SECTION,
    lifecycle.SEGMENTS,
)

CRITICAL_PATH_SECTIONS: tuple[Section, ...] = (
    efficiency.SECTION,
    delays.SECTION,
    waits.SECTION,
    waits.SHARES,
)

_TRAFFIC_SECTIONS = (
    traffic.SECTION,
    heat_maps.SECTION,
    over_time.SECTION,
    causes.SECTION,
    sizes.SECTION,
    pairs.SECTION,
    communicators.SECTION,
)

SECTIONS: tuple[Section, ...] = (
    job.SECTION,
    diagnosis.SECTION,
    caveats.SECTION,
    *CRITICAL_PATH_SECTIONS,
    *PROFILER_SECTIONS,
    set_up.SECTION,
    set_up.BY_RANK,
    timeline.SECTION,
    clocks.SECTION,
    *_TRAFFIC_SECTIONS,
    phases.SECTION,
    ranks.SECTION,
)

# For a job that ran with the profiler but without the components.
WITHOUT_TRAFFIC = tuple(one for one in SECTIONS if one not in _TRAFFIC_SECTIONS)
