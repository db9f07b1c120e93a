import shutil
import sys

from support.launch import execute


def test_a_sound_installation_passes(peerscope, openmpi):
    done = peerscope("doctor")
    assert done.returncode == 0, done.stdout
    assert "is Open MPI {}.{}.{}".format(*openmpi.version) in done.stdout
    assert "sent 1000 bytes, and they were counted exactly" in done.stdout


def test_missing_internal_headers_are_noted(peerscope, prefix, tmp_path, loads_component):
    (tmp_path / "probe.c").write_text('#include "ompi_config.h"\n')
    has_headers = execute(["mpicc", "-M", "-MG", "probe.c"], tmp_path).stdout.count("/ompi_config")
    assert ("--with-openmpi-source" in peerscope("doctor").stdout) == (not has_headers)


def test_no_mpirun(peerscope, tmp_path):
    done = peerscope("doctor", env={"PATH": tmp_path})
    assert done.returncode == 1
    assert "FAIL  there is no mpirun on PATH" in done.stdout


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
