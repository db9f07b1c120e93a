"""How the shim reaches the ranks."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from peerscope.launch.installation import COMPONENT, SHIM, Installation
from peerscope.launch.parameters import UserParameters
from peerscope.launch.plan import plan_job
from peerscope.spec.options import Option

WITH_SHIM = {Option("--feature", "OMPI_MCA_feature", "", shim=True): "1"}


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lib")
    for name in (COMPONENT, SHIM):
        (folder / name).touch()
    return folder


def plan(libraries, command, options=WITH_SHIM, **environment):
    installation = Installation(libraries, "4.1.4", libraries, libraries, in_tree=False)
    return plan_job(installation, options, UserParameters(command, environment, libraries), "/r")


def test_each_program_gets_the_shim_and_mpirun_does_not(libraries):
    result = plan(libraries, ["mpirun", "a", ":", "b"], LD_PRELOAD="mine.so")
    flag = ["-x", f"LD_PRELOAD={libraries / SHIM}:mine.so"]
    flag += ["-x", "ASAN_OPTIONS=verify_asan_link_order=0"]
    assert result.command == ["mpirun", *flag, "a", ":", *flag, "b"]
    assert "LD_PRELOAD" not in result.variables
    assert result.variables["OMPI_MCA_feature"] == "1"


def test_the_users_own_preload_flag_gains_the_shim(libraries):
    result = plan(libraries, ["mpirun", "-x", "LD_PRELOAD=mine.so", "a"])
    assert result.command[-2:] == [f"LD_PRELOAD={libraries / SHIM}:mine.so", "a"]


@pytest.mark.parametrize("command", [[], ["srun", "a"]])
def test_other_launchers_get_the_shim_from_the_environment(libraries, command):
    result = plan(libraries, command)
    assert result.command == command
    assert result.variables["LD_PRELOAD"] == str(libraries / SHIM)


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from(["-x", ":", "--mca", "pml", "LD_PRELOAD=a"]) | st.text()))
def test_a_plain_run_leaves_any_command_as_it_is(libraries, words):
    assert plan(libraries, ["mpirun", *words], {}).command == ["mpirun", *words]


def test_pmix_under_open_mpi_5_gets_a_folder_that_a_host_without_peerscope_has(libraries):
    installation = Installation(libraries, "5.0.7", libraries, libraries, in_tree=False)
    user = UserParameters([str(libraries / "mpirun"), "a"], {}, libraries)
    path = Path(
        plan_job(installation, {}, user, "/r").variables["PMIX_MCA_mca_base_component_path"]
    )
    assert not path.is_relative_to(libraries)
    assert all(entry.is_dir() for entry in path.iterdir())
