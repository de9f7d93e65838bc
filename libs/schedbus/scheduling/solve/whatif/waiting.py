"""The waiting work that a change of nodes may let run."""

from collections import Counter
from collections.abc import Iterator, Mapping

from schedbus.kinds import PENDINGPOD
from schedbus.model.errors import InputError
from schedbus.model.pod import PodSpec
from schedbus.model.whatif import UnblockedWork
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.framework import Profile
from schedbus.scheduling.solve.explain.backlog import Backlog, Entry
from schedbus.scheduling.solve.explain.item import causes_before_nodes
from schedbus.scheduling.solve.explain.on_nodes import NodeCauses
from schedbus.scheduling.solve.margin import room_at_most
from schedbus.scheduling.solve.placement import Placement
from schedbus.scheduling.solve.whatif.evictions import Evicted
from schedbus.scheduling.solve.whatif.packing import Unit

SHARED_QUEUE = "several workloads of one queue gain room, and it may not admit them all"

_STEPS_FOR_ONE = 200_000
_STEPS_FOR_ALL = 3_000_000


def hopeful_work(
    cycle: CycleState, profile: Profile, evicted: Evicted, *, has_new_nodes: bool
) -> dict[Unit, Entry]:
    """Oldest first, that which nothing but the nodes holds back, and that has some room now."""
    repelled = any(pod.spec.anti_affinity for pod in (*evicted.pods, *evicted.terminating))
    if not cycle.require(PENDINGPOD):
        return {}
    if not (has_new_nodes or repelled):
        # Nothing else can gain from a drain, and a backlog may be long.
        cycle.budget.spend(len(waiting := cycle.objects(PENDINGPOD).values()) // 2)
        if not any(_depends_on_pods(pod.spec) for pod in waiting):
            return {}
    found, spent = {}, cycle.budget.spent
    for entry in sorted(Backlog(cycle, profile).entries(), key=lambda each: each.cursor):
        if not (
            has_new_nodes or repelled or any(_depends_on_pods(e.spec) for e in entry.work.pods)
        ):
            continue
        if cycle.budget.spent > spent + _STEPS_FOR_ALL:
            cycle.ignored.add("the newest of the waiting work, of which there is too much")
            break
        with cycle.budget.part(_STEPS_FOR_ONE) as budget:
            own = cycle.afresh(cycle.state)
            own.budget, own.ignored = budget, set()
            try:
                if unit := _unit(entry, own, profile):
                    found[unit] = entry
                    cycle.doubts |= own.doubts
            except InputError:
                work = entry.work
                cycle.ignored.add(f"{work.kind} {work.namespace}/{work.name}, which waits")
    return found


def unblocked(
    work: Mapping[Unit, Entry], before: CycleState, after: CycleState, profile: Profile
) -> Iterator[UnblockedWork]:
    """That which got nodes, and would not have without the change."""
    gainers = {unit: entry.work for unit, entry in work.items() if unit.placed.total()}
    if max(Counter(e.queue for e in gainers.values() if e.queue).values(), default=0) > 1:
        after.doubts.add(SHARED_QUEUE)
    # A plugin answers from the state that it was made for.
    entries = {each.cursor: each for each in Backlog(before, profile).entries()} if gainers else {}
    for unit, each in gainers.items():
        cycle = before.afresh(before.state)
        pod_sets, causes = causes_before_nodes(
            entries.get(work[unit].cursor, work[unit]), cycle, profile
        )
        if causes or NodeCauses(cycle, profile.rules, name_pods=False).of(pod_sets, unit.needed):
            pods = unit.placed.total()
            yield UnblockedWork(
                kind=each.kind,
                namespace=each.namespace,
                name=each.name,
                pods=pods,
                waiting=sum(unit.wanted.values()) - pods,
            )


def _unit(entry: Entry, cycle: CycleState, profile: Profile) -> Unit | None:
    cycle.budget.spend(400)
    pod_sets, causes = causes_before_nodes(entry, cycle, profile)
    if any(each.code != "preempting" for each in causes) or not pod_sets:
        return None
    placement = Placement(cycle.consider(pod_sets), profile.rules)
    # A pod that must be near others may gain from where the evicted ones go.
    if not any(each.spec.pod_affinity or room_at_most(placement, each).any() for each in pod_sets):
        return None
    if entry.work.queue and sum(each.replicas for each in pod_sets) > entry.work.minimum:
        cycle.doubts.add(f"the queue {entry.work.queue} may admit only some pods beyond a minimum")
    needed = max(entry.work.minimum - entry.work.placed, 1)
    return Unit({each: each.replicas for each in pod_sets}, needed)


def _depends_on_pods(spec: PodSpec) -> bool:
    between_pods = spec.pod_affinity or spec.anti_affinity or spec.topology_spread_constraints
    return bool(between_pods or spec.volumes or spec.resource_claims)
