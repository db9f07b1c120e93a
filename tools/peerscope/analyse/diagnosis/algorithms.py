"""Which algorithms of coll/tuned may be advised, and the words that force one.

A forced algorithm serves every call of its routine, without Open MPI's own checks. So each one here
is right for all legal arguments, on 4.1 and 5.0: test/harm/test_cures.py runs them. Left out are
the rings and pipelines of reductions and `recursive_halving` of `MPI_Reduce_scatter`, which reorder
an operation that does not commute, and segmented or scattered broadcasts, which fail if ranks
describe the data with different datatypes.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from peerscope.analyse.diagnosis.spelling import Spelling
from peerscope.model.algorithms import Served
from peerscope.model.parameters import DYNAMIC_RULES, OFF, is_dynamic_rule
from peerscope.wording import ROUNDING


@dataclass(frozen=True)
class Lean:
    """The algorithms that send least through any one rank, numbered alike in 4.1 and 5.0."""

    names: Mapping[int, str]
    times_asked: int = 1  # how many times what was asked for they send
    reduces: bool = False
    # For an operation that does not commute, the others fall back on a linear one.
    in_order: tuple[int, str] | None = None


LEAN = {
    "MPI_Allreduce": Lean({6: "rabenseifner"}, 2, True, (2, "nonoverlapping")),
    "MPI_Bcast": Lean({5: "binary_tree"}),
    "MPI_Reduce": Lean({7: "rabenseifner"}, 1, True, (6, "in-order_binary")),
    "MPI_Allgather": Lean({4: "ring", 5: "neighbor"}),
    "MPI_Allgatherv": Lean({3: "ring", 4: "neighbor"}),
    "MPI_Alltoall": Lean({2: "pairwise", 4: "linear_sync"}),
    "MPI_Reduce_scatter": Lean({4: "butterfly"}, reduces=True),
    "MPI_Reduce_scatter_block": Lean({4: "butterfly"}, reduces=True),
    "MPI_Gather": Lean({1: "basic_linear", 3: "linear_sync"}),
    "MPI_Scatter": Lean({1: "basic_linear", 3: "linear_nb"}),
    "MPI_Scan": Lean({1: "linear"}, reduces=True),
    "MPI_Exscan": Lean({1: "linear"}, reduces=True),
}

RULES_FILE = "coll_tuned_dynamic_rules_filename"
UNSET = ("", "0", "ignore")


_MPIRUN_4 = Spelling()


def parameter_of(routine: str) -> str:
    return f"coll_tuned_{routine.removeprefix('MPI_').lower()}_algorithm"


def advice(
    routine: str,
    parameters: Mapping[str, str],
    spell: Spelling = _MPIRUN_4,
    served: Served | None = None,
) -> str:
    """`parameters` are those that the job had, and `served` is what served most of the routine."""
    lean = LEAN[routine]
    parameter = parameter_of(routine)
    is_on = parameters.get(DYNAMIC_RULES, "0").lower() not in OFF
    present = parameters.get(parameter) if is_on else None
    untried = [
        (n, name)
        for n, name in lean.names.items()
        if not {str(n), name} & {present, served and served.algorithm}
    ]
    (first, name), *others = untried or lean.names.items()
    settings: dict[str, object] = {} if is_on else {DYNAMIC_RULES: 1}
    # Only coll/tuned reads its parameters.
    if served and served.component != "tuned":
        settings["coll"] = "^han" if served.component == "basic" else f"^{served.component}"
    choices = [f"{spell.parameters(settings | {parameter: first})} ({name})"]
    choices += [f"{n} ({name})" for n, name in others]
    if lean.in_order:
        choices.append("{} ({}) if the operation does not commute".format(*lean.in_order))
    instead = f", in place of {present}" if present else ""
    rounding = f" {ROUNDING}" if lean.reduces else ""
    return (
        f"Try {', or '.join(choices)}{instead}.{_to_undo(parameter, parameters, spell)}{rounding}"
    )


def _to_undo(parameter: str, parameters: Mapping[str, str], spell: Spelling) -> str:
    """The cure would wake these, or call on them, and they need not be safe."""
    others = {
        name: "" if name == RULES_FILE else 0
        for name, value in parameters.items()
        if name != parameter and value not in UNSET and is_dynamic_rule(name)
    }
    undo = (
        f" Give {spell.parameters(others)} too: with the present setting, results could be wrong."
    )
    return undo if others else ""
