"""configure refuses an Open MPI that it cannot serve, and says what to do."""

import re
import shlex

import pytest

from support.launch import execute


@pytest.fixture(scope="module")
def configure(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("configure")

    def refusal(*options):
        done = execute([source / "configure", *options], folder, timeout=600)
        assert done.returncode != 0
        return done.stderr

    return refusal


@pytest.fixture
def fake_openmpi(tmp_path):
    """An installation without internal headers, as far as configure looks."""

    def make(banner):
        (tmp_path / "bin").mkdir()
        (tmp_path / "libmpi.so").touch()
        info = f"path:libdir:{tmp_path}\npath:pkgincludedir:{tmp_path}\nconfig:cli: '--enable-ipv6'"
        for name, answer in (("mpicc", banner), ("ompi_info", info)):
            (tmp_path / "bin" / name).write_text(f"#!/bin/sh\necho {shlex.quote(answer)}\n")
            (tmp_path / "bin" / name).chmod(0o755)
        return f"--with-openmpi={tmp_path}"

    return make


@pytest.mark.parametrize(
    ("banner", "cause"),
    [
        ("gcc: error: unrecognized command-line option", "is not Open MPI's"),
        ("mpicc: Open MPI 4.0.3 (Language: C)", "knows only 4.1 and 5.0"),
        ("mpicc: Open MPI 5.0.7 (Language: C)", "no internal headers.*--enable-ipv6.*-source=DIR"),
    ],
)
def test_an_unusable_mpi_is_refused(configure, fake_openmpi, banner, cause):
    assert re.search(cause, configure(fake_openmpi(banner)), re.DOTALL)


@pytest.mark.parametrize(
    ("release", "cause"), [(6, "holds Open MPI 5.0.6, but"), (7, "is not configured")]
)
def test_an_unusable_source_is_refused(configure, fake_openmpi, tmp_path, release, cause):
    tree = tmp_path / "tree"
    (tree / "ompi/mca/pml").mkdir(parents=True)
    (tree / "ompi/mca/pml/pml.h").touch()
    (tree / "VERSION").write_text(f"major=5\nminor=0\nrelease={release}\n")
    installation = fake_openmpi("mpicc: Open MPI 5.0.7 (Language: C)")
    assert cause in configure(installation, f"--with-openmpi-source={tree}")


def test_headers_configured_differently_from_the_library_are_refused(
    configure, openmpi, openmpi_options, tmp_path
):
    if "hook/peerscope" in openmpi.components:
        pytest.skip("the components are built into this Open MPI")
    # The real headers, as Open MPI's --enable-debug would have made them.
    (tmp_path / "ompi_config.h").write_text(
        '#include_next "ompi_config.h"\n#undef OPAL_ENABLE_DEBUG\n#define OPAL_ENABLE_DEBUG 1\n'
    )
    message = configure(*openmpi_options, f"CPPFLAGS=-I{tmp_path}")
    assert re.search(r"ompi_communicator_t has \d+ bytes in the headers and \d+ in the", message)
