"""Writes a change into a command line, and into a rules file."""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from peerscope.analyse.diagnosis.algorithms import RULES_FILE
from peerscope.launch.openmpi import is_mpirun
from peerscope.launch.parameters import PREFIX, positions
from peerscope.model.change import Change, Rule
from peerscope.model.parameters import DYNAMIC_RULES

# As coll/tuned numbers them in a rules file.
_COLLECTIVES = (
    *("Allgather", "Allgatherv", "Allreduce", "Alltoall", "Alltoallv", "Alltoallw", "Barrier"),
    *("Bcast", "Exscan", "Gather", "Gatherv", "Reduce", "Reduce_scatter", "Reduce_scatter_block"),
    *("Scan", "Scatter", "Scatterv"),
)
_PLACES_RANKS = ("bind-to", "cpu-set", "cpu-list", "rankfile", "rf")


def rules_file(rules: Mapping[str, Rule]) -> str:
    lines = [f"{len(rules)}  # collectives"]
    for routine, rule in rules.items():
        sizes = ["0 0 0 0  # as Open MPI chooses"] * bool(rule.from_bytes)
        sizes.append(
            f"{rule.from_bytes} {rule.number} 0 {rule.segment_bytes}"
            "  # from these bytes on: algorithm, fan-out, bytes of a segment"
        )
        lines += [f"{_COLLECTIVES.index(routine.removeprefix('MPI_'))}  # {routine}"]
        lines += ["1  # sizes of communicator", "1  # from this many ranks on"]
        lines += [f"{len(sizes)}  # sizes of message", *sizes]
    return "\n".join([*lines, ""])


def changed(command: Sequence[str], change: Change, rules: Path, major: int) -> list[str]:
    """`rules` is where the rules file lies, if the change has one.

    A setting that the command has is replaced. Others go to mpirun as options, and to any other
    command as variables in front.
    """
    words, parameters = list(command), dict(change.parameters)
    if change.rules:
        parameters |= {DYNAMIC_RULES: "1", RULES_FILE: str(rules)}
    for name, value in list(parameters.items()):
        for at in positions(words, name):
            words[at] = value
            parameters.pop(name, None)
    variables = {PREFIX + name: value for name, value in parameters.items()} | {**change.variables}
    for at, word in enumerate(words):
        name, is_setting, _ = word.partition("=")
        if (is_setting or words[at - 1] == "-x") and name in variables:
            words[at] = f"{name}={variables[name]}"
    variables = {name: value for name, value in variables.items() if f"{name}={value}" not in words}

    if change.binding:
        words = _without_taskset(words)
    if launchers := [at for at, word in enumerate(words) if is_mpirun(word)]:
        at = launchers[0]
        rest, binding = _bound_by_mpirun(words[at + 1 :], change)
        own = {name: value for name, value in variables.items() if not name.startswith(PREFIX)}
        flags = [word for name, value in own.items() for word in ("-x", f"{name}={value}")]
        given = {name: value for name, value in parameters.items() if PREFIX + name in variables}
        mca = [word for name, value in given.items() for word in ("--mca", name, value)]
        # mpirun takes -x for each program of `A : B` apart.
        rest = [part for word in rest for part in ([word, *flags] if word == ":" else [word])]
        return [*words[: at + 1], *mca, *flags, *binding, *rest]
    names = [os.path.basename(word) for word in words]
    if change.binding and "srun" in names:
        at = names.index("srun") + 1
        words = [*words[:at], *_bound_by_srun(words[at:], change)]
    elif change.binding:
        variables |= _binding_variables(change, major)
    settings = [f"{name}={value}" for name, value in variables.items()]
    return ["env", *settings, *words] if settings else words


def _without(words: Sequence[str], options: Collection[str]) -> list[str]:
    """Each of these has a value, and one or two dashes."""
    rest = iter(words)

    def kept() -> Iterator[str]:
        for word in rest:
            name, has_value, _ = word.lstrip("-").partition("=")
            if not word.startswith("-") or name not in options:
                yield word
            elif not has_value:
                next(rest, None)

    return list(kept())


def _without_taskset(words: list[str]) -> list[str]:
    """One in front of the launcher may be all that the job is allowed, and stays."""
    names = [os.path.basename(word) for word in words]
    launcher = next((at for at, one in enumerate(names) if one == "srun" or is_mpirun(one)), None)
    if launcher is None or "taskset" not in names[launcher:]:
        return words
    at = names.index("taskset", launcher)
    has_flag = words[at + 1 : at + 2] in (["-c"], ["--cpu-list"])
    return _without_taskset([*words[:at], *words[at + 2 + has_flag :]])


def _bound_by_mpirun(words: list[str], change: Change) -> tuple[list[str], list[str]]:
    if change.binding is None:
        return words, []
    words = _without(words, _PLACES_RANKS)
    flags = ["--bind-to", "none" if change.binding == "none" else "core"]
    share = "" if change.binding in ("none", 1) else f":PE={change.binding}"
    # The user's mapping decides which ranks a node gets.
    for at, word in enumerate(words[:-1]):
        if word in ("-map-by", "--map-by"):
            words[at + 1] = re.sub(r"(?i):PE=\d+", "", words[at + 1]) + share
            return words, flags
    return words, flags + ["--map-by", f"slot{share}"] * bool(share)


def _bound_by_srun(words: list[str], change: Change) -> list[str]:
    words = _without(words, ("cpu-bind", "cpu_bind"))
    if change.binding in ("none", 1):
        return [f"--cpu-bind={'none' if change.binding == 'none' else 'cores'}", *words]
    # A short option may as well be the program's. Of two, srun takes the later.
    words = _without(words, ("cpus-per-task",))
    return [f"--cpus-per-task={change.binding}", "--cpu-bind=cores", *words]


def _binding_variables(change: Change, major: int) -> dict[str, str]:
    """For whichever launcher a script starts. Its own options outrank them."""
    is_bound = change.binding != "none"
    binding, mapping = (
        ("OMPI_MCA_hwloc_base_binding_policy", "OMPI_MCA_rmaps_base_mapping_policy")
        if major < 5
        else ("PRTE_MCA_hwloc_default_binding_policy", "PRTE_MCA_rmaps_default_mapping_policy")
    )
    found = {
        binding: "core" if is_bound else "none",
        "SLURM_CPU_BIND": "cores" if is_bound else "none",
    }
    if is_bound and change.binding != 1:
        found |= {mapping: f"slot:PE={change.binding}", "SRUN_CPUS_PER_TASK": str(change.binding)}
    return found
