"""Jobs with a planted cause of slowness, and healthy ones. The programs are programs/planted.*."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from variants import UCX

HEALTHY = "healthy"


@dataclass(frozen=True)
class Job:
    """`mpirun OPTIONS PREFIX PROGRAM SHAPE`."""

    shape: str  # with "py:" in front for mpi4py
    options: str = "-n 2"
    prefix: str = ""
    rival: bool = False  # another process is busy on rank 1's processor
    flags: str = ""  # for the compiler


@dataclass(frozen=True)
class Fault:
    name: str
    code: str
    job: Job
    ranks: tuple[int, ...] = (0, 1)  # that cause it
    cure: Job | None = None


_BRIEF = "-n 2 --timeout 4"
_TCP = "-n 2 --mca btl self,tcp --mca btl_tcp_if_include lo"
_UCX_TCP = f"-n 2 {UCX} -x UCX_TLS=self,tcp -x UCX_NET_DEVICES=lo"
_ONE_CPU = ("-n 2 --bind-to none", "taskset -c 0")
_NO_SINGLE_COPY = "-n 2 --mca btl_vader_single_copy_mechanism none"
_BLAS = "env LD_LIBRARY_PATH=/usr/lib/x86_64-linux-gnu/{}"
_LOOK_ALIKES = (
    *("even", "even_halo", "overlap", "well_kept", "sawtooth", "py:even"),
    *("sleep_together", "fills_slowly", "reads_a_map"),
)
_EIGHT = tuple(range(8))


def _in_code(name: str, code: str, shape: str, *ranks: int, options: str = "-n 2") -> Fault:
    job = Job(shape, options)
    return Fault(name, code, job, ranks or (0, 1), replace(job, shape=f"{shape} cured"))


def _in_launch(name: str, code: str, job: Job, *ranks: int, cure: str = "-n 2") -> Fault:
    return Fault(name, code, job, ranks or (0, 1), Job(job.shape, cure))


def faults() -> Iterator[Fault]:
    yield Fault("both receive", "hang", Job("both_receive", _BRIEF))
    yield Fault("Waitall, wrong tag", "hang", Job("wrong_tag", _BRIEF))
    yield Fault("Waitall, wrong tag, ucx", "hang", Job("wrong_tag", f"{_BRIEF} {UCX}"))
    yield Fault("skipped barrier, mpi4py", "hang", Job("py:skipped_barrier", _BRIEF))
    yield Fault("crash", "incomplete", Job("crash"), (1,))
    yield Fault("time limit", "incomplete", Job("endless", _BRIEF))
    yield Fault("abort, mpi4py", "incomplete", Job("py:abort"), (0,))

    yield _in_code("late rank", "start-up", "late_start", 1)
    yield _in_code("callback", "shut-down", "slow_end", 1)

    yield _in_launch("one core", "shared-cores", Job("even", *_ONE_CPU))
    yield _in_launch("one core, mpi4py", "shared-cores", Job("py:even", *_ONE_CPU))
    yield _in_launch("another process", "shared-cores", Job("even_halo", rival=True), 1)
    yield Fault(
        "8 ranks on 2 cores", "shared-cores", Job("even_halo", "-n 8 --cpu-set 0,1"), _EIGHT
    )
    yield Fault("OpenMP", "too-many-threads", Job("threads", prefix="env OMP_NUM_THREADS=8"))
    yield Fault("thread pool, mpi4py", "too-many-threads", Job("py:threads"))
    slurm = "env SLURM_JOB_ID=1 SLURM_JOB_CPUS_PER_NODE=2"
    yield _in_launch("Slurm", "idle-cores", Job("even", "-n 1", slurm), 0)
    yield _in_launch("PBS, mpi4py", "idle-cores", Job("py:even", "-n 1", "env PBS_NP=2"), 0)

    yield _in_launch("Sendrecv", "slow-transport", Job("halo", _TCP))
    yield _in_launch("short Isends", "slow-transport", Job("short_halo", _TCP))
    yield _in_launch("Isend, mpi4py", "slow-transport", Job("py:halo", _TCP))
    yield _in_launch("two copies", "slow-transport", Job("large_halo", _NO_SINGLE_COPY))
    yield _in_launch("ucx", "slow-transport", Job("halo", _UCX_TCP), cure=f"-n 2 {UCX}")

    yield _in_code("Allreduce", "imbalance", "uneven", 0)
    yield _in_code("loop of tests", "imbalance", "uneven_tests", 1)
    yield _in_code("loop of tests, ucx", "imbalance", "uneven_tests", 1, options=f"-n 2 {UCX}")
    yield _in_code("fences", "imbalance", "uneven_fences", 1)
    yield _in_code("sendrecv, mpi4py", "imbalance", "py:uneven", 1)
    yield _in_code("each late in turn", "imbalance", "late_in_turn")
    yield _in_code("for a part", "imbalance", "uneven_later", 1)
    yield _in_code("mesh", "serial-phase", "serial_mesh", 1)
    yield _in_code("timer", "sleeping", "sleeper", 1)
    yield _in_code("child, mpi4py", "sleeping", "py:waits_for_input", 0)
    yield _in_code("Send and Recv", "serialisation", "in_turn")
    yield _in_code("Send and Recv, ucx", "serialisation", "in_turn", options=f"-n 2 {UCX}")
    yield _in_code("isend, mpi4py", "serialisation", "py:in_turn")
    yield _in_code("Allreduce", "small-messages", "tiny_sums")
    yield _in_code("Isend", "small-messages", "tiny_sends")
    yield _in_code("round trips, ucx", "small-messages", "tiny_round_trips", options=f"-n 2 {UCX}")
    yield _in_code("512 bytes", "small-messages", "small_exchanges")
    yield _in_code("Alltoallv", "small-messages", "tiny_alltoallv")
    yield _in_code("Isend, mpi4py", "small-messages", "py:tiny_sends")

    yield Fault("Bcast", "collective-algorithm", Job("broadcasts", "-n 8"), (0,))
    yield Fault("one serves all", "hot-spot", Job("one_serves_all", "-n 8"), (2,))

    yield _in_code("small writes", "file-io", "small_writes", 0)
    yield _in_code("MPI-IO", "file-io", "small_mpi_writes", 1)
    yield _in_code("small reads, mpi4py", "file-io", "py:small_reads", 1)
    yield _in_code("fsync, mpi4py", "file-io", "py:synced_writes")
    yield _in_code("malloc", "memory-growth", "leak", 1)
    yield _in_code("list, mpi4py", "memory-growth", "py:leak", 0)

    yield _in_code("formatting", "file-io", "formatted", 0)
    yield _in_code("page faults", "system-time", "fresh_pages")
    yield _in_code("system calls", "system-time", "system_calls")
    yield _in_code("critical", "lock-contention", "critical", 0, options="-n 1 --bind-to none")
    yield _in_code("long queue", "mpi-overhead", "long_queue")
    yield _in_code("splits", "mpi-overhead", "splits")
    yield _in_code("packing", "mpi-overhead", "packing")
    yield _in_code("loops", "interpreter", "py:loops")
    for name, flags in (("O0", "-O0 -g0"), ("sanitizer", "-fsanitize=address")):
        job = Job("smooth", prefix="env ASAN_OPTIONS=detect_leaks=0", flags=flags)
        yield Fault(name, "unoptimised", job, (0, 1), Job("smooth"))
    reference, fast = (
        Job("py:products", prefix=_BLAS.format(folder)) for folder in ("blas", "openblas-pthread")
    )
    yield Fault("NumPy", "slow-library", reference, (0, 1), fast)
    bound = replace(
        fast, options="-n 1", prefix=f"{fast.prefix} env -u OMP_NUM_THREADS PRODUCTS=300"
    )
    yield Fault(
        "bound BLAS", "idle-cores", bound, (0,), replace(bound, options="-n 1 --map-by slot:PE=2")
    )

    for shape in _LOOK_ALIKES:
        yield Fault(shape.replace("py:", "mpi4py ").replace("_", " "), HEALTHY, Job(shape), ())
    yield Fault("frame pointer", HEALTHY, Job("smooth", flags="-fno-omit-frame-pointer"), ())
    yield Fault("even halo, ucx", HEALTHY, Job("even_halo", f"-n 2 {UCX}"), ())
