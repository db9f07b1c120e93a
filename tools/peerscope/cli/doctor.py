"""`peerscope doctor`: say what works on this machine, and how to cure what does not."""

import argparse

from peerscope.launch.checks import examine


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It starts a job of 2 ranks on this host. The status is 1 if a check fails."


def run(args: argparse.Namespace) -> int:
    status = 0
    for finding in examine():
        print(f"{finding.verdict:6}{finding.text}".replace("\n", "\n" + " " * 8), flush=True)
        if finding.verdict == "FAIL":
            status = 1
    return status
