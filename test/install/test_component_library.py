"""What is loaded into an application brings nothing with it."""

import re

import pytest


@pytest.fixture(scope="module")
def component(prefix):
    path = prefix / "lib/peerscope/mca_hook_peerscope.so"
    if '"in_tree": true' in (path.parent / "installation.json").read_text():
        pytest.skip("the components are built into this Open MPI")
    return path


def test_it_exports_only_the_component(component, succeed):
    symbols = succeed(["nm", "-D", "--defined-only", "-j", component], ".")
    assert symbols.split() == ["mca_hook_peerscope_component"]


def test_it_needs_only_libmpi_and_the_c_runtime(component, succeed):
    dynamic = succeed(["readelf", "-d", component], ".")
    needed = set(re.findall(r"Shared library: \[([\w+-]+)\.so", dynamic))
    assert "libmpi" in needed
    assert {name for name in needed if not name.startswith("ld-")} <= {
        *("libmpi", "libc", "libdl", "libpthread", "libgcc_s")
    }
    assert "NODELETE" in dynamic
    assert not re.search("RPATH|RUNPATH", dynamic)


def test_the_objects_link_as_c(component, build, succeed, tmp_path):
    """As they must inside libmpi, where one operator new would break every C application."""
    libdir = re.search(r"^OMPI_LIBDIR = (.*)", (build / "Makefile").read_text(), re.M)[1]
    listing = succeed(["ldd", f"{libdir}/libmpi.so"], ".")
    libraries = re.findall(r"=> (\S*/lib(?:open-|pmix)\S*)", listing)
    archives = [build / ".libs/libcomponents.a", build / ".libs/libcommon.a"]
    whole = ["-Wl,--whole-archive", *archives, "-Wl,--no-whole-archive"]
    # Our references to PMIx are weak, which alone would not keep its library in the link.
    flags = "-Wl,--no-undefined,--no-as-needed"
    link = ["gcc", "-shared", flags, *whole, f"{libdir}/libmpi.so", *libraries]
    succeed([*link, "-ldl"], tmp_path)
    assert "mca_hook_peerscope_component" in succeed(["nm", "-D", "a.out"], tmp_path)
