"""For `spack repo add packaging/spack`. Spack builds what this clone has committed to main."""

from pathlib import Path

from spack.package import *


class Peerscope(AutotoolsPackage):
    """Monitoring for Open MPI that says why a job is slow, and is cheap enough to leave on."""

    git = Path(__file__).resolve().parents[4].as_uri()

    version("main", branch="main")

    variant("place", default=False, description="Scotch, for peerscope place")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    for tool in ("autoconf", "automake", "libtool", "m4", "pkgconfig"):
        depends_on(tool, type="build")
    depends_on("openmpi@4.1,5.0,6.0", type=("build", "link", "run"))
    depends_on("elfutils")
    depends_on("python@3.10:", type=("build", "run"))
    for library in ("jinja2", "matplotlib", "numpy", "scipy"):
        depends_on(f"py-{library}", type=("build", "run"))
    depends_on("scotch", type="run", when="+place")

    def configure_args(self) -> list[str]:
        openmpi = self.spec["openmpi"]
        arguments = [
            "--enable-components",
            f"--with-openmpi={openmpi.prefix}",
            f"--with-libdw={self.spec['elfutils'].prefix}",
            f"PYTHON={self.spec['python'].command.path}",
        ]
        # Debian installs Open MPI's internal headers. Spack does not, but knows their tarball.
        ompi_info = Executable(openmpi.prefix.bin.ompi_info)
        headers = ompi_info("--parsable", "--path", "pkgincludedir", output=str).split(":", 2)[2]
        if not Path(headers.strip(), "ompi_config.h").exists():
            stage = openmpi.package.stage[0]
            with stage:
                stage.fetch()
                stage.check()
                tarball = Path(self.stage.path, Path(stage.archive_file).name)
                copy(stage.archive_file, str(tarball))
            arguments.append(f"--with-openmpi-source={tarball}")
        return arguments

    def setup_run_environment(self, env: "EnvironmentModifications") -> None:
        env.prepend_path("PYTHONPATH", self.prefix.lib.peerscope.python)
