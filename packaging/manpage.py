"""Usage: manpage.py COMMAND VERSION. Prints a command's man page, made from its own --help."""

import contextlib
import io
import os
import re
import sys
from importlib import import_module
from pathlib import Path

from peerscope.cli.main import COMMANDS


def help_of(program: str, *words: str) -> str:
    """Empty if the command cannot load, as where NumPy is missing."""
    os.environ["COLUMNS"] = "10000"
    sys.argv = [program, *words, "--help"]
    module = "cli.main" if program == "peerscope" else f"compat.scripts.{program}"
    with (
        contextlib.redirect_stdout(io.StringIO()) as output,
        contextlib.suppress(SystemExit, ImportError),
    ):
        import_module(f"peerscope.{module}").main()
    return output.getvalue()


def roff(text: str) -> str:
    escaped = " ".join(text.split()).replace("\\", r"\e").replace("-", r"\-")
    return r"\&" + re.sub(r"[^ -~]", lambda match: rf"\[u{ord(match[0]):04X}]", escaped)


def body(command: str, help_text: str) -> str:
    if not help_text:
        return ".PP\n" + roff(f"For the arguments, run: {command} --help")
    lines = []
    for paragraph in help_text.split("\n\n"):
        heading, _, rest = paragraph.partition("\n")
        if paragraph.startswith("usage: "):
            lines += [".PP", rf"\fB{roff(paragraph.removeprefix('usage: '))}\fR"]
        elif heading.endswith(":") and rest.startswith("  "):
            # An argument's help follows it after two spaces, or on a more deeply indented line.
            for entry in re.split(r"\n  (?=\S)", "\n" + rest)[1:]:
                name, *meaning = re.split(r"\s{2,}", entry.strip(), maxsplit=1)
                if name != "-h, --help":
                    lines += [".TP", rf"\fB{roff(name)}\fR", roff(" ".join(meaning))]
        else:
            lines += [".PP", roff(paragraph[:1].upper() + paragraph[1:])]
    return "\n".join(lines)


def section(program: str, *words: str) -> str:
    """A command with actions of its own has a section for each instead."""
    help_text = help_of(program, *words)
    if actions := re.findall(r"^    (\w+)", help_text.partition("\n  ACTION\n")[2], re.MULTILINE):
        return "\n".join(section(program, *words, action) for action in actions)
    name = " ".join(words)
    return f".SS {name}\n{body(f'{program} {name}', help_text)}"


def page(program: str) -> str:
    if program == "peerscope":
        commands = "\n".join(section(program, name) for name in COMMANDS)
        template = Path(__file__).with_name("peerscope.1.in").read_text()
        return template.replace("@COMMANDS@", commands)
    return (
        f".SH NAME\n{program} \\- convert the .prof files of a monitored Open MPI job\n"
        f".SH DESCRIPTION\n{body(program, help_of(program))}\n.SH SEE ALSO\n.BR peerscope (1)\n"
    )


if __name__ == "__main__":
    _, name, version = sys.argv
    print(f'.TH {name.upper()} 1 "" "peerscope {version}"\n.nh\n.ad l\n{page(name)}', end="")
