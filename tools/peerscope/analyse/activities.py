"""What each rank's time consists of, more finely than the breakdown has it.

Arrays have an entry for each of the breakdown's ranks, in seconds. No second is in two of them.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from peerscope.analyse.code import Code, code_of
from peerscope.analyse.course import at_moments, use_by_step
from peerscope.analyse.libraries import kind_of
from peerscope.model import Job
from peerscope.model.arrays import Floats, Ints, Mask, ratio
from peerscope.model.breakdown import Breakdown
from peerscope.model.stacks import EMPTY, StackState
from peerscope.model.timing import HIDDEN, TimeKind
from peerscope.spec.routines import routine_named

MpiWork = Literal["matching", "packing", "constructors", "local"]

# Writing, and what it takes to get the bytes: formatting and compression.
_OUTPUT = re.compile(
    r"_*v?[fsd]?n?printf(_chk)?|f(write|puts|putc|flush|open|close|sync|datasync)|puts|p?(write|read)v?(64)?"
    r"|_gfortran_(st_write\w*|transfer_\w+_write)|for_write_\w+|std::(basic_)?ostream.*|std::endl.*"
    r"|std::__ostream_insert.*|fmt::.*|deflate|gz(write|printf|close)|BZ2_bzCompress|lzma_code"
    r"|ZSTD_compress\w*|xdr\w+|H5[DF](write|create|close|flush)\w*|nc_put_\w+|savetxt|iterencode"
)
_LIBC_ITSELF = re.compile(r"^$|mem|str|alloc|free|_int_|rand|sort|scan|print|lock|cmp|mpn|_IO_")
# On a virtual machine, entering the kernel can take this many times as long as a short call.
_MOST_CALLING = 3
_SYNCS = ("fsync", "fdatasync", "msync")
_MATCHING = re.compile(
    r"mca_pml_ob1_(recv_req_start|recv_frag_\w*match\w*)|(mca_pml_ob1_)?match_\w+|append_frag_\w+"
    r"|ucp_tag_(recv|probe|exp|unexp)\w*|ucp_eager_\w+_handler"
)
_PACKING = re.compile(
    r"opal_(generic_simple_|pack_|unpack_)\w*|opal_datatype_copy_content_same_ddt"
)
# Matching takes tens of nanoseconds unless it searches.
_SEARCH_SECONDS = 5e-7
_LEAST_OUTPUT_BYTES = 10**5
_FEWEST_CONSTRUCTOR_MESSAGES = 100
_STEPS = 24
_PAGE_BYTES, _SLOWEST_FAULT = 4096, 5e-6


@dataclass(frozen=True, eq=False)
class Activities:
    job: Job
    breakdown: Breakdown

    @property
    def code(self) -> Code | None:
        return code_of(self.job)

    @property
    def nothing(self) -> Floats:
        return np.zeros(len(self.breakdown.ranks))

    def sampled(self, rows: Mask) -> Floats:
        """The seconds of some rows of the stacks' times."""
        assert self.code is not None
        return self.code.seconds_by_rank(rows, self.breakdown.ranks)

    def computing_in(self, rows: Mask) -> Floats:
        """The part of the first thread's computing that these rows have of all threads'."""
        assert self.code is not None
        computing = self.breakdown.of("computing")
        whole = np.maximum(self.sampled(self.code.computing), computing)
        return computing * ratio(self.sampled(rows & self.code.computing), whole)

    @cached_property
    def output_rows(self) -> Mask:
        assert self.code is not None
        rows = self.code.rows_under(lambda frame: _OUTPUT.fullmatch(frame.symbol))
        return rows & ~self.code.in_mpi

    @cached_property
    def output_places(self) -> Ints:
        """For each stack, the application's frame above any library that does the output."""
        assert self.code is not None
        code = self.code
        first = code.outermost(
            code.by_stack([bool(_OUTPUT.fullmatch(f.symbol)) for f in code.stacks.frames])
        )
        return np.where(first != EMPTY, code.place[code.stacks.callers[first]], code.place)

    @cached_property
    def formatting(self) -> Floats:
        """The computing for output, if the job has some: one rank may write what all prepare."""
        if self.code is None or self.job.timing is None:
            return self.nothing
        usage = self.job.timing.usage
        moves = (usage.bytes_written >= _LEAST_OUTPUT_BYTES) | (self.breakdown.of("files") > 0)
        return self.computing_in(self.output_rows) * moves.any()

    @cached_property
    def printing(self) -> tuple[Floats, Floats]:
        """Asleep and in the kernel, for output that goes to a pipe or a terminal."""
        if self.code is None or self.job.timing is None or self.job.timing.samples is None:
            return self.nothing, self.nothing
        writes = self.code.rows_under(lambda frame: re.fullmatch(r"writev?", frame.symbol))
        is_piped = self.code.blocked & ~self.code.has_state(StackState.ON_FILE)
        usage, totals = self.job.timing.usage, self.job.timing.samples.totals
        prints = (self.formatting > 0) & (usage.writes > usage.reads) & ~usage.uses_files()
        return (
            np.minimum(self.sampled(writes & is_piped), self.breakdown.of("asleep")),
            np.minimum(totals.read_write / 1e9 * prints, self.breakdown.of("kernel")),
        )

    @cached_property
    def files(self) -> Floats:
        if "files" not in self.breakdown.uses:
            return self.breakdown.of("mpi_io") + self._files_without_samples()
        blocked = self.breakdown.of("files", "mpi_io")
        return blocked + self.formatting + sum(self.printing) + self.for_syncing

    @cached_property
    def syncing(self) -> Floats:
        """Blocked in fsync."""
        if self.code is None:
            return self.nothing
        return self.sampled(self.code.rows_under(lambda frame: frame.symbol in _SYNCS))

    @cached_property
    def for_syncing(self) -> Floats:
        """In the kernel for that, beyond what the other ranks spend there."""
        kernel = self.breakdown.of("kernel") - self.printing[1]
        others = kernel[self.syncing == 0]
        usual = float(others.min()) if len(others) else 0.0
        return np.clip(kernel - usual, 0, self.syncing)

    def _files_without_samples(self) -> Floats:
        if self.job.timing is None:
            return self.nothing
        usage = self.job.timing.usage
        asleep = (usage.observed - usage.main_processor - usage.main_queued).clip(0)
        on_disk = ratio(usage.disk_sleeps, usage.disk_sleeps + usage.other_sleeps)
        blocked = np.where(usage.main_processor != HIDDEN, asleep * on_disk, 0)
        seconds = (usage.io_system.clip(0) + blocked) * usage.uses_files() / 1e9
        return np.minimum(seconds, self.breakdown.of("computing"))

    @cached_property
    def asleep(self) -> Floats:
        """Not while the rank's other threads work, or its GPU."""
        asleep = self.breakdown.of("asleep") - self.printing[0]
        if self.job.timing is not None:
            usage = self.job.timing.usage
            others = (usage.processor - usage.main_processor - usage.own) * (
                usage.main_processor > 0
            )
            asleep = asleep - others.clip(0) / 1e9
        if self.code is not None:
            on_gpu = self.code.rows_under(lambda frame: kind_of(frame.module.name) == "GPU driver")
            asleep = asleep - self.sampled(on_gpu & self.code.blocked)
        return asleep.clip(0)

    @cached_property
    def fresh_memory(self) -> Floats:
        """The time in the kernel while the rank's memory rose to new heights."""
        if (timing := self.job.timing) is None:
            return self.nothing
        pages = timing.usage.peak_resident.clip(0) / _PAGE_BYTES
        if (kernel := use_by_step(self.job, "kernel", _STEPS)) is None:
            system = (timing.usage.system - timing.usage.io_system.clip(0)).clip(0) / 1e9
            return np.minimum(system, pages * _SLOWEST_FAULT)
        course, moments = timing.course, np.linspace(0, 1, _STEPS + 1)
        resident = at_moments(course, course.resident, timing.in_detail.rank, moments)
        rises = np.diff(np.maximum.accumulate(resident, axis=1)) > resident[:, -1:] / (4 * _STEPS)
        # The memory is looked at less often than the time, so a rise may show a step late.
        rises[:, :-1] |= rises[:, 1:]
        most = self._kernel_without_files
        if timing.samples and len(timing.samples.processes) == len(most):
            # Any further faults are on memory that was given back.
            most = most * np.minimum(pages / timing.samples.processes.faults.clip(1), 1)
        return np.minimum((kernel * rises).sum(axis=1)[timing.stand_in], most)

    @cached_property
    def kernel(self) -> Floats:
        """With the way in and out, which the kernel counts as the application's."""
        inside: Floats = (self._kernel_without_files - self.fresh_memory).clip(0)
        if self.code is None:
            return inside
        calling: Floats = np.minimum(self.computing_in(self.calling_rows), _MOST_CALLING * inside)
        return inside + calling

    @cached_property
    def calling_rows(self) -> Mask:
        """No sample falls in the kernel, but many fall just beside the calls of it."""
        assert self.code is not None
        calls = [
            one.module.name.startswith("libc.") and not _LIBC_ITSELF.search(one.symbol)
            for one in self.code.stacks.frames
        ]
        rows: Mask = self.code.by_stack(calls)[self.code.times.stack] != 0
        return rows & self.code.computing & ~self.output_rows

    @property
    def _kernel_without_files(self) -> Floats:
        return self.breakdown.of("kernel") - self.printing[1] - self.for_syncing

    @cached_property
    def mpi_work_rows(self) -> Mapping[MpiWork, Mask]:
        if (code := self.code) is None:
            return {}
        frames = code.stacks.frames
        # A stripped ob1 keeps its search in a function without a name.
        searches = [
            bool(_MATCHING.fullmatch(one.symbol)) or one.function.startswith("[mca_pml_ob1")
            for one in frames
        ]
        packs = code.rows_under(lambda frame: _PACKING.fullmatch(frame.symbol))
        makes = code.rows_in(lambda name: routine_named(name).family in ("communicator", "window"))
        is_local = (code.entry != EMPTY)[code.times.stack] & code.computing
        running = code.in_mpi & ~code.has_state(StackState.BLOCKED | StackState.OTHER_THREAD)
        in_calls = running & ~makes & ~code.rows_in(lambda name: name.startswith("MPI_File_"))
        return {
            "matching": in_calls & ~packs & (code.by_stack(searches) != 0)[code.times.stack],
            "packing": in_calls & packs,
            "constructors": code.in_mpi & makes,
            "local": is_local & ~code.rows_in(lambda name: name == "MPI_Wtime"),
        }

    @cached_property
    def mpi_work(self) -> Mapping[MpiWork, Floats]:
        """What MPI itself computes. Only `local` lies outside the breakdown's time in MPI."""
        if (timing := self.job.timing) is None:
            return {}
        found: dict[MpiWork, Floats] = {}
        left = self.breakdown.of("mpi")
        if self.constructor_messages >= _FEWEST_CONSTRUCTOR_MESSAGES:
            is_other = (timing.spent.kind == TimeKind.OTHER) & (timing.spent.thread == 0)
            # The rest is waiting for a rank that comes late.
            least = np.minimum(timing.seconds_by_rank(is_other), left).min()
            found["constructors"] = np.full(len(left), least)
            left = left - least
        if rows := self.mpi_work_rows:
            found["packing"] = np.minimum(self.sampled(rows["packing"]), left)
            matching = np.minimum(self.sampled(rows["matching"]), left - found["packing"])
            found["matching"] = np.where(
                matching > _SEARCH_SECONDS * timing.usage.calls, matching, 0
            )
            found["local"] = self.computing_in(rows["local"] & ~self.output_rows)
        return found

    @cached_property
    def constructor_messages(self) -> int:
        """Of the mean rank, which tells roughly how many it has made."""
        families = ("communicator", "window")
        made = (e for e in self.job.totals.ledger if routine_named(e.cause).family in families)
        return sum(entry.amount.messages for entry in made) // self.job.ranks
