"""scripts/layers.py, on small source trees that break its table's rules."""

import subprocess
import sys
from pathlib import Path

import pytest
from scripts import layers

PACKAGE = "tools/peerscope"


@pytest.fixture
def source(tmp_path, monkeypatch):
    """Makes the first file with this text, and the others empty."""

    def write(file, text, *others):
        for path in map(Path, (*others, file)):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text if path == Path(file) else "")
        return file

    monkeypatch.chdir(tmp_path)
    return write


@pytest.mark.parametrize(
    ("file", "text", "used"),
    [
        ("analyse/a.py", "from peerscope.read import load", f"{PACKAGE}/read/__init__.py"),
        ("analyse/a.py", "def f():\n from peerscope import read", f"{PACKAGE}/read/__init__.py"),
        ("render/a.py", "from ..read import load", f"{PACKAGE}/read/__init__.py"),
        ("render/a.py", "import subprocess", "<programs>"),
        ("render/a.py", "path.write_text('')", "<files>"),
        ("read/a.py", "print(1)", "<terminal>"),
        ("read/a.py", "print(1, file=sys.stderr)", "<terminal>"),
        ("/common/base/a.h", '#include "common/ledger/b.h"', "common/ledger/b.h"),
        ("/common/ledger/a.h", '#include "../collector/b.h"', "common/collector/b.h"),
        ("/common/format/a.cpp", "#include <mpi.h>", "<openmpi>"),
        ("/common/format/a.cpp", '#  include "opal/class/opal_list.h"', "<openmpi>"),
        ("/ompi/a.h", '#include "pml_monitoring/b.h"', "pml_monitoring/b.h"),
    ],
)
def test_a_breach_fails_and_is_named(source, file, text, used):
    file = file[1:] if file.startswith("/") else f"{PACKAGE}/{file}"
    source(file, text, f"{PACKAGE}/read/__init__.py", "common/collector/b.h")
    done = subprocess.run([sys.executable, layers.__file__, file], capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stdout.startswith(f"{file}:{text.count(chr(10)) + 1}: ")
    assert f"may not use {used};" in done.stdout


def test_what_the_table_allows_passes(source):
    text = "import numpy\nfrom peerscope.model import Job\nfrom peerscope import progress"
    files = [
        source(f"{PACKAGE}/analyse/a.py", text, f"{PACKAGE}/progress.py"),
        source("common/collector/a.cpp", '#include <cstdio>\n#include "common/format/b.h"'),
    ]
    assert layers.main(files) == 0


def test_each_folder_under_a_star_is_a_part_of_its_own(source):
    table = layers.read_table("shim/listeners/*  shim/mpi\n  <openmpi>")
    headers = ("shim/listeners/trace/b.h", "shim/mpi/b.h", "mpi.h", "shim/listeners/log/b.h")
    file = source("shim/listeners/trace/a.h", "".join(f'#include "{one}"\n' for one in headers))
    assert list(layers.breaches(table, file)) == [
        f"{file}:4: shim/listeners/trace may not use shim/listeners/log/b.h"
    ]
