"""Say which times were asked for and not measured, why, and the cure."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from peerscope.model import Record
from peerscope.model.arrays import Ints, Mask, sum_by
from peerscope.model.profile import Profile
from peerscope.model.tables import COLLECTIVE_FLOWS, NOBODY, Flow
from peerscope.read.index import Snapshots
from peerscope.read.profiler import latest_profiles
from peerscope.snapshots import Snapshot, State
from peerscope.spec.routines import ROUTINES, routine_named
from peerscope.wording import rank_list

_SHIM = "libpeerscope_profiler"
# What the collector's profile lacks, and the options that ask for it.
_STORED_AT_THE_END = {
    "critical path": {"critical_path", "skip_serial", "peak_memory", "verbose"},
    "call sites": {"call_sites"},
    "call log": {"log_calls"},
}
_SENDS, _ACCESSES = "sends", "one-sided calls"
_WORK_OF_FAMILY = {"send": _SENDS, "send_receive": _SENDS, "start": _SENDS, "one_sided": _ACCESSES}
_SETS_CALLBACK = ("MPI_Comm_set_attr", "MPI_Attr_put")
_RECEIVES = [
    one.key
    for one in ROUTINES.values()
    if one.family in ("receive", "send_receive") and one.form != "persistent"
]
_NONBLOCKING = [one.key for one in ROUTINES.values() if one.form == "nonblocking"]
_ENDS_ONE = ("Wait", "Waitany", "Test", "Testany", "Request_get_status", "Request_free")
_ENDS_MANY = ("Waitall", "Waitsome", "Testall", "Testsome")
# Where the two counts may rightly differ, a smaller difference says nothing.
_FEW_CALLS = 10


def ranks_without_times(
    latest: Snapshots, records: Sequence[Snapshot], ranks: int
) -> Iterator[str]:
    """`latest` has the components' last snapshot of each rank, and `records` the profiler's."""
    asked = next(filter(None, latest.fact("asked")[0]), None)
    if not asked and not records:
        return
    flags = " ".join(f"--{name.replace('_', '-')}" for name in (asked or "").split(","))
    despite = f", in spite of {flags}" if asked else ""
    timed, started = {one.rank for one in records if one.has("spans")}, {r.rank for r in records}
    by_cause: dict[str, list[int]] = {}
    position = {rank: at for at, rank in enumerate(latest.rank.tolist())}
    for rank in range(ranks):
        if rank not in timed:
            last = latest.parsed(position[rank]) if rank in position else None
            by_cause.setdefault(_cause(last, rank in started), []).append(rank)
    for cause, who in by_cause.items():
        yield f"No time profile was stored by {rank_list(who)}{despite}: {cause}"
    options = set((asked or "").split(","))
    lost = [what for what, asking in _STORED_AT_THE_END.items() if asking & options]
    if lost and (who := [one.rank for one in latest_profiles(records) if one.fact("collected")]):
        yield (
            f"No {' or '.join(lost)} came from {rank_list(who)}{despite}: a rank stores that only "
            "at MPI_Finalize, MPI_Abort or exit. Let the job end by itself."
        )


def _cause(last: Snapshot | None, started: bool) -> str:
    if last and last.fact("abi") == "standard":
        return (
            "the program is linked to the standard ABI, whose handles the profiler cannot read. "
            "Build it with mpicc, not mpicc_abi; counts and the breakdown need no change."
        )
    if last and last.fact("profiler") == "absent":
        preload = last.fact("preload")
        if preload and _SHIM in preload:
            return (
                "LD_PRELOAD named the profiler, but the loader left it out. Its file must be on "
                "every host and in any container, and the program must not be static or setuid."
            )
        return (
            f"the profiler was not loaded, because LD_PRELOAD was {preload or 'empty'} when the "
            "program started. Whatever starts it must pass LD_PRELOAD on, and add to it rather "
            "than replace it: LD_PRELOAD=$LD_PRELOAD:LIBRARY."
        )
    if last and last.state != State.FINAL:
        if not last.ended:
            return "still running, or killed, and the last snapshot holds no times."
        return "killed or crashed, and the collector found no times."
    if last and last.fact("profiler") == "loaded" and not started:
        return (
            "the profiler was loaded, but saw no MPI_Init. The program or a library calls "
            "PMPI_Init itself, as a PMPI wrapper does, or uses only MPI sessions. Build it "
            "without that wrapper, or call MPI_Init."
        )
    return "killed, still running, started without the profiler, or unable to write."


def missed_calls(
    profile: Profile, totals: Record, stopped: Record | None, records: Sequence[Snapshot]
) -> Iterator[str]:
    """The components see the calls that go round the profiler, straight to PMPI_."""
    ranks = totals.ranks
    counted = _counted(totals)
    for work, calls in _counted(stopped).items() if stopped else ():
        counted[work] = counted.get(work, 0) - calls

    rows = profile.routines
    timed: dict[str, Ints] = {}
    for routine in np.unique(rows.routine):
        name, own = profile.names[routine], rows.routine == routine
        calls = sum_by(rows.rank[own], rows.calls[own], ranks)
        for work in {name, _WORK_OF_FAMILY.get(routine_named(name).family, name)}:
            timed[work] = timed.get(work, 0) + calls
    none = np.zeros(ranks, np.int64)

    # The counts of a rank that ended otherwise may run on after its times.
    whole = np.zeros(ranks, np.bool_)
    whole[[one.rank for one in records if one.fact("finalized")]] = True
    # An attribute's callback may call MPI inside MPI_Finalize, where nothing is timed. While
    # profiling was stopped, one may have been set unseen, and threads may have been in mid-call.
    unsure = (sum((timed.get(name, none) for name in _SETS_CALLBACK), none) > 0) | bool(stopped)

    named, who = [], np.zeros(ranks, np.bool_)
    for work, calls in counted.items():
        missed = calls - timed.get(work, none)
        sure = whole & (missed >= np.where(unsure, _FEW_CALLS, 1))
        if work == _SENDS:
            # One such call starts any number of sends.
            sure &= timed.get("MPI_Startall", none) == 0
        if sure.any():
            what = f"calls of {work}" if work.startswith("MPI_") else work
            named.append(f"{missed[sure].sum():,} of the {what}")
            who |= sure
    if named:
        also = " Calls of a callback inside MPI_Finalize are missed too." * bool(unsure[who].any())
        yield (
            f"The profiler missed at least {', '.join(named)} that the components counted on "
            f"{rank_list(np.flatnonzero(who))}. The program or a library calls PMPI_ routines "
            "itself, as a PMPI wrapper does, and their time counts as computing. Build it without "
            f"those wrappers.{also}"
        )
    # A message may have been sent while its receiver was not recording.
    if not stopped:
        yield from _missed_completions(timed, totals, whole)


def _missed_completions(timed: Mapping[str, Ints], totals: Record, whole: Mask) -> Iterator[str]:
    """Each message needs a receive, and each request a call that ends it."""
    none = np.zeros(totals.ranks, np.int64)

    def calls(*names: str) -> Ints:
        return sum((timed.get(f"MPI_{name}", none) for name in names), none)

    counters = totals.counters
    sent = counters.take((counters.flow == Flow.USER) & (counters.peer >= 0))
    unreceived = sum_by(sent.peer, sent.messages, totals.ranks) - calls("Start", *_RECEIVES)
    unreceived[calls("Startall", "Precv_init") > 0] = 0
    unended = calls("Start", "Startall", *_NONBLOCKING) - calls(*_ENDS_ONE)
    unended[calls(*_ENDS_MANY) > 0] = 0
    for missed, call, what, done in (
        (unreceived, "receive", "messages sent to", "received"),
        (unended, "wait or test", "requests of", "completed"),
    ):
        if len(who := np.flatnonzero(whole & (missed >= _FEW_CALLS))):
            yield (
                f"The profiler saw no {call} for at least {missed[who].sum():,} of the {what} "
                f"{rank_list(who)}. Either they were never {done}, or the program or a library "
                "calls PMPI_ routines itself, and their time counts as computing: then build it "
                "without its PMPI wrappers."
            )


def _counted(record: Record) -> dict[str, Ints]:
    """For sends, one-sided calls and each collective routine: how many each rank made."""
    counters = record.counters
    chosen = {_SENDS: counters.flow == Flow.USER, _ACCESSES: counters.flow == Flow.RMA_SENT}
    counted = {
        work: sum_by(counters.rank[rows], counters.messages[rows], record.ranks)
        for work, rows in chosen.items()
    }
    is_operation = (counters.peer < 0) & (counters.peer >= NOBODY)
    operations = counters.take(is_operation & np.isin(counters.flow, COLLECTIVE_FLOWS))
    for cause in np.unique(operations.cause):
        # A persistent collective is counted at each start, and not at the call of its name.
        if routine_named(name := record.names[cause]).form != "persistent":
            own = operations.take(operations.cause == cause)
            counted[name] = sum_by(own.rank, own.messages, record.ranks)
    return counted
