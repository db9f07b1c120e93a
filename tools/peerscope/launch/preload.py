"""Gets the shim into every rank, beside whatever the user preloads."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from peerscope.errors import PeerscopeError
from peerscope.launch.openmpi import answer_of, is_mpirun
from peerscope.launch.parameters import PREFIX, TUNE, UserParameters, positions

# The program through which Open MPI's daemons start each rank, in 4.1 and in 5.0.
FORK_AGENT = "orte_fork_agent"
EXEC_AGENT = "odls_base_exec_agent"

_BASH = "/bin/bash --norc -pc"
# mpirun splits an agent at spaces, and hands it to other hosts' shells between double quotes. So
# braces make the words, and the code travels as a format of printf and runs as an alias, for which
# it needs no dollar sign.
_AGENT = "{shopt,-s,expand_aliases};{printf,-v,'BASH_ALIASES[rank]','CODE'};{eval,rank}"
# Looks for the program where mpirun does.
_FIND = (
    "LC_ALL=C;IFS=:;set -f;@file=$1;[[ $1 == */* ]]||for @folder in $OMPI_exec_path $PATH .;do "
    "[[ -f $@folder/$1 && -x $@folder/$1 ]]&&@file=$@folder/$1&&break;done;"
)
# Bash has changed, added or dropped variables such as SHELLOPTS, and cannot undo all of that. So
# this lists what the next program must set. Only those go into its arguments, which all can read.
_RESTORE = (
    "@set=(-u_ -uPWD -uOLDPWD -uSHLVL);while IFS= read -rd '' @entry;do @name=${@entry%%=*};"
    "case $@name in ''|[0-9]*|*[^A-Za-z0-9_]*);;"
    '_|PWD|OLDPWD|SHLVL|SECONDS|LINENO)@set+=("$@entry");;'
    '*)[[ ${!@name+set} && $@name=${!@name} == "$@entry" ]]&&export "$@name"||@set+=("$@entry");'
    "esac;done</proc/self/environ;"
)
# On a host without peerscope, the program keeps its name only if it is a path or on PATH. env would
# take a name with an equals sign for a variable, hence nice.
_START_ALONE = (
    '[[ $1 != */* ]]&&hash -- "$1" 2>&-&&[[ $@file -ef ${BASH_CMDS[$1]} ]]&&@file=$1;'
    'exec /usr/bin/env "${@set[@]}" /usr/bin/nice -n0 -- "$@file" "${@:2}"'
)
_LAST_STEP = "peerscope-agent"


def additions_for(shim: Path) -> dict[str, str]:
    """What goes in front of the user's own value of each variable, with a colon between."""
    if re.search(r"[\s:]", str(shim)):
        raise PeerscopeError(
            f"LD_PRELOAD cannot name {shim}, for its space or colon. Move peerscope."
        )
    # GCC's AddressSanitizer refuses to follow a preloaded library, lest that replace malloc, which
    # the shim does not. Of two values for an option, the later counts.
    return {"LD_PRELOAD": str(shim), "ASAN_OPTIONS": "verify_asan_link_order=0"}


def joined(additions: Mapping[str, str], environment: Mapping[str, str]) -> dict[str, str]:
    return {name: _join(ours, environment.get(name, "")) for name, ours in additions.items()}


def _join(ours: str, theirs: str) -> str:
    return theirs if f"{theirs}:".startswith(f"{ours}:") else f"{ours}:{theirs}".removesuffix(":")


def takes_flags(user: UserParameters) -> bool:
    """Whether the command is an mpirun to which -x can be added without loss.

    The lines of an app file ignore it, a tune file's own -x yields to it, and beside a list of
    variables it makes mpirun abort.
    """
    return (
        bool(user.command)
        and is_mpirun(user.command[0])
        and not {"-app", "--app"} & {word.partition("=")[0] for word in user.command}
        and not any(map(user.get, (TUNE, "mca_base_env_list")))
    )


def with_flags(
    command: Sequence[str], additions: Mapping[str, str], environment: Mapping[str, str]
) -> list[str]:
    """Adds -x to each program of `mpirun A : B`, or joins the -x that the program has."""
    programs: list[list[str]] = [[command[0]]]
    for word in command[1:]:
        if word == ":":
            programs.append([])
        programs[-1].append(word)
    words = []
    for program in programs:
        lacking = joined(additions, environment)
        for at in range(2, len(program)):
            name, has_value, value = program[at].partition("=")
            if program[at - 1] in ("-x", "--x") and name in additions:
                theirs = value if has_value else environment.get(name, "")
                program[at] = f"{name}={_join(additions[name], theirs)}"
                lacking.pop(name, None)
        flags = [word for name, value in lacking.items() for word in ("-x", f"{name}={value}")]
        words += [program[0], *flags, *program[1:]]
    return words


def through_agent(
    command: list[str], additions: Mapping[str, str], user: UserParameters, mpirun_is_5: bool
) -> tuple[list[str], dict[str, str]] | None:
    """The command and variables by which any later mpirun makes the additions, for each rank.

    None if this host's bash cannot run the agent.
    """
    ours = agent(additions)
    if additions["ASAN_OPTIONS"] not in answer_of(*ours.split(" "), "printenv", "ASAN_OPTIONS"):
        return None
    if mpirun_is_5:
        variable = "PRTE_MCA_" + EXEC_AGENT
        theirs = user.environment.get(variable, "")
    else:
        variable = PREFIX + FORK_AGENT
        theirs = setting.value if (setting := user.inherited(FORK_AGENT)) else ""
    own = positions(command, FORK_AGENT)
    command = [f"{ours} {word}" if at in own else word for at, word in enumerate(command)]
    return command, {variable: f"{ours} {theirs.removeprefix(ours).strip()}".rstrip()}


def agent(additions: Mapping[str, str]) -> str:
    """It is code and not a file of ours, because a host may lack those."""
    quoted = {name: _quoted(ours) for name, ours in additions.items()}
    last_step = _quoted(str(Path(additions["LD_PRELOAD"]).with_name(_LAST_STEP)))
    settings = "".join(
        f'[[ ${name}: == {ours}:* ]]||{_own("@set")}+=({name}={ours}"${{{name}:+:${name}}}");'
        for name, ours in quoted.items()
    )
    start = f"exec {last_step} " + _own('"${@set[@]}" -- "$@file" "$@"')
    code = (
        f"{_own(_FIND + _RESTORE)}if [[ -x {last_step} && -r {quoted['LD_PRELOAD']} ]];then "
        f"{settings}{start};fi;{_own(_START_ALONE)}"
    )
    escaped = re.sub(r"""[$"'`\\!%]""", lambda found: f"\\{ord(found[0]):03o}", code)
    return " ".join([_BASH, _AGENT.replace("CODE", escaped.replace(" ", r"\t")), "peerscope"])


def _quoted(text: str) -> str:
    return re.sub(r"([^\w/.=-])", r"\\\1", text)


def _own(code: str) -> str:
    """Gives the variables that are written @NAME names that the user's will not have."""
    return re.sub(r"@(?=[a-z])", "peerscope_", code)
