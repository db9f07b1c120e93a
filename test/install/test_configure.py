"""configure serves the Open MPI that it finds as far as it can, and else says what to do."""

import re
import tarfile

import pytest

from support.launch import execute

pytestmark = pytest.mark.slow

AS_5_0_7 = "s/Open MPI [0-9.]* (/Open MPI 5.0.7 (/"


@pytest.fixture
def configure(source, tmp_path):
    (tmp_path / "build").mkdir()

    def said(*options, succeeds=False):
        done = execute([source / "configure", *options], tmp_path / "build", timeout=600)
        assert (done.returncode == 0) == succeeds, done.stderr
        return done.stderr

    return said


@pytest.fixture
def release(tmp_path):
    """Makes a source tree whose configure only notes its options, and fails."""

    def make(number):
        tree = tmp_path / f"openmpi-5.0.{number}"
        # A bundled library's version, which comes first in the tarball, must not be taken.
        (tree / "3rd-party").mkdir(parents=True)
        (tree / "3rd-party/VERSION").write_text("major=5\nminor=0\nrelease=7\n")
        (tree / "VERSION").write_text(f"major=5\nminor=0\nrelease={number}\n")
        (tree / "configure").write_text(f'#!/bin/sh\necho "$@" >{tmp_path}/options\nexit 1\n')
        (tree / "configure").chmod(0o755)
        with tarfile.open(f"{tree}.tar.bz2", "w:bz2") as tarball:
            tarball.add(tree, tree.name)
        return tree

    return make


@pytest.mark.parametrize(
    ("answers", "cause"),
    [
        ("s/.*Open MPI.*/gcc: error: unrecognized command-line option/", "is not Open MPI's"),
        ("s/Open MPI [0-9.]* (/Open MPI 4.0.3 (/", "knows only 4.1, 5.0 and 6.0"),
        ("s|^path:libdir:.*|path:libdir:/nowhere|", "only a static libmpi"),
        ("s/^config:cli:/& '--enable-mca-direct=pml-ob1'/", "configured with --enable-mca-direct"),
    ],
)
def test_an_unusable_mpi_is_refused(configure, disguised, answers, cause):
    assert cause in configure(disguised(answers))


def test_8_byte_fortran_integers_are_refused(configure, disguised, tmp_path):
    (tmp_path / "mpi.h").write_text("typedef long MPI_Fint;\n")
    assert "8-byte Fortran integers" in configure(disguised(), f"CPPFLAGS=-I{tmp_path}")


def test_without_a_source_it_names_the_tarball_and_goes_on(configure, disguised):
    message = configure(disguised(AS_5_0_7), succeeds=True)
    assert "without its components" in message
    assert "--with-openmpi-source=openmpi-5.0.7.tar.bz2" in message


def test_a_packager_can_insist_on_the_components(configure, disguised):
    assert "components cannot be built" in configure(disguised(), "--enable-components")


@pytest.mark.parametrize("suffix", ["", ".tar.bz2"])
def test_another_version_is_refused_before_any_work(
    configure, disguised, release, tmp_path, suffix
):
    message = configure(disguised(AS_5_0_7), f"--with-openmpi-source={release(6)}{suffix}")
    assert re.search(r"holds Open MPI 5\.0\.6, .* tarball is openmpi-5\.0\.7\.tar\.bz2", message)
    assert not (tmp_path / "build/openmpi-headers").exists()


@pytest.mark.parametrize("name", ["error-page.tar.bz2", "missing.tar.bz2", "."])
def test_what_is_no_source_is_refused(configure, disguised, tmp_path, name):
    (tmp_path / "error-page.tar.bz2").write_text("<html>Not found</html>")
    message = configure(disguised(AS_5_0_7), f"--with-openmpi-source={tmp_path / name}")
    assert "openmpi-5.0.7.tar.bz2." in message


@pytest.mark.parametrize("suffix", ["", ".tar.bz2"])
def test_the_source_is_configured_as_ompi_info_says(
    configure, disguised, release, tmp_path, suffix
):
    answers = f"{AS_5_0_7};s/^option:debug:no/option:debug:yes/;s/object-name:64/object-name:96/"
    message = configure(disguised(answers), f"--with-openmpi-source={release(7)}{suffix}")
    assert "Open MPI's own configure failed" in message
    options = (tmp_path / "options").read_text().split()
    assert {"--enable-debug=yes", "--with-max-object-name=96"} <= set(options)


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


def test_without_libdw_it_says_what_is_lost_and_goes_on(configure, tmp_path):
    (tmp_path / "elfutils").mkdir()
    (tmp_path / "elfutils/libdwfl.h").write_text("#error it is not installed\n")
    options = ["--disable-components", f"CPPFLAGS=-I{tmp_path}"]
    assert "no functions, libraries or stacks" in configure(*options, succeeds=True)
    assert "libdw cannot be linked" in configure(*options, "--with-libdw")


def test_the_systems_own_prefix_of_libdw_leaves_the_compilers_headers_in_order(configure, tmp_path):
    configure("--disable-components", "--with-libdw=/usr", succeeds=True)
    assert not re.search(r"-isystem /usr/include\s", (tmp_path / "build/Makefile").read_text())
