"""A job's set-up and owner, from its ranks' facts."""

import pwd
import re
from collections.abc import Mapping
from datetime import datetime, timezone
from functools import cache
from pathlib import Path
from typing import Any

from peerscope.model.set_up import Allocation, Node, SetUp, processors_in
from peerscope.read.application import application, is_interpreter
from peerscope.snapshots import Snapshot

# Each batch system's variable for a field of `Launch`.
_BATCH = {
    "batch_id": ("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"),
    "batch_step": ("SLURM_STEP_ID",),
    "account": ("SLURM_JOB_ACCOUNT", "PBS_ACCOUNT", "LSB_PROJECT_NAME"),
    "partition": ("SLURM_JOB_PARTITION", "PBS_QUEUE", "LSB_QUEUE"),
}
_SETTINGS = ("UCX_", "FI_", "OMP_", "MKL_", "OPENBLAS_", "GOTO_", "MALLOC_")
_GPUS = ("SLURM_JOB_GPUS", "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK")
_PROCESSOR_LIST = re.compile(r"\d{1,4}(-\d{1,4})?(,\d{1,4}(-\d{1,4})?)*")
_LATEST_START = 2**33  # in seconds since 1970


def read_set_up(latest: Mapping[int, Snapshot]) -> SetUp:
    first = latest.get(0)
    environment = _pairs(first, "environment")
    nodes = {
        snapshot.fact("node") or "": _node(snapshot, environment)
        for snapshot in latest.values()
        if "node_processors" in snapshot.facts
    }

    def names(key: str) -> list[str]:
        lists = {snapshot.fact(key) for snapshot in latest.values()}
        return sorted({name for one in lists if one for name in one.split(",")})

    def by_rank(key: str) -> dict[int, str]:
        return {rank: text for rank, snapshot in latest.items() if (text := snapshot.fact(key))}

    command = first.facts.get("argument") if first else None
    launcher = first.fact("launcher") if first else None
    tasks = environment.get("SLURM_STEP_NUM_TASKS" if launcher == "srun" else "PMI_SIZE")
    return SetUp(
        pml=next(iter(names("pml")), None),
        within_node=names("within_node"),
        between_nodes=names("between_nodes"),
        parameters=dict(sorted(_pairs(first, "parameter").items())),
        environment={k: v for k, v in sorted(environment.items()) if k.startswith(_SETTINGS)},
        processors={r: t for r, t in by_rank("processors").items() if _PROCESSOR_LIST.fullmatch(t)},
        files=by_rank("file"),
        nodes=nodes,
        allocation=_allocation(environment, len(nodes)),
        is_interpreted=bool(command and is_interpreter(command[0])),
        launcher=launcher,
        tasks_launched=None if launcher in (None, "mpirun") else _count(tasks),
        io=next(iter(names("io")), None),
        lacks_single_copy=bool(names("single_copy")),
        sanitizers=first.facts.get("sanitizer", ()) if first else (),
        unknown_parameters=first.facts.get("unknown_parameter", ()) if first else (),
        quotas={
            rank: (int(found[1]) / 1000, found[2])
            for rank, text in by_rank("cpu_quota").items()
            if (found := re.fullmatch(r"(\d{1,9}),(\w+)", text))
        },
    )


def processors_of(snapshot: Snapshot) -> str:
    """Those that the rank may use; empty if unknown."""
    text = snapshot.fact("processors") or ""
    return text if _PROCESSOR_LIST.fullmatch(text) else ""


def origin_of(first: Snapshot | None) -> dict[str, Any]:
    """The fields of `Launch` that say who ran what, from rank 0's snapshot."""
    if first is None:
        return {}
    environment = _pairs(first, "environment")
    seconds = first.started // 10**9
    started = datetime.fromtimestamp(seconds, timezone.utc) if 0 < seconds < _LATEST_START else None
    return {
        "user": first.fact("user") or owner_of(first.path),
        "started": started and started.strftime("%Y-%m-%dT%H:%M:%SZ"),
        "executable": application(first.facts.get("argument", ()), first.fact("program")),
        **{
            key: next((environment[name] for name in names if environment.get(name)), None)
            for key, names in _BATCH.items()
        },
    }


def owner_of(path: Path) -> str | None:
    try:
        return user_name(path.stat().st_uid)
    except OSError:  # a live file goes away when its job ends
        return None


@cache
def user_name(number: int) -> str:
    try:
        return pwd.getpwuid(number).pw_name
    except KeyError:
        return str(number)


def _pairs(snapshot: Snapshot | None, key: str) -> dict[str, str]:
    settings = snapshot.facts.get(key, ()) if snapshot else ()
    return {name: value for name, _, value in (one.partition("=") for one in settings)}


def _count(text: str | None) -> int | None:
    return int(text) if text and text.isdecimal() and len(text) < 20 else None


def _list_size(text: str | None) -> int | None:
    return len(processors_in(text)) if text and _PROCESSOR_LIST.fullmatch(text) else None


def _node(snapshot: Snapshot, environment: Mapping[str, str]) -> Node:
    busy, memory = (_count(snapshot.fact(key)) for key in ("node_busy", "node_memory"))
    megabytes = _count(environment.get("SLURM_MEM_PER_NODE")) or (
        (_count(environment.get("SLURM_MEM_PER_CPU")) or 0)
        * (_count(environment.get("SLURM_CPUS_ON_NODE")) or 0)
    )
    limit = _count(snapshot.fact("memory_limit")) or megabytes * 2**20
    return Node(
        processors=_count(snapshot.fact("node_processors")),
        threads_per_core=_list_size(snapshot.fact("first_core")) or 1,
        memory_bytes=memory,
        devices=sorted(snapshot.facts.get("device", ())),
        busy_seconds=None if busy is None else busy / 1e9,
        allowed_processors=_list_size(snapshot.fact("cpuset")),
        limit_bytes=limit if 0 < limit < (memory or 0) else None,
    )


def _allocation(environment: Mapping[str, str], nodes: int) -> Allocation | None:
    """None unless it is known for all nodes."""
    has_gpus = bool(_count(environment.get("SLURM_GPUS_ON_NODE"))) or any(
        environment.get(name, "") not in ("", "-1", "NoDevFiles") for name in _GPUS
    )
    # Such as 72(x2),36. A step of srun may have neighbours on the allocation's other nodes.
    listed = re.findall(
        r"(\d{1,6})(?:\(x(\d{1,6})\))?", environment.get("SLURM_JOB_CPUS_PER_NODE", "")
    )
    counts = [(int(each), int(times or 1)) for each, times in listed]
    whole = Allocation(sum(a * b for a, b in counts), sum(b for _, b in counts), has_gpus)
    is_uniform = len({each for each, _ in counts}) <= 1
    if counts and ("SLURM_STEP_ID" not in environment or (whole.nodes == nodes and not is_uniform)):
        return whole
    # This one is of rank 0's node alone.
    if (each := _count(environment.get("SLURM_CPUS_ON_NODE"))) and (is_uniform or nodes == 1):
        return Allocation(each * nodes, nodes, has_gpus)
    if total := _count(environment.get("PBS_NP") or environment.get("LSB_DJOB_NUMPROC")):
        return Allocation(total, has_gpus=has_gpus)
    # It is the first chunk's ompthreads, so it is only a lower bound, and only for that node.
    if "PBS_JOBID" in environment and nodes == 1 and (each := _count(environment.get("NCPUS"))):
        return Allocation(each, nodes, has_gpus)
    return None
