"""The PodDisruptionBudgets at which a drain would stop for good.

A drain retries a refused eviction, and a budget recovers as successors become ready. So a tight
budget only slows it down, unless it allows nothing or some pods get no successor.
"""

from collections import Counter
from collections.abc import Collection, Iterator

from schedbus.kinds.admission import PDB
from schedbus.model.admission import PodDisruptionBudget
from schedbus.model.labels import selects
from schedbus.model.pod import Pod
from schedbus.model.whatif import BlockingBudget
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.solve.explain.phrases import some
from schedbus.scheduling.solve.whatif.evictions import Evicted


def blocking_budgets(
    evicted: Evicted, for_good: Collection[str], cycle: CycleState
) -> Iterator[BlockingBudget]:
    """`for_good` has the keys of the pods that get no running successor."""
    covered: dict[str, list[list[Pod]]] = {}
    guards: Counter[str] = Counter()
    for alike in [*evicted.successors.values(), *([pod] for pod in evicted.lost)]:
        meta = alike[0].metadata
        for budget in cycle.objects(PDB).find("namespace", meta.namespace):
            cycle.budget.spend(2 * len(alike))
            if pods := [pod for pod in alike if _guards(budget, pod)]:
                covered.setdefault(budget.key, []).append(pods)
                guards.update(pod.key for pod in pods)
    for key, groups in sorted(covered.items()):
        budget, keys = cycle.objects(PDB)[key], [pod.key for pods in groups for pod in pods]
        allowed, gone = budget.status.disruptions_allowed, sum(each in for_good for each in keys)
        if twice := next((each for each in keys if guards[each] > 1), ""):
            reason = f"another budget selects {twice} too, and such a pod cannot be evicted"
        elif allowed <= 0:
            reason = "it allows no disruption"
        elif gone > allowed:
            reason = f"it allows {some(allowed, 'disruption')}, and {gone} pods would not come back"
        else:
            if gone == allowed < len(keys) and len(groups) > 1:
                cycle.doubts.add(f"{key} blocks unless the pods that do not come back go last")
            continue
        if not twice and _has_unready_pods(budget, len(keys), cycle):
            cycle.doubts.add(f"some pods of {key} are not ready, and it may let those go")
        meta = budget.metadata
        yield BlockingBudget(
            namespace=meta.namespace, name=meta.name, pods=len(keys), allowed=allowed, reason=reason
        )


def _has_unready_pods(budget: PodDisruptionBudget, evicted: int, cycle: CycleState) -> bool:
    """Readiness is not on the bus, so only the budget's own count can tell."""
    if budget.status.current_healthy >= budget.status.expected_pods:
        return False
    staying = cycle.selected_pods(budget.spec.selector, [budget.metadata.namespace])
    running = sum(pod.status.phase == "Running" for _, pod in staying)
    return budget.status.current_healthy < running + evicted


def _guards(budget: PodDisruptionBudget, pod: Pod) -> bool:
    """A pod that has not started is evicted without a look at any budget."""
    return pod.status.phase != "Pending" and selects(budget.spec.selector, pod.metadata.labels)
