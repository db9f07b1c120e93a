"""`./dev demo`: monitor LAMMPS on 8 ranks, then make its report and draw a heat map."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

folder = Path(os.environ["PEERSCOPE_BUILD"]) / "demo"
shutil.rmtree(folder, ignore_errors=True)
folder.mkdir()
os.environ["PATH"] = f"{os.environ['PEERSCOPE_PREFIX']}/bin:{os.environ['PATH']}"

mpirun = "mpirun -n 8 --oversubscribe" + (" --allow-run-as-root" if os.geteuid() == 0 else "")
lammps = "lmp -in /usr/share/lammps/examples/melt/in.melt -screen none"
for command in (
    f"peerscope run -o melt -- {mpirun} {lammps}",
    "peerscope report melt",
    "peerscope report melt -o melt.html",
    "peerscope plot melt --kind user,internal --title 'LAMMPS melt' -o melt.png",
):
    print(f"\n$ {command}", flush=True)
    if status := subprocess.call(shlex.split(command), cwd=folder):
        sys.exit(status)
print(f"\nOpen {folder / 'melt.html'} in a browser. The run and melt.png are beside it.")
