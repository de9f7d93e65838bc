"""Why successors find no room, and what could make that turn out otherwise."""

from collections.abc import Collection, Iterator, Sequence

from schedbus.model.errors import InputError
from schedbus.model.labels import selects
from schedbus.model.meta import LabelSelector
from schedbus.model.pod import Pod
from schedbus.model.waiting import Cause
from schedbus.scheduling.budget import Budget
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.pod_set import PodSet
from schedbus.scheduling.solve.explain.item import in_order
from schedbus.scheduling.solve.explain.obstacles import Rules
from schedbus.scheduling.solve.explain.on_nodes import NodeCauses
from schedbus.scheduling.solve.margin import room_now
from schedbus.scheduling.solve.placement import Placement
from schedbus.scheduling.solve.preemption import preempting_priority
from schedbus.scheduling.solve.whatif.packing import Packing, Unit

PREEMPTS = "a stranded pod would evict pods of lower priority"
OLD_PODS = "a successor may be placed while pods that its rules count are still to be evicted"

_STEPS_FOR_ONE = 200_000
_STEPS_FOR_ALL = 1_500_000


def causes_of(
    units: Sequence[Unit], packing: Packing, rules: Rules, cycle: CycleState
) -> Iterator[tuple[PodSet, Cause]]:
    """`why`'s main cause for each set that has pods left over, beside all that were placed."""
    spent = cycle.budget.spent
    for unit in units:
        left = {each: n - unit.placed[each] for each, n in unit.wanted.items()}
        short = {each: each.with_replicas(n) for each, n in left.items() if n}
        together = (
            [list(short)] if unit.needed > max(unit.placed.total(), 1) else [[e] for e in short]
        )
        for group in together:
            found, own = [], packing.cycle()
            steps = _STEPS_FOR_ONE if cycle.budget.spent < spent + _STEPS_FOR_ALL else 0
            with cycle.budget.part(steps) as own.budget:
                try:
                    needed = unit.needed - unit.placed.total()
                    found = NodeCauses(own, rules, False).of([short[e] for e in group], needed)
                except InputError:
                    found = [Cause(code="none", message="There are too many to examine each.")]
            unexplained = Cause(code="none", message="It found no room in the order that we tried.")
            yield from ((each, next(iter(in_order(found)), unexplained)) for each in group)


def could_preempt(stranded: Collection[PodSet], packing: Packing, rules: Rules) -> bool:
    cycle, by_priority = packing.cycle(), dict[int, list[PodSet]]()
    for each in stranded:
        if (priority := preempting_priority(cycle, [each])) is not None:
            by_priority.setdefault(priority, []).append(each)
    for priority, pod_sets in by_priority.items():
        state = cycle.state.without_priorities_below(priority, cycle.budget)
        earlier = [each for each in cycle.earlier if (each.pod_set.spec.priority or 0) >= priority]
        for pod_set in pod_sets:
            trial = cycle.afresh(state)
            trial.earlier = earlier
            placement = Placement(trial.consider([pod_set]), rules)
            if room_now(placement, pod_set).any():
                return True
    return False


def count_old_pods(units: Sequence[Unit], gone: Sequence[Pod], budget: Budget) -> bool:
    """Evictions come one by one. Meanwhile the old pods may let a successor go where it could not.

    A spread leaves out the pod's own old self, and the others can only help more pods in.
    """

    by_namespace: dict[str, list[Pod]] = {}
    for pod in gone:
        by_namespace.setdefault(pod.metadata.namespace, []).append(pod)

    def matching(selector: LabelSelector | None, namespace: str) -> int:
        """In one namespace, or in any."""
        pods = by_namespace.get(namespace, []) if namespace else gone
        budget.spend(len(pods))
        return sum(selects(selector, pod.metadata.labels) for pod in pods)

    for unit in units:
        for pod_set, wanted in unit.wanted.items():
            spec, is_short = pod_set.spec, unit.placed[pod_set] < wanted
            for term in spec.pod_affinity:
                looks_abroad = term.namespaces or term.namespace_selector
                if matching(term.label_selector, "" if looks_abroad else pod_set.namespace):
                    return True
            for each in spec.topology_spread_constraints if is_short else ():
                itself = not pod_set.exists and selects(each.label_selector, pod_set.labels)
                is_hard = each.when_unsatisfiable != "ScheduleAnyway"
                if is_hard and matching(each.label_selector, pod_set.namespace) > itself:
                    return True
    return False
