"""The options, from options.txt."""

from dataclasses import dataclass

from .tables import tables, text_of

COMPONENTS = "pml_monitoring"
PROFILER = "peerscope"


@dataclass(frozen=True)
class Option:
    flag: str  # empty if `peerscope run` has none for it
    variable: str  # OMPI_MCA_, the group and the name
    help: str
    group: str = PROFILER
    name: str = ""
    type: str = "switch"
    default: str = ""
    most: int | None = None
    metavar: str = ""
    # What a flag without a metavar sets. Any but "1" belongs to a second flag of an option.
    value: str = "1"
    shim: bool = False
    in_all: bool = False
    summary: bool = False

    @property
    def parameter(self) -> str:
        return f"{self.group}_{self.name}"

    @property
    def short_variable(self) -> str:
        """Empty for the components' options, which Open MPI reads."""
        return self.parameter.upper() if self.group == PROFILER else ""


def read(text: str) -> tuple[Option, ...]:
    return tuple(_option(group, *row) for group, rows in tables(text).items() for row in rows)


def _option(group: str, name: str, type_and_default: str, words: str, help_text: str) -> Option:
    traits = dict(word.partition("=")[::2] for word in words.split())
    if unknown := traits.keys() - {"flag", "shim", "all", "summary", "most", "sets"}:
        raise ValueError(f"options.txt: {name} has the unknown trait {unknown.pop()}")
    kind, _, default = type_and_default.partition("=")
    flag = "--" + name.replace("_", "-") if "flag" in traits else ""
    name, value = traits.get("sets", f"{name}:1").split(":")
    return Option(
        flag=flag,
        variable=f"OMPI_MCA_{group}_{name}",
        help=help_text,
        group=group,
        name=name,
        type=kind,
        default=default,
        most=int(traits["most"]) if "most" in traits else None,
        metavar=traits.get("flag", ""),
        value=value,
        shim="shim" in traits,
        in_all="all" in traits,
        summary="summary" in traits,
    )


OPTIONS = read(text_of("options.txt"))
