"""A Slurm cluster of two nodes, in namespaces whose only network is their own loopback."""

import contextlib
import os
import secrets
import shutil
import subprocess
from pathlib import Path

import pytest
from sites import eventually

NODES = {"n1": "127.0.0.2", "n2": "127.0.0.3"}
FREEZER = Path("/sys/fs/cgroup/freezer")
CONFIGURATION = """
ClusterName=test
SlurmctldHost=head(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket,cred_expire=10
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/slurmd-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd-%n.log
TmpFS={folder}/slurmd-%n
ProctrackType=proctrack/{tracking}
MpiDefault=pmix
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
MailProg=/bin/true
MessageTimeout=60
KillWait=2
NodeName=n1 NodeAddr=127.0.0.2 Port=6821 CPUs=8
NodeName=n2 NodeAddr=127.0.0.3 Port=6822 CPUs=8
PartitionName=batch Nodes=ALL Default=YES State=UP
"""


class Slurm:
    def __init__(self, site):
        self.site, self.folder = site, site.folder / "slurm"
        # Only then does Slurm see the collector, and kill it with its step.
        self.has_cgroups = os.access(FREEZER / "tasks", os.W_OK)
        self._group = FREEZER / f"peerscope-{secrets.token_hex(4)}"
        self._processes = []
        self._enter = []

    def start(self):
        if os.geteuid() != 0:
            pytest.skip("Slurm's daemons need root")
        if not shutil.which("slurmd", path="/usr/sbin"):
            pytest.skip("Debian's slurm-wlm is not installed")
        self._write_files()
        self._make_namespaces()
        paths = [
            f"--{one}={self.folder}/munge.{one}" for one in ("socket", "pid-file", "seed-file")
        ]
        self._spawn("/usr/sbin/munged", "-Ff", f"--key-file={self.folder}/munge.key", *paths)
        eventually((self.folder / "munge.socket").exists, "munged")
        self._spawn("/usr/sbin/slurmctld", "-D")
        for node in NODES:
            own = (
                f"hostname {node}; mount -t tmpfs none /dev/shm; exec /usr/sbin/slurmd -D -N {node}"
            )
            self._spawn("unshare", "--uts", "--mount", "sh", "-ec", own)
        eventually(lambda: self("sinfo", "-ho%t%D", check=False).stdout == "idle2\n", "the nodes")

    def stop(self):
        try:
            if len(self._processes) > len(NODES) + 2:
                self("scancel", "--signal=KILL", "--full", "--user=root", check=False)
                self("scancel", "--user=root", check=False)
                eventually(lambda: not self("squeue", "-h", check=False).stdout, "an empty queue")
        finally:
            for process in reversed(self._processes):
                process.kill()
                process.wait()
            for folder, _, _ in os.walk(self._group, topdown=False):
                with contextlib.suppress(OSError):
                    os.rmdir(folder)

    def __call__(self, *words, **options):
        return self.site.execute(*self._enter, *words, **options)

    def submit(self, script, *options):
        """Returns the job's number."""
        return self("sbatch", "--parsable", *options, "--wrap", script).stdout.strip()

    def output(self, job):
        path = self.site.work / f"slurm-{job}.out"
        return path.read_text() if path.exists() else ""

    def wait(self, job):
        """Returns its last state."""
        eventually(lambda: not self("squeue", "-hj", job).stdout, f"the end of job {job}")
        return set(self("squeue", "-htall", "-o%T", "-j", job).stdout.split())

    def _write_files(self):
        (self.folder / "state").mkdir(parents=True)
        (self.folder / "cgroups/freezer").mkdir(parents=True)
        tracking = "cgroup" if self.has_cgroups else "linuxproc"
        hosts = {"localhost head": "127.0.0.1", **NODES}
        for name, text in {
            "slurm.conf": CONFIGURATION.format(folder=self.folder, tracking=tracking),
            "cgroup.conf": f"CgroupPlugin=cgroup/v1\nCgroupMountpoint={self.folder}/cgroups\n",
            "hosts": "".join(f"{address} {names}\n" for names, address in hosts.items()),
            "munge.key": secrets.token_hex(64),
        }.items():
            (self.folder / name).write_text(text)
        (self.folder / "munge.key").chmod(0o600)
        self.site.env["SLURM_CONF"] = self.folder / "slurm.conf"

    def _make_namespaces(self):
        # Without an address besides 127.0.0.1, glibc resolves no name for Slurm.
        steps = ["hostname head", "ip link set lo up", "ip address add 127.0.0.2/8 dev lo"]
        steps.append(f"mount --bind {self.folder}/hosts /etc/hosts")
        if self.has_cgroups:
            self._group.mkdir()
            steps.append(f"mount --bind {self._group} {self.folder}/cgroups/freezer")
        script = "; ".join(["PATH=$PATH:/usr/sbin", *steps, "echo ready", "exec cat"])
        command = ["unshare", "--net", "--uts", "--mount", "sh", "-ec", script]
        holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._processes.append(holder)
        if not holder.stdout.readline():
            pytest.skip("this system does not allow the cluster's namespaces")
        self._enter = [
            "nsenter",
            f"-t{holder.pid}",
            "--net",
            "--uts",
            "--mount",
            f"--wd={self.site.work}",
        ]

    def _spawn(self, *words):
        with (self.folder / "daemons.log").open("a") as log:
            env = {"PATH": "/usr/sbin:/usr/bin", "SLURM_CONF": self.folder / "slurm.conf"}
            process = subprocess.Popen([*self._enter, *words], env=env, stdout=log, stderr=log)
        self._processes.append(process)
