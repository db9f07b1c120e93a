"""Which job this is, and the others in its run."""

from collections.abc import Iterator

from peerscope.model import Job, Launch
from peerscope.render.blocks import Block, Note, Number, Section, Table, known
from peerscope.wording import counted

_COMMAND_LENGTH = 300


def _describe(launch: Launch) -> str:
    facts = [counted(launch.ranks, "rank")]
    if launch.nodes:
        facts[0] += f" on {counted(launch.nodes, 'node')}"
    if launch.seconds is not None:
        facts.append(f"{launch.seconds:,.2f} s")
    if launch.spawned:
        facts.append("spawned")
    return ", ".join([*facts, "completed" if launch.completed else "INCOMPLETE"])


def _blocks(job: Job) -> Iterator[Block]:
    if command := job.launch.command:
        yield Note(command[:_COMMAND_LENGTH] + (" ..." if command[_COMMAND_LENGTH:] else ""))
    yield Note(_describe(job.launch))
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
    return {"job": known(**vars(job.launch)), "jobs": [known(**vars(one)) for one in job.launches]}


SECTION = Section("Job", _blocks, _json)
