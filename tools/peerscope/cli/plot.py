"""`peerscope plot`."""

import argparse

from peerscope.cli import options
from peerscope.compat.read_mat import read_mat
from peerscope.errors import PeerscopeError
from peerscope.model.traffic import VALUES
from peerscope.render.heat_maps import subjects
from peerscope.render.pictures import check_format


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_run(parser, f"{options.RUN_HELP}; or .mat files")
    options.add_selection(parser, several="drawn side by side on one colour scale")
    parser.add_argument(
        "--value", choices=VALUES, help="what the colour shows (default: bytes, or a .mat's name)"
    )
    parser.add_argument("--title", help="default: the job's command")
    options.add_output(parser, "the picture: FILE.png, FILE.svg or FILE.pdf", required=True)


def run(args: argparse.Namespace) -> int:
    check_format(args.output)
    if all(path.suffix.lower() == ".mat" for path in args.paths):
        if args.kind != ("user",) or args.phase or args.comm or args.job or args.by != "rank":
            raise PeerscopeError("a .mat file is one matrix: there is nothing to select in it")
        inputs = args.paths
        matrices = [(path.name, read_mat(path)) for path in inputs]
        drawing = subjects.of_matrices(matrices, args.value, args.title)
    else:
        job = options.load_run(args)
        inputs = job.inputs
        drawing = subjects.of_job(
            job, args.kind, args.value or "bytes", args.phase, args.comm, args.by, args.title
        )
        options.warn(options.selection_caveats(job, args.kind, args.phase))
    options.save_picture(drawing, args.output, inputs)
    return 0
