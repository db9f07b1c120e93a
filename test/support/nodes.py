"""Several nodes on one machine, in namespaces that no packet can leave."""

import subprocess
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

MAKE_HOSTS = Path(__file__).with_name("make-hosts")
# A network device besides the loopback. The range is reserved for documentation.
LINK = (
    "ip link add near type veth peer name far; ip address add 192.0.2.1/24 dev near; "
    "for device in lo near far; do ip link set $device up; done"
)


@cache
def _refusal(*wrapper):
    with TemporaryDirectory() as folder:
        trial = subprocess.run([*wrapper, "true"], cwd=folder, capture_output=True, check=False)
    return trial.stderr if trial.returncode else None


def _skip_if_refused(*wrapper):
    if (refusal := _refusal(*wrapper)) is not None:
        pytest.skip(f"this system does not let users make these namespaces: {refusal}")


def in_namespaces(kinds, set_up):
    """Words for `wrapper=`: new namespaces such as "--mount", a shell command, then the job."""
    unshare = ["unshare", "--map-root-user", *kinds]
    _skip_if_refused(*unshare)
    return [*unshare, "sh", "-ec", f'PATH=$PATH:/usr/sbin:/sbin; {set_up}; exec "$@"', "sh"]


def on_nodes(*mpirun, **slots):
    """Arguments for the run fixture: run("app", **on_nodes(alpha=2, beta=2)).

    mpirun runs on the first node, with any further options given.
    """
    _skip_if_refused(MAKE_HOSTS, "one,two")
    hosts = ",".join(f"{name}:{count}" for name, count in slots.items())
    return {
        "ranks": sum(slots.values()),
        "wrapper": [MAKE_HOSTS, ",".join(slots)],
        "mpirun": ["--host", hosts, *mpirun],
    }


# Shared memory needs the ranks' process numbers, and PMIx's store their locks.
BETWEEN_CONTAINERS = {"OMPI_MCA_btl": "self,tcp", "OMPI_MCA_pml": "ob1", "PMIX_MCA_gds": "hash"}


def in_container(own_proc=True, first=False):
    """Words in front of a rank's program that give it its own PID namespace, as Apptainer does.

    With `first` the program is process 1, and otherwise a shell is.
    """
    words = ["unshare", "--map-current-user", "--pid", "--fork", "--kill-child"]
    words += ["--mount-proc"] * own_proc
    _skip_if_refused(*words)
    return words if first else [*words, "sh", "-c", '"$@"; exit $?', "sh"]
