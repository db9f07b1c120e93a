"""Count this machine's cores as mpirun does: the hardware threads of a core are one slot."""

import os
import socket
from pathlib import Path

_PROCESSORS = Path("/sys/devices/system/cpu")


def cores_of(host: str) -> int | None:
    """Those that this process may use. None for another machine, which cannot be asked."""
    here = socket.gethostname()
    if host not in ("localhost", "127.0.0.1", "::1", here, here.partition(".")[0]):
        return None
    return len({_threads_beside(thread) for thread in os.sched_getaffinity(0)})


def _threads_beside(thread: int) -> str:
    try:
        return (_PROCESSORS / f"cpu{thread}/topology/thread_siblings_list").read_text()
    except OSError:  # some containers hide the topology, from mpirun too
        return str(thread)
