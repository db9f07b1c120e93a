"""A job's set-up and owner, from its ranks' facts."""

import pwd
import re
from collections.abc import Mapping
from datetime import datetime, timezone
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from peerscope.model.by_rank import ByRank
from peerscope.model.job import Facts
from peerscope.model.set_up import Allocation, Node, SetUp, processors_in
from peerscope.read.application import application, is_interpreter
from peerscope.read.index import Snapshots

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


def read_set_up(latest: Snapshots, ranks: int) -> SetUp:
    """`latest` has a snapshot of each rank that left any, in order."""
    first = latest.facts_of(0) if latest.rank[0] == 0 else {}
    environment = _pairs(first, "environment")
    of_nodes = map(latest.facts_of, np.flatnonzero(latest.has_fact("node_processors")).tolist())
    nodes = {_last(facts, "node") or "": _node(facts, environment) for facts in of_nodes}

    def names(key: str) -> list[str]:
        return sorted({name for one in latest.fact(key)[0] if one for name in one.split(",")})

    def by_rank(key: str) -> ByRank[str]:
        values, which = latest.fact(key)
        of_rank = np.full(ranks if values else 0, -1, np.int32)
        of_rank[latest.rank[which >= 0]] = which[which >= 0]
        return ByRank(values, of_rank).converted(lambda text: text or None)

    command, launcher = first.get("argument"), _last(first, "launcher")
    tasks = environment.get("SLURM_STEP_NUM_TASKS" if launcher == "srun" else "PMI_SIZE")
    return SetUp(
        pml=next(iter(names("pml")), None),
        within_node=names("within_node"),
        between_nodes=names("between_nodes"),
        parameters=dict(sorted(_pairs(first, "parameter").items())),
        environment={k: v for k, v in sorted(environment.items()) if k.startswith(_SETTINGS)},
        processors=by_rank("processors").converted(processor_list),
        files=by_rank("file"),
        nodes=nodes,
        allocation=_allocation(environment, len(nodes)),
        is_interpreted=bool(command and is_interpreter(command[0])),
        launcher=launcher,
        tasks_launched=None if launcher in (None, "mpirun") else _count(tasks),
        io=next(iter(names("io")), None),
        lacks_single_copy=bool(names("single_copy")),
        wrote_files=bool(latest.fact("wrote")[0]),
        sanitizers=first.get("sanitizer", ()),
        unknown_parameters=first.get("unknown_parameter", ()),
        quotas=by_rank("cpu_quota").converted(_quota),
    )


def processor_list(text: str | None) -> str | None:
    return text if text and _PROCESSOR_LIST.fullmatch(text) else None


def _quota(text: str) -> tuple[float, str] | None:
    found = re.fullmatch(r"(\d{1,9}),(\w+)", text)
    return (int(found[1]) / 1000, found[2]) if found else None


def origin_of(first: Facts, nanoseconds: int, path: Path) -> dict[str, Any]:
    """The fields of `Launch` that say who ran what, from rank 0's facts, start and file."""
    environment, seconds = _pairs(first, "environment"), nanoseconds // 10**9
    started = datetime.fromtimestamp(seconds, timezone.utc) if 0 < seconds < _LATEST_START else None
    return {
        "user": _last(first, "user") or owner_of(path),
        "started": started and started.strftime("%Y-%m-%dT%H:%M:%SZ"),
        "executable": application(first.get("argument", ()), _last(first, "program")),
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


def _last(facts: Facts, key: str) -> str | None:
    return facts[key][-1] if key in facts else None


def _pairs(facts: Facts, key: str) -> dict[str, str]:
    return {name: value for name, _, value in (one.partition("=") for one in facts.get(key, ()))}


def _count(text: str | None) -> int | None:
    return int(text) if text and text.isdecimal() and len(text) < 20 else None


def _list_size(text: str | None) -> int | None:
    return len(processors_in(text)) if processor_list(text) else None


def _node(facts: Facts, environment: Mapping[str, str]) -> Node:
    busy, memory = (_count(_last(facts, key)) for key in ("node_busy", "node_memory"))
    megabytes = _count(environment.get("SLURM_MEM_PER_NODE")) or (
        (_count(environment.get("SLURM_MEM_PER_CPU")) or 0)
        * (_count(environment.get("SLURM_CPUS_ON_NODE")) or 0)
    )
    limit = _count(_last(facts, "memory_limit")) or megabytes * 2**20
    return Node(
        processors=_count(_last(facts, "node_processors")),
        threads_per_core=_list_size(_last(facts, "first_core")) or 1,
        memory_bytes=memory,
        devices=sorted(facts.get("device", ())),
        busy_seconds=None if busy is None else busy / 1e9,
        allowed_processors=_list_size(_last(facts, "cpuset")),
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
