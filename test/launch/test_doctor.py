import re
import shutil
import sys

import pytest

from support.launch import execute

pytestmark = pytest.mark.slow


def test_a_sound_installation_passes(peerscope, openmpi):
    done = peerscope("doctor")
    assert done.returncode == 0, done.stdout
    assert "is Open MPI {}.{}.{}".format(*openmpi.version) in done.stdout
    assert "sent 1000 bytes, and they were counted exactly" in done.stdout
    assert "gmap partitions a graph" in done.stdout


def test_a_scotch_that_does_not_work_fails(peerscope, tmp_path):
    (tmp_path / "scotch_gmap").write_text("#!/bin/sh\necho out of order >&2\nexit 1\n")
    (tmp_path / "scotch_gmap").chmod(0o755)
    done = peerscope("doctor", env={"PATH": tmp_path})
    assert re.search("FAIL  `peerscope place` will fail: .*out of order", done.stdout)


def test_no_mpirun(peerscope, tmp_path):
    done = peerscope("doctor", env={"PATH": tmp_path})
    assert done.returncode == 1
    assert "FAIL  there is no mpirun on PATH" in done.stdout
    assert "note  there is neither scotch_gmap nor gmap" in done.stdout


def test_missing_matplotlib_does_not_stop_recording(prefix, tmp_path):
    done = execute([sys.executable, "-S", prefix / "bin/peerscope", "doctor"], tmp_path)
    assert done.returncode == 1
    assert "cannot import matplotlib" in done.stdout
    assert "counted exactly" in done.stdout


def test_a_setting_that_keeps_peerscope_out_is_named(peerscope):
    done = peerscope("doctor", env={"OMPI_MCA_hook": "^peerscope"})
    assert done.returncode == 1
    assert "was not recorded: the MCA parameter hook" in done.stdout


def test_a_damaged_component_fails(prefix, tmp_path, loads_component):
    shutil.copytree(prefix, tmp_path / "copy", symlinks=True)
    (tmp_path / "copy/lib/peerscope/mca_hook_peerscope.so").write_text("damaged")
    done = execute([tmp_path / "copy/bin/peerscope", "doctor"], tmp_path)
    assert done.returncode == 1
    assert "FAIL  a job of 2 ranks ran, but was not recorded" in done.stdout
