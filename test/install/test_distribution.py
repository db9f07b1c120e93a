"""The tarball, a clone and the wheel each give a peerscope that works with its source gone."""

import os
import re
import shutil
import sys

import pytest

from support.launch import MPIRUN, execute

pytestmark = pytest.mark.slow

JOBS = f"-j{os.cpu_count()}"
# These builds prove packaging, not speed.
QUICK = "CXXFLAGS=-O0"


@pytest.fixture(scope="module")
def unpack(build, succeed, tmp_path_factory):
    succeed(["make", "dist"], build)

    def into_new_folder():
        folder = tmp_path_factory.mktemp("unpacked")
        (tarball,) = build.glob("peerscope-*.tar.gz")
        succeed(["tar", "-xf", tarball, "--strip-components=1"], folder)
        return folder

    return into_new_folder


@pytest.fixture(scope="module")
def moved(unpack, openmpi_options, succeed, tmp_path_factory):
    """Built inside the unpacked tarball, which is then deleted, and installed somewhere else."""
    checkout, place = unpack(), tmp_path_factory.mktemp("installed")
    succeed(["./configure", f"--prefix={place}/first", QUICK, *openmpi_options], checkout)
    succeed(["make", JOBS, "install"], checkout)
    shutil.rmtree(checkout)
    return (place / "first").rename(place / "second")


@pytest.fixture
def record(programs, source, succeed, tmp_path):
    def with_installation(prefix):
        pair = programs.build(source / "test/launch/programs/pair.c")
        succeed(
            [prefix / "bin/peerscope", "run", "-o", "r", "--", *MPIRUN, "-n", 2, pair], tmp_path
        )

    return with_installation


@pytest.fixture
def analyses(succeed, tmp_path):
    def with_command(peerscope, env=None):
        matrix = succeed([peerscope, "matrix", "r"], tmp_path, env)
        assert matrix.split() == ["source,destination,bytes,messages", "0,1,100,1"]
        succeed([peerscope, "plot", "r", "-o", "map.png"], tmp_path, env)
        assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")

    return with_command


def test_distcheck_passes_under_clang_without_warnings(build, openmpi_options, succeed):
    """It builds outside a read-only source. Its `make check` is cut down to a sample."""
    flags = " ".join(["CC=clang", "CXX=clang++", QUICK, "--enable-werror", *openmpi_options])
    sample = "test/unit test/launch/test_outcome.py -k 'unit-plain or gets_one_line'"
    settings = [f"DISTCHECK_CONFIGURE_FLAGS={flags}", f"PYTEST_FLAGS={sample}"]
    output = succeed(["make", JOBS, "distcheck", "check_PROGRAMS=unit-plain", *settings], build)
    assert re.search(r"^[1-9]\d* passed, 0 failed$", output, re.M)
    assert "archives ready for distribution" in output


def test_the_tarball_holds_all_that_git_does(unpack, source, succeed):
    if not (source / ".git").exists():
        pytest.skip("this is not a git checkout")
    unpacked = unpack()
    tracked = succeed(["git", "ls-files"], source).splitlines()
    assert [name for name in tracked if not (unpacked / name).exists()] == [".gitignore"]


def test_a_moved_installation_records_and_plots(moved, record, analyses):
    record(moved)
    analyses(moved / "bin/peerscope")


def test_the_version_names_the_open_mpi(moved, source, succeed, tmp_path):
    own = re.search(r"\[peerscope\], \[(.*?)\]", (source / "configure.ac").read_text())[1]
    other = succeed(["mpirun", "--version"], tmp_path).splitlines()[0].split()[-1]
    said = succeed([moved / "bin/peerscope", "--version"], tmp_path)
    assert re.match(rf"peerscope {own}, built (for|into) Open MPI {other} in /", said)


def test_a_link_to_the_command_works(moved, succeed, tmp_path):
    (tmp_path / "link").symlink_to(moved / "bin/peerscope")
    assert "export OMPI_MCA_" in succeed(["./link", "env"], tmp_path)


