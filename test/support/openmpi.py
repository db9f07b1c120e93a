"""What the Open MPI under test can do."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

# The MCA parameters that choose each PML on a machine without a fast network.
PMLS = {
    "ob1": {"pml": "ob1"},
    "ucx": {"pml": "ucx", "pml_ucx_tls": "any", "pml_ucx_devices": "any"},
}
# It needs a network device besides the loopback.
CM = {"pml": "cm", "mtl": "ofi", "mtl_ofi_provider_include": "tcp;ofi_rxm"}


@dataclass(frozen=True)
class OpenMpi:
    version: tuple[int, ...]
    is_debians: bool
    components: frozenset[str]
    bindings: frozenset[str]

    @classmethod
    def on_path(cls):
        info = subprocess.check_output(["ompi_info", "--parsable"], text=True)
        version = re.search(r"^ompi:version:full:(\d+)\.(\d+)\.(\d+)", info, re.M)
        components = re.findall(r"^mca:(\w+):(\w+):version:", info, re.M)
        return cls(
            version=tuple(map(int, version.groups())),
            is_debians=Path(re.search(r"^path:prefix:(.*)", info, re.M)[1]) == Path("/usr"),
            components=frozenset(map("/".join, components)),
            bindings=frozenset(re.findall(r'^bindings:([\w.]+):"?yes', info, re.M)),
        )

    def need(self, present, what):
        """Skips the test for lack of `what`, except on Debian's Open MPI, which must have it."""
        if present:
            return
        if self.is_debians:
            pytest.fail(f"missing: {what}", pytrace=False)
        pytest.skip(f"the Open MPI under test lacks {what}")

    def need_components(self, *names):
        """Names are like "osc/pt2pt"."""
        for name in names:
            self.need(name in self.components, f"the component {name}")

    def need_binding(self, name):
        """The name is "mpif.h", "use_mpi" or "use_mpi_f08"."""
        self.need(name in self.bindings, f"the Fortran binding {name}")

    def need_debian_package(self, name):
        """For applications and modules that are linked with Debian's Open MPI."""
        self.need(self.is_debians, f"a build of {name}")

    def need_version(self, major):
        if self.version[0] < major:
            pytest.skip(f"the feature came with Open MPI {major}")
