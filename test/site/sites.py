"""A site for tests: a spool, and Open MPI's parameter file with the lines of `site init`."""

import json
import pwd
import re
import secrets
import shutil
import subprocess
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from support import patience
from support.launch import MPIRUN, execute

# Slurm is slower to answer, and dearer to ask, than a job is.
PATIENCE = 120
eventually = partial(patience.eventually, patience=PATIENCE, pause=0.1)


def openmpi_folder(name):
    paths = subprocess.check_output(["ompi_info", "--parsable", "--path", name], text=True)
    return Path(re.search(rf"^path:{name}:(.*)", paths, re.M)[1])


def ring_bytes(ranks):
    """The user traffic of programs/ring.c."""
    return 100 * 10 * sum(range(1, ranks + 1))


class Site:
    def __init__(self, folder, peerscope, ring, settings):
        self.folder, self.command, self.ring = folder, peerscope, ring
        self.spool, self.work = folder / "spool", folder / "work"
        self.work.mkdir()
        self.work.chmod(0o1777)
        self.conf = shutil.copytree(settings, folder / "etc") / "openmpi-mca-params.conf"
        self.env = {"OPAL_SYSCONFDIR": self.conf.parent, "OMPI_MCA_odls_base_sigkill_timeout": 0}
        self.lines = self.peerscope("site", "init", self.spool).stdout
        self.configure(self.lines)

    def configure(self, lines):
        with self.conf.open("a") as file:
            print(lines, file=file)

    def execute(self, *words, env=None, check=True):
        done = execute(words, self.work, {**self.env, **(env or {})}, PATIENCE)
        assert not (check and done.returncode), done.stdout + done.stderr
        return done

    def peerscope(self, *words, wrapper=(), **options):
        return self.execute(*wrapper, self.command, *words, **options)

    def launch(self, *arguments, ranks=2, wrapper=(), mpirun=(), before=(), **options):
        """Plain mpirun. `wrapper` stands in front of it, and `before` in front of the program."""
        return self.execute(
            *wrapper, *MPIRUN, *mpirun, "-n", ranks, *before, self.ring, *arguments, **options
        )

    def files(self):
        return sorted(self.spool.glob("[0-9]*/*/*/*"))

    def find(self, *words, **options):
        return self.peerscope("site", "find", self.spool, *words, **options).stdout.splitlines()

    def report_of(self, path, *words, **options):
        return json.loads(self.peerscope("report", path, "--format=json", *words, **options).stdout)

    def report(self, *words):
        done = self.peerscope("site", "report", self.spool, "--format", "json", *words)
        return json.loads(done.stdout)


def user_bytes(report):
    return report["traffic"]["user"]["bytes"]


def assert_unmonitored(done):
    assert (done.returncode, done.stdout, done.stderr) == (0, "sent\n", "")


class Account:
    def __init__(self, name):
        entry = pwd.getpwnam(name)
        self.name, self.uid = name, entry.pw_uid
        self.words = [
            *("setpriv", "--reuid", name, "--regid", str(entry.pw_gid), "--clear-groups"),
            *("env", f"HOME={entry.pw_dir}", f"TMPDIR={entry.pw_dir}"),
        ]


@contextmanager
def account(public):
    name = f"peerscope-{secrets.token_hex(4)}"
    subprocess.run(["/usr/sbin/useradd", "-rmd", public / name, name], check=True)
    try:
        yield Account(name)
    finally:
        subprocess.run(["/usr/sbin/userdel", "-f", name], check=True)
