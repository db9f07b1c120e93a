import pytest

from support.launch import execute


@pytest.fixture
def peerscope(prefix, tmp_path):
    """Runs the installed command in an empty folder."""

    def call(*words, env=None):
        return execute([prefix / "bin/peerscope", *words], tmp_path, env)

    return call


@pytest.fixture
def fake_mpirun(tmp_path):
    """Makes an mpirun that gives this version, and otherwise prints its arguments."""

    def make(banner):
        path = tmp_path / "other/mpirun"
        path.parent.mkdir()
        path.write_text(
            f'#!/bin/sh\n[ "$1" = --version ] && echo "{banner}" || printf "%s\\n" "$@"\n'
        )
        path.chmod(0o755)
        return path

    return make


@pytest.fixture
def loads_component(prefix):
    if not (prefix / "lib/peerscope/mca_hook_peerscope.so").exists():
        assert "mca:hook:peerscope" in execute(["ompi_info", "--parsable"], prefix).stdout
        pytest.skip("the components are built into this Open MPI")
