"""`peerscope report`."""

import argparse

from peerscope.cli import options
from peerscope.render import one_rank
from peerscope.render.report import FORMATS, as_full_text, as_text
from peerscope.render.sections import sections_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_run(parser)
    parser.add_argument(
        "--format", choices=FORMATS, help="default: text, or what the name given to -o ends in"
    )
    parser.add_argument("--full", action="store_true", help="in text, every table, not one screen")
    parser.add_argument("--rank", metavar="N", type=int, help="the time profile of this rank alone")
    options.add_output(parser, "write the report here instead of to standard output")


def run(args: argparse.Namespace) -> int:
    suffix = args.output.suffix[1:].lower() if args.output else ""
    render = FORMATS.get(args.format or suffix, as_text)
    if render is as_text and (args.full or args.rank is not None):
        render = as_full_text
    job = options.load_run(args)
    if args.rank is None:
        report = render(job, sections_of(bool(job.kinds)))
    else:
        report = render(*one_rank.narrowed(job, args.rank))
    with options.open_output(args.output, job.inputs) as stream:
        stream.writelines([report] if isinstance(report, str) else report)
    return 0
