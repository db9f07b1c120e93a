"""What `peerscope run` and `peerscope env` both do before a job can start."""

import argparse
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from peerscope.errors import PeerscopeError
from peerscope.launch.folder import RunFolder, claim_folder
from peerscope.launch.installation import Installation, find_installation
from peerscope.launch.options import PROFILE, chosen_options, exported
from peerscope.launch.parameters import RUN_FOLDER, UserParameters
from peerscope.launch.plan import Plan, plan_job
from peerscope.launch.process import original_environment
from peerscope.launch.resume import is_requeued_into, reopen_folder
from peerscope.spec.options import Option


@dataclass(frozen=True)
class Launch:
    installation: Installation
    user: UserParameters
    folder: RunFolder
    plan: Plan
    options: Mapping[Option, str | None]


def prepare(args: argparse.Namespace, command: Sequence[str]) -> Launch:
    installation = find_installation()
    user = installation.parameters(command, original_environment())
    if args.resume is None:
        options = chosen_options(args, user, {})
        # Without components, times are all that there is to record.
        if installation.no_components and not any(option.shim for option in options):
            options = chosen_options(args, user, {PROFILE.variable: "1"})
        in_file = user.below_environment(RUN_FOLDER)
        name = in_file.value if args.output is None and in_file and in_file.value else args.output
        if name and is_requeued_into(name):
            folder = reopen_folder(name)[0]
        else:
            folder = claim_folder(name, command, exported(options))
    else:
        folder, settings = reopen_folder(args.resume)
        options = chosen_options(args, user, settings)
    try:
        plan = plan_job(installation, options, user, folder.path)
    except PeerscopeError:
        folder.release()
        raise
    return Launch(installation, user, folder, plan, options)
