"""The sections of the report. Each is one module with a `SECTION`; see `render.blocks.Section`."""

from peerscope.render.blocks import Section
from peerscope.render.sections import (
    algorithms,
    call_log,
    call_sites,
    causes,
    caveats,
    clocks,
    communicators,
    core_hours,
    course,
    delays,
    diagnosis,
    efficiency,
    flame_graph,
    functions,
    heat_maps,
    job,
    last_calls,
    lifecycle,
    over_time,
    pairs,
    pauses,
    phase_times,
    phases,
    rank_times,
    ranks,
    routines,
    set_up,
    sizes,
    time,
    timeline,
    traffic,
    unmeasured,
    waits,
)

# The first screen. On the page, the heat map stands beside it.
FIRST: tuple[Section, ...] = (
    job.SECTION,
    core_hours.SECTION,
    diagnosis.SECTION,
    last_calls.SECTION,
    last_calls.PLACES,
    caveats.SECTION,
)
BESIDE: tuple[Section, ...] = (heat_maps.SECTION,)

# What fills the first screen of text, after the diagnosis's evidence, while there is room.
IN_BRIEF: tuple[Section, ...] = (
    functions.SECTION,
    time.SECTION,
    pauses.IN_MPI,
    efficiency.SECTION,
    delays.SECTION,
    routines.SECTION,
    phase_times.SECTION,
    call_sites.SECTION,
    waits.SECTION,
    traffic.SECTION,
    over_time.SECTION,
    pairs.SECTION,
)

_WAITS = (delays.SECTION, waits.TOTALS, waits.SECTION, waits.SHARES)

# The detail. A section must stand here or above to be in the report.
QUESTIONS: dict[str, tuple[Section, ...]] = {
    "Where did the time go?": (
        rank_times.SECTION,
        rank_times.BY_NODE,
        time.SECTION,
        efficiency.SECTION,
        routines.SECTION,
        routines.SPREAD,
        phase_times.SECTION,
        call_sites.SECTION,
    ),
    "What is the code doing?": (
        functions.SECTION,
        functions.LIBRARIES,
        pauses.IN_MPI,
        pauses.BLOCKED,
        functions.BUSIEST,
        functions.OVER_TIME,
        flame_graph.SECTION,
    ),
    "Who held up the others?": _WAITS,
    "What was sent?": (
        traffic.SECTION,
        pairs.SECTION,
        causes.SECTION,
        algorithms.SECTION,
        sizes.SECTION,
        communicators.SECTION,
        phases.SECTION,
    ),
    "What happened when?": (
        last_calls.STACKS,
        timeline.SECTION,
        course.IN_MPI,
        course.OTHER_USES,
        course.MEMORY,
        over_time.SECTION,
        call_log.SECTION,
        phase_times.COMMENTS,
        lifecycle.SECTION,
        lifecycle.SEGMENTS,
        clocks.SECTION,
    ),
    "How was it set up?": (set_up.SECTION, set_up.BY_RANK, ranks.SECTION, unmeasured.SECTION),
}

SECTIONS: tuple[Section, ...] = (*FIRST, *BESIDE, *(s for one in QUESTIONS.values() for s in one))

# The report on one rank.
PROFILER_SECTIONS: tuple[Section, ...] = (
    time.SECTION,
    routines.SECTION,
    phase_times.SECTION,
    call_sites.SECTION,
    call_log.SECTION,
    phase_times.COMMENTS,
    lifecycle.SECTION,
)

CRITICAL_PATH_SECTIONS: tuple[Section, ...] = (efficiency.SECTION, *_WAITS)

_TRAFFIC_SECTIONS = (
    traffic.SECTION,
    heat_maps.SECTION,
    over_time.SECTION,
    causes.SECTION,
    sizes.SECTION,
    pairs.SECTION,
    communicators.SECTION,
)


def sections_of(has_traffic: bool) -> tuple[Section, ...]:
    """A job may have run with the profiler but without the components."""
    return tuple(one for one in SECTIONS if has_traffic or one not in _TRAFFIC_SECTIONS)
