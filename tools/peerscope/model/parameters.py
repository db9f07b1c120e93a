"""What Open MPI's parameters need in order to have an effect."""

import re
from collections.abc import Iterator, Sequence

from peerscope.model.algorithms import Served
from peerscope.model.set_up import SetUp

DYNAMIC_RULES = "coll_tuned_use_dynamic_rules"
OFF = ("", "0", "false", "no", "disabled", "f", "n")

_DYNAMIC_RULE = re.compile(r"coll_tuned_(\w+_algorithm(_\w+)?|dynamic_rules_filename)")


def is_dynamic_rule(name: str) -> bool:
    return bool(_DYNAMIC_RULE.fullmatch(name))


def without_effect(set_up: SetUp, served: Sequence[Served], has_windows: bool) -> Iterator[str]:
    """A caveat for each that was set in vain."""
    parameters = set_up.parameters
    for name, value in parameters.items():
        routine = "MPI_" + name.removeprefix("coll_tuned_").partition("_algorithm")[0].capitalize()
        is_forcing = is_dynamic_rule(name) and value.lower() not in (*OFF, "ignore")
        if name in set_up.unknown_parameters:
            need = "this Open MPI has none of that name; `ompi_info --all` lists them"
        elif is_forcing and parameters.get(DYNAMIC_RULES, "0").lower() in OFF:
            need = f"it needs {DYNAMIC_RULES} set to 1"
        elif is_forcing and {one.component for one in served if one.routine == routine} == {"han"}:
            need = f"han served {routine}, but for its steps; it needs coll set to ^han"
        elif (
            re.match("btl(_|$)", name)
            and set_up.pml in ("ucx", "cm")
            and not has_windows
            and value[:1] != "^"
        ):
            need = f"pml {set_up.pml} carried the messages; it needs pml set to ob1"
        else:
            continue
        yield f"The MCA parameter {name} was set, and had no effect: {need}."