def test_pkg_config_builds_an_application(moved, succeed, tmp_path):
    (tmp_path / "app.c").write_text(
        '#include <peerscope.h>\nint main(void) { peerscope_phase_begin("a"); return 0; }\n'
    )
    script = "cc app.c $(pkg-config --cflags --libs peerscope) && ./a.out"
    succeed(["sh", "-c", script], tmp_path, {"PKG_CONFIG_PATH": moved / "lib/pkgconfig"})


def test_the_module_file_finds_commands_man_pages_and_package(moved, succeed, tmp_path):
    (tmp_path / "site").symlink_to(next(moved.glob("share/modulefiles/peerscope/*")))
    for module in (f"use {moved}/share/modulefiles; module load peerscope", "load ./site"):
        script = (
            f"set -e; . /usr/share/modules/init/bash; module {module}\n"
            "command -v peerscope; man -w peerscope; pkg-config --path peerscope\n"
            f"{sys.executable} -c 'import peerscope; print(peerscope.__file__)'"
        )
        found = succeed(["bash", "-c", script], tmp_path).split()
        parts = ["bin/peerscope", "share/man/man1/peerscope.1", "lib/pkgconfig/peerscope.pc"]
        assert found[:3] == [str(moved / part) for part in parts]
        assert found[-1] == str(moved / "lib/peerscope/python/peerscope/__init__.py")


@pytest.mark.parametrize(
    ("page", "text"),
    [("peerscope", "--kind K"), ("profile2mat", ".prof"), ("aggregate_profile", ".prof")],
)
def test_man_pages_are_sound(moved, succeed, page, text):
    script = f"man --warnings -l share/man/man1/{page}.1 2>&1"
    shown = succeed(["sh", "-c", script], moved, {"MANWIDTH": 1000, "LC_ALL": "C"})
    assert text in shown
    assert not re.search("troff:|For the arguments, run", shown)


def test_a_clone_without_open_mpis_source_measures_times(
    source, disguised, openmpi, succeed, record, tmp_path
):
    if not (source / ".git").exists():
        pytest.skip("this is not a git checkout")
    if "hook/peerscope" in openmpi.components:
        pytest.skip("the components are built into this Open MPI")
    clone, prefix = tmp_path / "clone", tmp_path / "prefix"
    succeed(["git", "clone", source.as_uri(), clone], tmp_path)
    succeed(["autoreconf", "--install"], clone)
    succeed(["./configure", f"--prefix={prefix}", QUICK, disguised()], clone)
    succeed(["make", JOBS, "install"], clone)
    shutil.rmtree(clone)
    record(prefix)

    peerscope = prefix / "bin/peerscope"
    cure = "--with-openmpi-source=openmpi-{}.{}.{}.tar.bz2".format(*openmpi.version)
    assert cure in succeed([peerscope, "doctor"], tmp_path)
    for form in ("text", "json", "html"):
        report = succeed([peerscope, "report", "r", "--format", form], tmp_path)
        assert cure in re.sub(r"-\n\s*", "-", report)
    assert "MPI_Send" in report


def test_the_wheel_analyses_without_mpi(unpack, prefix, succeed, record, analyses, tmp_path):
    checkout, site = unpack(), tmp_path / "site"
    pip = [sys.executable, "-m", "pip", "--no-cache-dir"]
    offline = ["--no-index", "--no-deps"]
    succeed([*pip, "wheel", *offline, "--no-build-isolation", "-w", tmp_path, checkout], tmp_path)
    version = re.search(r"\[peerscope\], \[(.*?)\]", (checkout / "configure.ac").read_text())[1]
    package = files_in(checkout / "tools/peerscope")
    shutil.rmtree(checkout)
    wheel = f"peerscope-{version}-py3-none-any.whl"
    succeed([*pip, "install", *offline, "--no-compile", "--target", site, wheel], tmp_path)
    assert files_in(site / "peerscope") == package

    record(prefix)
    laptop = {"PYTHONPATH": site, "PATH": site / "bin"}
    analyses(site / "bin/peerscope", laptop)
    said = succeed([site / "bin/peerscope", "--version"], tmp_path, laptop)
    assert said.startswith(f"peerscope {version}, built for no Open MPI")
    refusal = execute([site / "bin/peerscope", "run", "--", "/bin/true"], tmp_path, laptop)
    assert refusal.returncode == 2
    assert "cannot record" in refusal.stderr


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}
