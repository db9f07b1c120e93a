"""`peerscope run`: run a command with monitoring switched on."""

import argparse
import contextlib
import shlex
import sys

from peerscope.cli.analyst import MOST_RUN_BYTES, Analyst, CutShortError
from peerscope.errors import PeerscopeError
from peerscope.launch import collector
from peerscope.launch.options import add_options
from peerscope.launch.prepare import Launch, prepare
from peerscope.launch.process import end_like, supervise
from peerscope.outcome import outcome_of
from peerscope.refusals import finished_unstored, refusal_in
from peerscope.wording import size

# As in a shell.
CANNOT_EXECUTE = 126
NOT_FOUND = 127


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_options(parser)
    parser.usage = "peerscope run [OPTION...] -- COMMAND..."
    parser.add_argument(
        "command", metavar="COMMAND", nargs=argparse.REMAINDER, help="such as: mpirun -n 8 ./app"
    )


def run(args: argparse.Namespace) -> int:
    command = args.command[1:] if args.command[:1] == ["--"] else args.command
    if not command:
        raise PeerscopeError("name the command to run, as in: peerscope run -- mpirun -n 8 ./app")
    with Analyst() as analyst:
        launch = prepare(args, command)
        analyst.watch(launch.folder)
        try:
            status = supervise(
                launch.plan.command, {**launch.user.environment, **launch.plan.variables}
            )
        except OSError as error:
            launch.folder.release()
            _say(f"cannot start {command[0]}: {error.strerror}.")
            return NOT_FOUND if isinstance(error, FileNotFoundError) else CANNOT_EXECUTE
        # The job's status outranks any trouble of ours, such as a closed stderr.
        with contextlib.suppress(Exception, KeyboardInterrupt):
            _sum_up(launch, status, analyst)
    return end_like(status)


def _sum_up(launch: Launch, status: int, analyst: Analyst) -> None:
    jobs = launch.folder.jobs()
    for job in jobs:
        collector.await_end(job)
    stored = sum(file.stat().st_size for job in jobs for file in job.glob("node-*.snap"))
    if stored > MOST_RUN_BYTES:
        _say(f"the run has {size(stored)}, too much to analyse here. {_see(launch)}")
        return
    has_profile = any(option.shim for option in launch.options)
    figures = any(option.summary for option in launch.options)
    try:
        for line in analyst.lines(has_profile, figures) if jobs else ():
            _say(line)
    except CutShortError:
        _say("the analysis was cut short, so as not to hold up the job. The report has it all.")
    _say(_outcome(launch, status))


def _see(launch: Launch) -> str:
    job = f" --job {launch.folder.first_job()}" if launch.folder.earlier_jobs else ""
    return f"See: peerscope report {shlex.quote(launch.folder.name)}{job}"


def _outcome(launch: Launch, status: int) -> str:
    name = shlex.quote(launch.folder.name)
    jobs = [outcome_of(job) for job in launch.folder.jobs()]
    ranks, finished = sum(job.ranks for job in jobs), sum(job.finished for job in jobs)
    refusal = refusal_in(launch.folder.jobs())
    if not jobs or (refusal and ranks == 0):
        from peerscope.launch.diagnose import why_nothing

        launch.folder.release()
        cause = why_nothing(launch.installation, launch.user, status, refusal)
        return f"nothing was recorded: {cause}"
    if ranks == 0:
        return f"nothing was recorded: the job could not write to {name}. Is the disk full?"
    see = _see(launch)
    # Without components, the profiler has already said so, and how to get them.
    if any(job.lacks_traffic for job in jobs) and not launch.installation.no_components:
        from peerscope.launch.diagnose import why_no_traffic

        _say(
            f"no traffic was recorded: {why_no_traffic(launch.installation, launch.user, refusal)}"
        )
    elif refusal:
        return f"the record has gaps: {refusal} {see}"
    if finished < ranks and any(map(finished_unstored, launch.folder.jobs())):
        return (
            f"the job finished, but {ranks - finished} of {ranks} ranks could not write their last "
            f"counts to {name}. Is the disk full? {see}"
        )
    # No rank gets through MPI_Finalize before all have reached it.
    if finished < ranks and all(0 < job.finished == job.seen for job in jobs):
        return (
            f"the record has gaps: {ranks - finished} of {ranks} ranks left none. Their host "
            f"lacks {launch.installation.libraries}, monitoring was switched off for them, or they "
            f"could not write to the run folder. {see}"
        )
    if finished < ranks:
        return (
            f"the record is incomplete: {ranks - finished} of {ranks} ranks never reached "
            f"MPI_Finalize, or could not write to the run folder. {see}"
        )
    launches = f" in {len(jobs)} launches" if len(jobs) > 1 else ""
    return f"recorded {ranks} rank{'s' if ranks > 1 else ''}{launches}. {see}"


def _say(message: str) -> None:
    # With stderr closed Python has none, and print would fall back on the job's stdout.
    if sys.stderr is not None:
        print(f"peerscope: {message}", file=sys.stderr, flush=True)
