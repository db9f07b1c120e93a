"""Several nodes on one machine, in namespaces that no packet can leave."""

import subprocess
from pathlib import Path

import pytest

UNSHARE = ["unshare", "--map-root-user"]
AGENT = Path(__file__).with_name("enter-node")
# Open MPI does not use the loopback device between nodes. This range is reserved for documentation.
NETWORK = "192.0.2.0/24"
LINK = (
    "ip link add near type veth peer name far; ip address add 192.0.2.1/24 dev near; "
    "for device in lo near far; do ip link set $device up; done"
)


def in_namespaces(kinds, set_up):
    """Words for `wrapper=`: new namespaces such as "--mount", a shell command, then the job."""
    if subprocess.run([*UNSHARE, *kinds, "true"], capture_output=True, check=False).returncode:
        pytest.skip("this system does not let users make namespaces")
    script = f'PATH=$PATH:/usr/sbin:/sbin; {set_up}; exec "$@"'
    return [*UNSHARE, *kinds, "sh", "-ec", script, "sh"]


def on_nodes(**slots):
    """Arguments for the run fixture: run("app", **on_nodes(alpha=2, beta=2))."""
    hosts = ",".join(f"{name}:{count}" for name, count in slots.items())
    return {
        "ranks": sum(slots.values()),
        "wrapper": in_namespaces(["--net"], LINK),
        "mpirun": ["--host", hosts, "--mca", "btl_tcp_if_include", NETWORK],
        "env": {
            "OMPI_MCA_plm_rsh_agent": AGENT,
            # Daemons that share a machine would fight over one address for its topology.
            "OMPI_MCA_rtc": "^hwloc",
            "PRTE_MCA_plm_ssh_agent": AGENT,
        },
    }
