"""Whether `site report --by node` finds a node that is 15% slow, and no other. It needs root."""

import argparse
import json
import os
import subprocess
import tempfile
from datetime import timedelta
from pathlib import Path

from peerscope.site import folders
from synthetic_spool import month_of_nodes
from targets import judge, verdict
from variants import peerscope

NODES, JOBS_EACH, SLOWNESS = 1000, 20, 1.15
FIRST_USER = 20000


def named_in_month(slow: str, seed: int) -> set[str]:
    with tempfile.TemporaryDirectory() as folder:
        folders.make_spool(spool := Path(folder, "spool"))
        day = folders.today() - timedelta(days=2)
        for user, job in month_of_nodes(NODES, JOBS_EACH, {slow: SLOWNESS}, day, seed):
            for path in job.write(spool):
                os.chown(path, FIRST_USER + user, -1)
        command = peerscope("site", "report", spool, "--by=node", "--format=json")
        return {
            one["name"]
            for one in json.loads(subprocess.run(command, capture_output=True, check=True).stdout)[
                "groups"
            ]
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--months", type=int, default=20)
    months = parser.parse_args().months
    if os.geteuid() != 0:
        print("Slow nodes are NOT tried: jobs of several users need root.")
        return
    slow = [f"cn{(month * 397 + 300) % NODES:04}" for month in range(months)]
    named = [named_in_month(node, month) for month, node in enumerate(slow)]
    found = sum(node in names for node, names in zip(slow, named, strict=True))
    clean = sum(names <= {node} for node, names in zip(slow, named, strict=True))
    print(f"The slow node is found in {found} of {months} months: {verdict(found == months)}")
    print(f"No other is named in {clean}: {verdict(clean >= 0.95 * months)}")


if __name__ == "__main__":
    judge(main)
