"""Time and bytes by function, file and line."""

from collections.abc import Iterator

from peerscope.analyse import times
from peerscope.model import Job
from peerscope.render.blocks import Block, Note, Section, Table, known
from peerscope.render.time_cells import calls_json, share_cell, text_rows, time_cell, volume_cells
from peerscope.wording import without_parameters


def _blocks(job: Job) -> Iterator[Block]:
    if job.profile is None or not (sites := times.sites(job.profile)):
        return
    in_mpi = sum(total.seconds for _, total in sites)
    yield Table(
        ["routine", "function", "place", "time", "of MPI", "calls", "bytes"],
        [
            [
                total.routine,
                without_parameters(site.function or "?"),
                site.source,
                time_cell(total.seconds),
                share_cell(total.seconds, in_mpi),
                *volume_cells(total),
            ]
            for site, total in sites
        ],
        text_rows(job.profile, 8),
    )
    if any(site.function and not site.file for site, _ in sites):
        yield Note("For files and lines in place of addresses, compile with -g.")


def _json(job: Job) -> dict[str, object]:
    if job.profile is None or not job.profile.sites:
        return {}
    return {
        "call_sites": [
            known(routine=total.routine, **vars(site)) | calls_json(total)
            for site, total in times.sites(job.profile)
        ]
    }


SECTION = Section("Call sites", _blocks, _json)
