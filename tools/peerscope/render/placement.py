"""A placement as a rankfile, as text and as JSON."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from peerscope.analyse.placement import Nodes, Placement, slot_of_rank
from peerscope.render.blocks import Note, Number, Table, count_cell, size_cell
from peerscope.render.json import dump_json
from peerscope.render.text import render_text
from peerscope.wording import ROUNDING, counted, percent


def as_rankfile(found: Placement, hosts: Sequence[str], cores: Sequence[int | None]) -> str:
    slots = zip(found.node_of_rank, slot_of_rank(found.node_of_rank), strict=True)
    return "".join(
        f"rank {rank}={hosts[node]} slot={slot % (cores[node] or slot + 1)}\n"
        for rank, (node, slot) in enumerate(slots)
    )


def as_slurm_hostfile(found: Placement, hosts: Sequence[str]) -> str:
    return "".join(f"{hosts[node]}\n" for node in found.node_of_rank)


def as_json(found: Placement, nodes: Nodes, hosts: Sequence[str]) -> str:
    return dump_json(
        {
            "before": "recorded" if nodes.recorded else "block",
            "before_bytes": found.before_bytes,
            "after_bytes": found.after_bytes,
            "nodes": list(hosts),
            "node_of_rank": found.node_of_rank.tolist(),
        }
    )


def as_text(
    found: Placement,
    nodes: Nodes,
    hosts: Sequence[str],
    total: int,
    rankfile: Path | None,
    for_srun: bool = False,
) -> str:
    rows = {
        f"before ({'as recorded' if nodes.recorded else 'block placement'})": found.before_bytes,
        "after": found.after_bytes,
    }
    table = Table(
        ["", "between nodes", "bytes", "of all"],
        [
            [name, size_cell(count), count_cell(count), Number(percent(count, total))]
            for name, count in rows.items()
        ],
    )
    saved = found.before_bytes - found.after_bytes
    verdict = "No better placement was found."
    if saved:
        verdict = f"This saves {percent(saved, found.before_bytes)}. {ROUNDING}"
    if rankfile and for_srun:
        verdict += (
            f" Start it with: SLURM_HOSTFILE={shlex.quote(str(rankfile))} srun "
            f"--distribution=arbitrary -n {len(found.node_of_rank)}"
        )
    elif rankfile:
        path = shlex.quote(str(rankfile))
        verdict += f" Give mpirun --rankfile {path} (in Open MPI 5, --map-by rankfile:file={path})."
        if any(host.startswith("+") for host in hosts):
            verdict += (
                " Its hosts are +n0, +n1, ..., which mpirun accepts only inside a batch system's"
                " allocation; elsewhere, place again with --hostfile."
            )
    elif saved:
        verdict += " Write the rankfile with -o FILE."
    title = f"{counted(len(found.node_of_rank), 'rank')} on {counted(len(nodes.slots), 'node')}"
    return render_text([(title, [table, Note(verdict)])])
