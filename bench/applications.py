"""Small, healthy jobs of real applications, from Debian's packages."""

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from variants import MELT, has_debian_program

_WATER = """#include "oplsaa.ff/forcefield.itp"
#include "oplsaa.ff/spce.itp"
[ system ]
water
[ molecules ]
"""
_DYNAMICS = """integrator = md
dt = 0.002
nsteps = {steps}
coulombtype = PME
rcoulomb = 0.9
rvdw = 0.9
tcoupl = v-rescale
tc-grps = System
tau-t = 0.1
ref-t = 300
gen-vel = yes
gen-seed = 1
"""
_SILICON = """&control
 pseudo_dir = '/usr/share/espresso/pseudo', outdir = '.', disk_io = 'none'
/
&system
 ibrav = 2, celldm(1) = 10.26, nat = 2, ntyp = 1, ecutwfc = 90
/
&electrons
/
ATOMIC_SPECIES
Si 28.086 Si.pz-vbc.UPF
ATOMIC_POSITIONS alat
Si 0 0 0
Si 0.25 0.25 0.25
K_POINTS automatic
{points} {points} {points} 1 1 1
"""


def applications(folder: Path, length: int = 1) -> Iterator[tuple[str, list[str]]]:
    """The name and command of each that is installed. Their inputs go into the folder.

    `length` multiplies their work, which takes a few seconds.
    """
    if has_debian_program("lmp"):
        melt = folder / "in.melt"
        melt.write_text(re.sub(r"(?m)^run\s.*", f"run {2000 * length}", MELT.read_text()))
        yield "LAMMPS", ["lmp", "-in", str(melt), "-log", "none"]
    if has_debian_program("gmx_mpi"):
        (folder / "topol.top").write_text(_WATER)
        (folder / "grompp.mdp").write_text(_DYNAMICS.format(steps=1000 * length))
        for step in ("solvate -cs spc216 -box 3.5 -o conf.gro -p topol.top", "grompp"):
            subprocess.run(["gmx", *step.split()], cwd=folder, check=True, capture_output=True)
        yield "GROMACS", ["gmx_mpi", "mdrun", "-s", str(folder / "topol.tpr"), "-ntomp", "1"]
    if has_debian_program("pw.x"):
        (folder / "silicon.in").write_text(_SILICON.format(points=round(6 * length ** (1 / 3))))
        yield "Quantum ESPRESSO", ["pw.x", "-in", str(folder / "silicon.in")]
