"""Heat maps of the traffic, by kind, phase, communicator and node."""

from collections.abc import Iterator
from dataclasses import dataclass

from peerscope import progress
from peerscope.analyse import summary
from peerscope.analyse.binning import Binned, Wanted, to_counts
from peerscope.model import Amount, Job, Kind, Pairs, Traffic
from peerscope.render.blocks import Block, Note, Section
from peerscope.render.heat_maps import HeatMap, Panel, page
from peerscope.render.sections.traffic import MEANINGS
from peerscope.wording import counted, size

# A pair takes 40 characters at the very most, so this keeps the page under 10 MB.
_PAIRS_IN_PAGE = 200_000
_WHOLE_RUN_WEIGHT = 8
# Each phase and communicator costs a pass over its counters, so a large run gets fewer.
_FEWEST_SCOPES, _MOST_SCOPES, _COUNTERS_IN_ALL_SCOPES = 4, 50, 20_000_000


@dataclass(frozen=True)
class _Scope:
    label: str
    traffic: dict[Kind, Amount]
    phases: tuple[str | None, ...] = (None,)
    comm: str | None = None

    def matrix(self, job: Job, kind: Kind) -> Traffic:
        return Traffic.sum([job.traffic(kind, phase=one, comm=self.comm) for one in self.phases])


def _phases(job: Job) -> Iterator[_Scope]:
    own = {name: summary.traffic(job, name) for name in job.phases}
    for name, amounts in own.items():
        nested = [one for one in job.nested_phases(name) if any(own[one].values())]
        if nested:
            sums = {
                kind: sum((own[one][kind] for one in nested), amounts[kind]) for kind in amounts
            }
            yield _Scope(f"phase {name}, with nested phases", sums, (name, *nested))
        if any(amounts.values()) or not nested:
            yield _Scope(
                f"phase {name}{', without nested phases' * bool(nested)}", amounts, (name,)
            )


def _scopes(job: Job) -> tuple[list[_Scope], int]:
    """The whole run, then the busiest phases and communicators; and how many are left out."""
    phases = list(_phases(job))
    comms = [
        _Scope(f"communicator {one.name}", one.traffic, comm=one.name)
        for one in summary.communicators(job)
        if any(one.traffic.values())
    ]
    affordable = _COUNTERS_IN_ALL_SCOPES // max(job.totals.counts.rows, 1)
    limit = min(max(affordable, _FEWEST_SCOPES), _MOST_SCOPES)
    busiest = sorted(phases, key=lambda scope: -summary.sent_bytes(scope.traffic))[:limit]
    kept = {scope.phases for scope in busiest}
    shown = [scope for scope in phases if scope.phases in kept] + comms[:limit]
    left_out = len(phases) + len(comms) - len(shown)
    return [_Scope("whole run", summary.traffic(job)), *shown], left_out


def _blocks(job: Job) -> Iterator[Block]:
    scopes, left_out = _scopes(job)
    whole = scopes[0]
    if not any(whole.traffic.values()):
        yield Note("No message between ranks was recorded.")
        return
    groupings = ["rank", "node"] if job.nodes else ["rank"]

    def origin(scope: _Scope, kind: Kind) -> _Scope:
        """A scope that holds all of a kind's traffic shares the whole run's matrix."""
        return whole if scope.traffic[kind] == whole.traffic[kind] else scope

    # The whole run comes last, and so gets whatever room the others did not need.
    wanted = [
        (scope, kind, _WHOLE_RUN_WEIGHT if scope is whole else 1)
        for scope in reversed(scopes)
        for kind in sorted(job.kinds, key=lambda kind: kind == "user")
        if scope.traffic[kind] and origin(scope, kind) is scope
    ]
    room, weights = _PAIRS_IN_PAGE, sum(weight for *_, weight in wanted) * len(groupings)
    # The first panels are empty, for the views without traffic.
    sizes = job.ranks, len(job.node_labels)
    panels = [Panel.of(Binned(side, 1, Pairs.empty())) for side in sizes]
    index, pictures = {}, list[Wanted]()
    for scope, kind, weight in progress.track(wanted, "heat maps"):
        traffic = scope.matrix(job, kind)
        cells = len(traffic.pairs) + traffic.spread_cells if len(traffic.bounds) == 2 else room
        for by in reversed(groupings):
            label = job.label_of_rank if by == "node" else None
            count = room * weight // weights
            room -= min(count, cells, sizes[label is not None] ** 2)
            weights -= weight
            index[scope.label, kind, by] = len(panels) + len(pictures)
            pictures.append(Wanted(traffic, count, label))
    panels += map(Panel.of, to_counts(pictures))

    def view(scope: _Scope, kind: Kind) -> tuple[str, dict[str, int]]:
        amount, label = scope.traffic[kind], origin(scope, kind).label
        messages = counted(amount.messages, "message")
        total = f"{size(amount.bytes)} in {messages}: {MEANINGS[kind]}."
        if scope is not whole:
            total = f"{scope.label[0].upper()}{scope.label[1:]}: {total.replace(': ', ', ', 1)}"
        return total, {by: index.get((label, kind, by), n) for n, by in enumerate(groupings)}

    views = [(scope.label, {str(k): view(scope, k) for k in job.kinds}) for scope in scopes]
    yield page.widget("heat-map", HeatMap(panels, "bytes", labels=job.node_labels), views)
    if left_out:
        yield Note(
            f"{left_out:,} quieter phases and communicators have no map here; "
            "peerscope plot draws any of them."
        )


SECTION = Section("Who sent how much to whom", _blocks, in_text=False)
