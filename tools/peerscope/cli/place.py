"""`peerscope place`."""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np

from peerscope.analyse import placement
from peerscope.cli import options
from peerscope.errors import PeerscopeError
from peerscope.model import SENT_KINDS, Job
from peerscope.read.cores import cores_of
from peerscope.read.hostfile import read_hostfile
from peerscope.render.placement import as_json, as_rankfile, as_slurm_hostfile, as_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_run(parser)
    target = parser.add_mutually_exclusive_group()
    target.add_argument(
        "--nodes", metavar="N", type=int, help="how many nodes (default: as many as the run had)"
    )
    target.add_argument("--hostfile", metavar="FILE", type=Path, help="the nodes and their slots")
    parser.add_argument(
        "--kind",
        metavar="K",
        type=options.kind_list,
        default=SENT_KINDS,
        help=f"the traffic to weigh (default: {','.join(SENT_KINDS)})",
    )
    parser.add_argument("--phase", metavar="P", help="weigh only this phase")
    parser.add_argument(
        "--cores",
        metavar="N",
        type=int,
        help="cores on a node, not hardware threads. If it has more ranks, they share them",
    )
    parser.add_argument(
        "--relative",
        action="store_true",
        help="name the hosts +n0, +n1, ..., for a batch job that will get other nodes",
    )
    parser.add_argument("--format", choices=("text", "json"), default="text")
    parser.add_argument(
        "--launcher",
        choices=("mpirun", "srun"),
        default="mpirun",
        help="whom -o writes for: a rankfile for mpirun (default), or srun's SLURM_HOSTFILE",
    )
    options.add_output(parser, "write the placement here, for the launcher")


def run(args: argparse.Namespace) -> int:
    if args.cores is not None and args.cores < 1:
        raise PeerscopeError("--cores must be 1 or more")
    job = options.load_run(args)
    inputs = [*job.inputs, *filter(None, [args.hostfile])]
    options.protect([args.output], inputs)

    def cores(host: str) -> int | None:
        """mpirun refuses a rankfile that names a core which the host lacks."""
        return args.cores or cores_of(host)

    hosts, nodes = _nodes(job, args.nodes, args.hostfile, cores)
    hosts = _relative(len(hosts)) if args.relative else hosts
    for_srun = args.launcher == "srun"
    if for_srun and args.output and any(host.startswith("+") for host in hosts):
        raise PeerscopeError(
            "srun needs the nodes' names. In the batch job, write them with `scontrol show "
            "hostnames > hosts`, and give --hostfile hosts without --relative."
        )
    pairs = job.traffic(*args.kind, phase=args.phase).expanded()
    found = placement.place(pairs, nodes, job.partitioner)
    options.warn(job.caveats_on(args.kind))
    if args.output:
        with options.open_output(args.output, inputs) as stream:
            if for_srun:
                stream.write(as_slurm_hostfile(found, hosts))
            else:
                stream.write(as_rankfile(found, hosts, list(map(cores, hosts))))
    if args.format == "json":
        print(as_json(found, nodes, hosts), end="")
    else:
        print(as_text(found, nodes, hosts, int(pairs.bytes.sum()), args.output, for_srun), end="")
    return 0


def _nodes(
    job: Job, count: int | None, path: Path | None, cores: Callable[[str], int | None]
) -> tuple[list[str], placement.Nodes]:
    if path:
        hostfile = read_hostfile(path, cores)
        if hostfile.slots:
            slots = np.array(hostfile.slots)
            return hostfile.names, placement.listed_nodes(job, hostfile.names, slots)
        return hostfile.names, placement.equal_nodes(job, min(len(hostfile.names), job.ranks))
    if count is None and not placement.knows_nodes(job):
        raise PeerscopeError("this run does not tell each rank's node: give --nodes or --hostfile")
    nodes = placement.equal_nodes(job, len(job.nodes) if count is None else count)
    if nodes.recorded:
        return list(job.nodes), nodes
    return ["localhost"] if count == 1 else _relative(len(nodes.slots)), nodes


def _relative(count: int) -> list[str]:
    """The hosts of whatever allocation a batch system makes. mpirun takes them nowhere else."""
    return [f"+n{node}" for node in range(count)]
