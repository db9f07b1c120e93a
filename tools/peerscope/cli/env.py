"""`peerscope env`: print the shell commands that switch monitoring on."""

import argparse
import os
import shlex
import sys

from peerscope.launch.options import add_options
from peerscope.launch.prepare import prepare


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_options(parser)
    parser.epilog = 'In a batch script, before mpirun or srun: eval "$(peerscope env -o RUN)"'


def run(args: argparse.Namespace) -> int:
    launch = prepare(args, [])
    for name, value in launch.plan.variables.items():
        sys.stdout.buffer.write(os.fsencode(f"export {name}={shlex.quote(value)}\n"))
    message = f"peerscope: jobs will be recorded in {shlex.quote(launch.folder.name)}."
    if launch.plan.to_forward:
        flags = " ".join(f"-x {name}" for name in launch.plan.to_forward)
        message += f" To reach other hosts, add to mpirun: {flags}"
    print(message, file=sys.stderr)
    return 0
