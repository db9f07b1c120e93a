"""Instructions that set-up calls and MPI-IO cost rank 0 for each internal message, once warm.

These calls poll, so two jobs cannot be subtracted. Instead callgrind gives the instructions of the
components' own library, and of whatever it calls outside Open MPI. A constructor includes its
MPI_Comm_free. The cost of opening and closing the communicator's record, which does not depend on
the messages, is shown apart. The timing of polls is left out, since it only fills a wait.
"""

import argparse
import re
import sys
from pathlib import Path

from targets import at_most, judge
from variants import CALLGRIND, PEERSCOPE, ask_ompi_info, compiled, run_job

MOST_PER_MESSAGE = 300
CONSTRUCTORS = ("Comm_dup", "Comm_split", "Comm_create_group")
OURS = "mca_hook_peerscope"
OPEN_MPI = re.compile(r"/(libmpi|libopen-|libmca_|mca_)[^/]*$")
PER_COMMUNICATOR = re.compile(r"::(start_monitoring|stop_monitoring|query|enable)\(")
ENVIRONMENT = {
    # For so little data ompio would choose an algorithm without messages.
    "OMPI_MCA_fcoll": "vulcan",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "VALGRIND_OPTS": "--compress-strings=no --compress-pos=no",
}


def own_instructions(dump: Path) -> tuple[int, int]:
    """All of them, and those that open and close communicators."""
    total = per_communicator = 0
    now: dict[str, str] = {}
    for line in dump.read_text(errors="replace").splitlines():
        if named := re.match(r"(\w+)=(.*)", line):
            now[named[1]] = named[2]
        elif cost := re.match(r"\d+ (\d+)", line):
            is_call = now.pop("calls", None) is not None
            callee = now.pop("cob", now["ob"])
            if OURS in now["ob"] and not (is_call and OPEN_MPI.search(callee)):
                total += int(cost[1])
            if is_call and OURS in callee and "::on_progress(" in now["cfn"]:
                total -= int(cost[1])
            if is_call and OURS in callee and PER_COMMUNICATOR.search(now["cfn"]):
                per_communicator += int(cost[1])
    return total, per_communicator


def internal_messages(folder: Path) -> int:
    rows = [row.split() for row in (folder / "out.0.prof").read_text().splitlines()]
    return sum(int(row[5]) for row in rows if row[:1] == ["I"])


def measure(program: Path, operation: str, io: str, options: argparse.Namespace) -> None:
    folder, calls = program.with_name("job"), options.calls
    mpirun = ["--bind-to", "none", "-n", options.ranks, "--mca", "io", io]
    run_job(PEERSCOPE, folder, mpirun, [program, 0, operation], ENVIRONMENT)
    before = internal_messages(folder)
    run_job(PEERSCOPE, folder, mpirun, [*CALLGRIND, program, calls, operation], ENVIRONMENT)
    messages = (internal_messages(folder) - before) / (2 * calls)
    total, record = (count / calls for count in own_instructions(folder / "counts.1"))
    if not messages or not total:
        sys.exit(f"{operation} left no messages or no instructions to count.")
    title = operation if operation in CONSTRUCTORS else f"{operation}, {io}"
    each = at_most((total - record) / messages, MOST_PER_MESSAGE)
    print(f"{title:26}{total:8.0f}{record:8.0f}{messages:10.1f}  {each}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--calls", type=int, default=100)
    options = parser.parse_args()
    ios = sorted(set(re.findall(r"(?m)^mca:io:(\w+):", ask_ompi_info())))
    with compiled("set_up") as program:
        print(f"{f'{options.ranks} ranks':26}{'a call':>8}{'record':>8}{'messages':>10}  a message")
        for operation in CONSTRUCTORS:
            measure(program, operation, ios[0], options)
        for io in ios:
            measure(program, "File_write_all", io, options)


if __name__ == "__main__":
    judge(main)
