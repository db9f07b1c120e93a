"""install-into-tree on a skeleton. `./dev test --openmpi VERSION --in-tree` builds a real tree."""

import re
import shutil

import pytest

from support.launch import execute

pytestmark = pytest.mark.slow

COMPONENT = "ompi/mca/hook/peerscope"
BUILT_IN = [f"ompi/mca/{name}/monitoring" for name in ("common", "pml", "coll", "osc")]


def contents(tree):
    return {
        path.relative_to(tree): path.is_file() and (path.read_bytes(), path.stat().st_mtime_ns)
        for path in tree.rglob("*")
    }


@pytest.fixture
def tree(tmp_path):
    top = tmp_path / "open mpi's $tree"
    for folder in (*BUILT_IN, "test/monitoring", "ompi/mca/hook/base"):
        (top / folder).mkdir(parents=True)
        (top / folder / "Makefile.am").write_text(f"the original of {folder}")
    (top / "autogen.pl").touch()
    (top / "VERSION").write_text("# major=9\nmajor=4\nminor=1\nrelease=4\n")
    return top


@pytest.fixture
def install(source, tree):
    return lambda *flags: execute(
        [source / "ompi/install-into-tree", *flags, tree.name], tree.parent
    )


def test_the_built_in_gives_way_to_the_same_files_as_on_top(install, tree, source, build):
    assert install().returncode == 0
    assert not any((tree / folder).exists() for folder in BUILT_IN)
    listed = (tree / COMPONENT / "Makefile.am").read_text().partition("\nsources =")[2]
    listed = listed.partition("\npackage =")[0]
    generated = {str(path.relative_to(build)) for path in build.glob("spec/generated/*.h")}
    assert generated and generated < set(listed.split())
    for name in generated:
        assert (tree / COMPONENT / name).read_bytes() == (build / name).read_bytes()
    names = set(listed.split()) - {"\\"} - generated
    assert names == {
        str(path.relative_to(source))
        for folder in ("common", "ompi", "pml_monitoring", "coll_monitoring", "osc_monitoring")
        for path in (source / folder).rglob("*")
        if re.fullmatch(r"\.(cpp|h|def|inc)", path.suffix)
    } - {"ompi/load_check.cpp"}  # a library of its own, which only a loaded component needs
    for name in names:
        assert (tree / COMPONENT / name).read_bytes() == (source / name).read_bytes()


def test_a_second_run_changes_nothing(install, tree):
    install()
    before = contents(tree)
    assert install().returncode == 0
    assert contents(tree) == before


def test_an_upgrade_removes_the_files_that_peerscope_no_longer_has(install, tree):
    install()
    gone, generated = (tree / COMPONENT / "package" / name for name in ("gone.py", "configure"))
    gone.touch()
    generated.touch()
    with (tree / COMPONENT / "Makefile.am").open("a") as listing:
        listing.write("package += \\\n\tpackage/gone.py\n")
    assert install().returncode == 0
    assert (gone.exists(), generated.exists()) == (False, True)


def test_undo_restores_the_tree(install, tree):
    before = contents(tree)
    for flags in ([], [], ["--undo"], ["--undo"]):
        assert install(*flags).returncode == 0
    assert contents(tree) == before


def test_undo_keeps_peerscope_in_a_tree_that_came_with_it(install, tree):
    install()
    shutil.rmtree(tree / ".peerscope-replaced")
    assert install().returncode == 0
    before = contents(tree)
    done = install("--undo")
    assert (done.returncode, contents(tree)) == (2, before)
    assert "no built-in monitoring to restore" in done.stderr


@pytest.mark.parametrize(
    ("version", "cause"),
    [
        ("major=4\nminor=0\n", "holds Open MPI 4.0"),
        ("major=4\nminor=10\n", "holds Open MPI 4.10"),
        ("major=6\nminor=1\n", "holds Open MPI 6.1"),
        (None, "not the top of an Open MPI source tree"),
    ],
)
def test_an_unknown_tree_is_refused_untouched(install, tree, version, cause):
    (tree / "VERSION").unlink()
    if version:
        (tree / "VERSION").write_text(version)
    before = contents(tree)
    done = install()
    assert (done.returncode, contents(tree)) == (2, before)
    assert cause in done.stderr
