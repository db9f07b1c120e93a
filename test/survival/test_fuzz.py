"""Damaged copies of real output. Each loads or names its fault: none ends in a traceback."""

import os
import random
import shutil
import signal
import struct
import zlib

import pytest
from watching import Background, collectors, kill

from peerscope.cli.main import main

pytestmark = pytest.mark.slow

ROUNDS = int(os.environ.get("PEERSCOPE_FUZZ_ROUNDS", 400))
EDGES = [0, 1, 2, 255, 2**15, 2**31 - 1, 2**31, 2**32 - 16, 2**32 - 2, 2**32 - 1]
WORDS = [b"", b"-1", b"0", b"9" * 25, b"1e9", b"\t", b"\n", b"\0", b"\xff", b"E", b"D", b","]


@pytest.fixture(scope="module")
def killed(run):
    """It has all three kinds of file, with phases and calls."""
    with Background(run, "stages", 2, options=["--profile", "--interval", 0.05]) as running:
        running.reach(1)
        running.await_snapshot(
            lambda job: "first" in job.phases and job.history and len(job.history[0]) > 4
        )
        kill(collectors(running.folder), signal.SIGKILL)
        kill(running.processes())
        return running.result().run_folder


def tear(data, dice):
    """What a kill or a failing disk does."""
    at = dice.randrange(len(data))
    length = dice.choice([1, 8, 100, len(data)])
    filling = dice.choice([b"", bytes(min(length, 100)), dice.randbytes(min(length, 100))])
    return data[:at] + filling + data[at + length :]


def lie(data, dice):
    """A wrong field under a right checksum."""
    starts = [at for at in range(0, len(data), 8) if data.startswith(b"PEERSNAP", at)]
    start = dice.choice(starts)
    end = start + struct.unpack_from("<I", data, start + 12)[0]
    changed = bytearray(data)
    struct.pack_into("<I", changed, dice.randrange(start + 20, end, 4), dice.choice(EDGES))
    struct.pack_into("<I", changed, start + 16, zlib.crc32(changed[start + 20 : end]))
    return changed


def misspell(data, dice):
    fields = data.replace(b"\t", b"\0\t\0").replace(b"\n", b"\0\n\0").split(b"\0")
    fields[dice.randrange(len(fields))] = dice.choice(WORDS + fields)
    return b"".join(fields)


def survey(capsys, files, harms, commands, rounds):
    statuses = set()
    for seed in range(rounds):
        dice = random.Random(seed)
        path = dice.choice(files)
        original = path.read_bytes()
        path.write_bytes(dice.choice(harms)(original, dice))
        words = [str(word) for word in dice.choice(commands)]
        try:
            status = main(words)
        except Exception as error:
            error.add_note(f"seed {seed}: {words}, with the damage left in {path}")
            raise
        _, said = capsys.readouterr()
        assert status == 0 or (status == 2 and said.startswith("peerscope: ")), seed
        statuses.add(status)
        path.write_bytes(original)
    assert statuses == {0, 2}


def test_the_run_folder_reader(killed, tmp_path, capsys):
    run = shutil.copytree(killed, tmp_path / "run")
    files = sorted(path for path in run.glob("job-*/*") if path.suffix != ".new")
    assert [path.suffix for path in files] == [".history", ".live", ".snap"]
    commands = [
        ["report", run],
        ["report", run, "--format", "json"],
        ["matrix", run, "--kind", "user,collective", "--to", 0.2],
        ["postmortem", run],
        ["top", run, "--once"],
    ]
    survey(capsys, [*files, files[1]], [tear, lie, lie], commands, ROUNDS)


def test_the_prof_reader(run, capsys):
    folder = run(
        "ends", 3, ["finish"], prof=True, wrapper=["sh", "-c", 'touch stop; "$@"', "sh"]
    ).folder
    commands = [["report", folder / "out"], ["matrix", folder / "out", "--kind", "collective"]]
    survey(capsys, sorted(folder.glob("out.*.prof")), [tear, misspell], commands, ROUNDS)
