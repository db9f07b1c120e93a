"""`peerscope export` in the formats that need a trace."""

import argparse
import gzip
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from peerscope.analyse.marks_on_thread import marks_on_first_thread
from peerscope.analyse.replay import Replay
from peerscope.cli import options
from peerscope.errors import PeerscopeError
from peerscope.model import Job
from peerscope.model.trace import Tracks
from peerscope.render import perfetto


def export_perfetto(job: Job, args: argparse.Namespace) -> None:
    output = Path(args.output)
    if output.is_dir() or args.output.endswith("/"):
        output /= "trace.json"
    options.protect([output], job.inputs)
    replay, nodes = _replay(job, args)
    output.parent.mkdir(parents=True, exist_ok=True)
    with gzip.open(output, "wb", 1) if output.suffix == ".gz" else output.open("wb") as stream:
        stream.writelines(perfetto.pieces(replay, nodes))
    options.warn(replay.notes())


def export_otf2(job: Job, args: argparse.Namespace) -> None:
    try:
        from peerscope.external.otf2_archive import write_archive
    except ImportError as error:
        raise PeerscopeError(
            "--format otf2 needs the OTF2 library, 3.0 or later, with its Python binding "
            "(on Debian, python3-otf2). --format perfetto works without it."
        ) from error
    output = Path(args.output)
    folder, name = (output.parent, output.stem) if output.suffix == ".otf2" else (output, "traces")
    parts = [name, f"{name}.def", f"{name}.otf2"]
    if taken := [part for part in parts if (folder / part).exists()]:
        raise PeerscopeError(f"{folder / taken[0]} exists: remove it, or choose another with -o")
    # Analysers take each location of a process for a thread.
    replay, nodes = _replay(job, args, marks_on_first_thread)
    folder.mkdir(parents=True, exist_ok=True)
    # Moved into place when whole, so that a failure leaves no half of an archive.
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        write_archive(replay, nodes, Path(scratch), name)
        for part in parts:
            shutil.move(Path(scratch, part), folder / part)
    options.warn([f"The archive is {folder / parts[-1]}.", *replay.notes()])


def _replay(
    job: Job, args: argparse.Namespace, arrange: Callable[[Tracks], Tracks] = lambda tracks: tracks
) -> tuple[Replay, Sequence[str]]:
    """With each rank's node."""
    if args.phase is not None:
        raise PeerscopeError("--phase is for --format prof; a trace is exported whole")
    tracks = job.trace.read_tracks() if job.trace else None
    if job.trace and tracks and tracks.batches:
        return Replay(arrange(tracks), job.trace.clocks), job.trace.nodes
    causes = tracks.caveats if tracks else ()
    cause = causes[0] if causes else job.why_no_times("Record one with `peerscope run --trace`.")
    raise PeerscopeError(f"this job has no trace. {cause}")
