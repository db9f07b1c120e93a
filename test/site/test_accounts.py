"""Privacy, between accounts that these tests make and remove."""

import os
import pwd
import secrets
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from sites import assert_unmonitored, ring_bytes, user_bytes

# Holds a socket's name until its input ends, and then says how many bytes each caller sent.
SQUATTER = """
import socket, sys
line = socket.socket(socket.AF_UNIX)
line.bind("\\0" + sys.argv[1])
line.listen()
line.setblocking(False)
print(flush=True)
sys.stdin.read()
try:
    while True:
        print(len(line.accept()[0].recv(1)))
except BlockingIOError:
    pass
"""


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


@pytest.fixture(scope="module")
def users(public):
    if os.geteuid() != 0:
        pytest.skip("making accounts needs root")
    with ExitStack() as stack:
        made = [stack.enter_context(account(public)) for _ in range(2)]
        if subprocess.run(
            [*made[0].words, shutil.which("mpirun"), "--version"], capture_output=True
        ).returncode:
            pytest.skip("other accounts cannot read the Open MPI under test")
        yield made


def test_users_reach_only_their_own_runs(site, users):
    first, second = users
    for user, ranks in ((first, 2), (second, 1)):
        claims = {"USER": first.name, "LOGNAME": first.name, "PBS_JOBID": 77}
        wrapper = [*user.words, "sh", "-c", 'umask 0; exec "$@"', "sh"]
        assert_unmonitored(site.launch(ranks=ranks, wrapper=wrapper, env=claims))
    [own] = site.find("--batch-id", 77, wrapper=first.words)
    assert site.find("--user", first.name) == [own]
    assert user_bytes(site.report_of(own, wrapper=first.words)) == ring_bytes(2)
    by_user = {one["name"]: one["jobs"] for one in site.report("--by", "user")["groups"]}
    assert by_user == {first.name: 1, second.name: 1}

    index = site.spool / "index/index.sqlite"
    assert index.is_file()
    for words in (["cat", own], ["rm", "-f", own], ["mv", own, f"{own}.run"], ["cat", index]):
        assert site.execute(*second.words, *words, check=False).returncode
    for words, message in [
        (["report", own], "Permission denied"),
        (["site", "find", site.spool, "--user", first.name], "private"),
        (["site", "report", site.spool], "only the owner"),
        (["site", "prune", site.spool, "--older-than", 0], "only the owner"),
    ]:
        done = site.peerscope(*words, wrapper=second.words, check=False)
        assert (done.returncode, done.stdout, message in done.stderr) == (2, "", True)


def test_a_name_that_another_user_took_neither_stops_nor_captures_a_run(site, users, programs):
    first, second = users
    library = programs.library(Path(__file__).with_name("programs") / "not_random.c")
    same_names = ["-x", f"LD_PRELOAD={shutil.copy(library, site.folder)}"]

    def launch():
        assert_unmonitored(site.launch(wrapper=first.words, mpirun=same_names))

    launch()
    [taken] = site.files()
    taken.unlink()
    site.execute(*second.words, "sh", "-c", 'umask 0; : >"$0"', taken)
    address = f"peerscope/spool/{first.uid}/{taken.name.split('.')[1]}/{os.uname().nodename}"
    command = [*second.words, sys.executable, "-c", SQUATTER, address]
    with subprocess.Popen(command, stdin=-1, stdout=-1, text=True, cwd=site.work) as squatter:
        squatter.stdout.readline()
        launch()
        received = squatter.communicate()[0].split()
    assert received == ["0", "0"]
    assert taken.stat().st_size == 0
    [path] = site.find(wrapper=first.words)
    report = site.report_of(path, wrapper=first.words)
    assert (report["job"]["completed"], user_bytes(report)) == (True, ring_bytes(2))


def test_another_users_file_does_not_join_a_job_by_its_name(site, users):
    first, second = users
    site.launch(wrapper=first.words)
    site.launch(ranks=1, wrapper=second.words)
    [own], [other] = (site.find("--user", user.name) for user in users)
    site.execute(*second.words, "mv", other, f"{own[:-20]}{'0' * 16}.part")
    assert user_bytes(site.report_of(own)) == ring_bytes(2)
    assert [one["jobs"] for one in site.report("--by", "user")["groups"]] == [1, 1]
