"""`--resume RUN`: another launch into the folder of an earlier one, with its settings."""

import json
import os
from pathlib import Path

from peerscope.errors import PeerscopeError
from peerscope.launch.folder import DESCRIPTION, RunFolder


def is_requeued_into(name: str) -> bool:
    """Whether Slurm has started this batch job again, and its earlier attempt made this run."""
    if os.environ.get("SLURM_RESTART_COUNT", "0") == "0":
        return False
    try:
        description = json.loads(Path(name, DESCRIPTION).read_bytes())
        return bool(description["batch_id"] == os.environ["SLURM_JOB_ID"])
    except (OSError, ValueError, KeyError, TypeError):
        return False


def reopen_folder(name: str) -> tuple[RunFolder, dict[str, str]]:
    """The folder, and the variables that the options of its first launch set."""
    path = Path(name).absolute()
    try:
        settings = json.loads((path / DESCRIPTION).read_bytes()).get("settings", {})
        if not all(isinstance(value, str) for value in settings.values()):
            raise TypeError("a setting is not a string")
    except (FileNotFoundError, NotADirectoryError):
        raise PeerscopeError(
            f"cannot resume {name}: it is not a folder that peerscope run or env has made. "
            "Start a new run with -o."
        ) from None
    except (ValueError, TypeError, AttributeError) as error:
        raise PeerscopeError(f"cannot resume {name}: {DESCRIPTION} is damaged ({error}).") from None
    if not os.access(path, os.W_OK | os.X_OK):
        raise PeerscopeError(f"cannot resume {name}: it is not writable.")
    earlier = frozenset(snapshot.parent for snapshot in path.glob("job-*/node-*.snap"))
    return RunFolder(name, path, made_by_us=False, resumed=True, earlier_jobs=earlier), settings
