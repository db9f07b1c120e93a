"""Which job this is, and the others in its run."""

from collections.abc import Iterator

from peerscope.model import Job, Launch
from peerscope.model.accounting import run_seconds
from peerscope.render.blocks import Block, Note, Number, Section, Table, Widget, known
from peerscope.render.text import wrapped
from peerscope.wording import counted, duration

_COMMAND_LENGTH = 300


def _describe(launch: Launch, seconds: float | None = None) -> str:
    facts = [counted(launch.ranks, "rank")]
    if launch.nodes:
        facts[0] += f" on {counted(launch.nodes, 'node')}"
    if seconds is not None:
        facts.append(f"{duration(seconds)} after MPI_Init")
    elif launch.seconds is not None:
        facts.append(f"{duration(launch.seconds)} with MPI_Init")
    if launch.spawned:
        facts.append("spawned")
    if launch.has_only_gaps:
        return ", ".join([*facts, "with GAPS in its record"])
    return ", ".join([*facts, "completed" if launch.completed else "INCOMPLETE"])


def _origin(launch: Launch) -> str:
    started = launch.started and f"{launch.started[:16].replace('T', ' ')} UTC"
    batch = launch.batch_id and f"batch job {launch.batch_id}"
    facts = [one for one in (started, launch.user, batch) if one]
    return f" ({', '.join(facts)})" if facts else ""


def _blocks(job: Job) -> Iterator[Block]:
    if command := job.launch.command:
        command = command[:_COMMAND_LENGTH] + (" ..." if command[_COMMAND_LENGTH:] else "")
        yield Widget("command.html", {"text": command}, wrapped(command))
    yield Note(_describe(job.launch, run_seconds(job)) + _origin(job.launch))
    if len(job.launches) > 1:
        yield Table(
            ["job", "", "command", ""],
            [
                [
                    Number(str(launch.number)),
                    "shown" if launch == job.launch else "",
                    launch.command or "",
                    _describe(launch),
                ]
                for launch in job.launches
            ],
        )


def _json(job: Job) -> dict[str, object]:
    jobs = [known(**vars(one)) for one in job.launches]
    return known(job=known(**vars(job.launch)), jobs=jobs, run_seconds=run_seconds(job))


SECTION = Section("Job", _blocks, _json)
