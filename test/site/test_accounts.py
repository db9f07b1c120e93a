"""Privacy, between accounts that these tests make and remove."""

import os
import shutil
import subprocess
import sys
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


def seen_by(site, user):
    """Every entry of the spool that the user can reach, with its owner, size and time."""
    command = ["find", site.spool, "-printf", r"%P %U %s %T@\n"]
    return site.execute(*user.words, *command, check=False).stdout.splitlines()


def test_another_user_learns_no_job_number_size_or_time(site, users):
    first, second = users
    site.launch(wrapper=first.words, env={"PBS_JOBID": 47110815})
    site.launch("crash", wrapper=first.words, env={"PBS_JOBID": 47110816}, check=False)
    site.report()
    assert len(site.find(wrapper=first.words)) == 2
    seen = seen_by(site, second)
    assert not [line for line in seen if ".run" in line or ".part" in line or "/471108" in line]
    [(name, _, _, time)] = [one.split() for one in seen if one.split(" ")[1] == str(first.uid)]
    assert (name, float(time)) == (f"users/{first.uid}", 0)
    assert site.peerscope("site", "find", site.spool, wrapper=second.words, check=False).returncode


@pytest.mark.parametrize("taking", ["mkdir -m 777", "touch", "ln -s /tmp"])
def test_taking_a_users_folder_first_keeps_nothing_from_them(site, users, taking):
    first, second = users
    for name in (first.uid, f"{first.uid}.{0:016x}"):
        site.execute(*second.words, *taking.split(), site.spool / f"users/{name}")
    for _ in range(2):
        assert_unmonitored(site.launch(wrapper=first.words))
    assert len(site.find(wrapper=first.words)) == 2
    assert len(list(site.spool.glob("users/*"))) == 3
    assert not list(site.spool.glob(f"users/{first.uid}/days"))


def test_users_still_find_their_runs_after_an_upgrade_from_version_1(site, users):
    first, second = users
    shutil.rmtree(site.spool / "users")
    (site.spool / "spool.json").write_text('{"format": 1}')
    for day in site.spool.glob("[0-9]*/*/*"):
        day.chmod(0o1777)
    site.launch(wrapper=first.words)
    [path] = site.find(wrapper=first.words)
    assert any(".run" in line for line in seen_by(site, second))
    site.peerscope("site", "prune", site.spool, "--older-than", 60)
    assert site.find(wrapper=first.words) == [path]
    assert not any(".run" in line for line in seen_by(site, second))


# As NFS with root_squash treats root: it may read and change nothing of others'.
SQUASHED = ["setpriv", "--bounding-set=-dac_override,-dac_read_search,-fowner,-chown"]


def test_root_that_the_file_system_does_not_trust_keeps_the_spool(site, users):
    owner, user = users
    shutil.rmtree(site.spool)
    shutil.chown(site.folder, owner.name)
    done = site.peerscope("site", "init", site.spool, wrapper=SQUASHED, check=False)
    assert (done.returncode, "root_squash" in done.stderr) == (2, True)
    site.execute(*owner.words, "mkdir", site.spool)
    site.peerscope("site", "init", site.spool, wrapper=SQUASHED)

    site.launch(wrapper=user.words)
    [path] = site.find(wrapper=SQUASHED)
    assert site.execute(*SQUASHED, "cat", path, check=False).returncode
    assert user_bytes(site.report_of(path, wrapper=SQUASHED)) == ring_bytes(2)
    old_day = site.spool / "2001/02/03"
    site.execute(*owner.words, "sh", "-c", 'mkdir -p "$0"; chmod 1733 "$0"', old_day)
    listed = site.spool / f"users/{user.uid}/days/2001-02-03"
    site.execute(*user.words, "mkdir", "-p", old_day / "junk/deeper", listed / "entry")
    done = site.peerscope("site", "prune", site.spool, "--older-than", 0, wrapper=SQUASHED)
    assert (done.stdout.startswith("Removed 1 job"), done.stderr) == (True, "")
    assert (site.files(), old_day.exists(), listed.exists()) == ([], False, False)
    site.peerscope("site", "report", site.spool, "--by=user", "-o", "by.csv", wrapper=SQUASHED)
    assert f"{user.name},1," in (site.work / "by.csv").read_text()


def test_an_ordinary_owner_is_told_that_root_must_index(site, users):
    done = site.peerscope("site", "init", site.work / "own", wrapper=users[0].words)
    assert "as root" in done.stderr
