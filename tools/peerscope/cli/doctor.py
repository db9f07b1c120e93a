"""`peerscope doctor`: say what works on this machine, and how to cure what does not."""

import argparse
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from peerscope.errors import PeerscopeError
from peerscope.launch.checks import Finding, examine
from peerscope.launch.installation import find_installation
from peerscope.site.folders import require_spool
from peerscope.site.settings import SPOOL, site_parameters
from peerscope.site.unrecorded import why_unrecorded


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It starts a job of 2 ranks on this host. The status is 1 if a check fails."


def run(args: argparse.Namespace) -> int:
    status = 0
    for finding in chain(examine(), _site_mode()):
        print(f"{finding.verdict:6}{finding.text}".replace("\n", "\n" + " " * 8), flush=True)
        if finding.verdict == "FAIL":
            status = 1
    return status


def _site_mode() -> Iterator[Finding]:
    """Nothing, unless the site's file names a spool."""
    try:
        named = site_parameters(find_installation()).get(SPOOL)
    except PeerscopeError:  # the first finding has said so
        return
    if named is None or named.value in ("", "none"):
        return
    try:
        require_spool(Path(named.value))
        faults = why_unrecorded(Path(named.value))
    except (PeerscopeError, OSError) as error:
        faults = [f"Jobs are not being recorded: {error}"]
    yield from (Finding("FAIL", f"site mode: {fault}") for fault in faults)
    if not faults:
        yield Finding("ok", f"site mode is set to record jobs in {named.value}")
