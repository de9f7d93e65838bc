"""How many fit if lower priorities give way, and which pods would likely be evicted."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from schedbus.kinds.admission import PDB, PRIORITYCLASS
from schedbus.model.estimates import Victim
from schedbus.model.labels import selects
from schedbus.model.pod import Pod
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.framework import Rule
from schedbus.scheduling.pod_set import PodSet
from schedbus.scheduling.solve.margin import room_now
from schedbus.scheduling.solve.placement import Placement
from schedbus.scheduling.state.cluster import ClusterState
from schedbus.scheduling.state.nodes import Ints, Mask

MAX_PREEMPTORS = 8
_MAX_CANDIDATES = 32


def preempting_priority(cycle: CycleState, pod_sets: Iterable[PodSet]) -> int | None:
    """The priority below which pods would give way to all of these. None if no pod can."""
    specs = [each.spec for each in pod_sets if not each.partial]
    if not specs or any(each.preemption_policy == "Never" for each in specs):
        return None
    priority = min(each.priority or 0 for each in specs)
    if priority > 0:
        return priority
    # Every pod has 0 or the value of a class, so most clusters need no look at their pods.
    lower = any(each.value < priority for each in cycle.objects(PRIORITYCLASS).values())
    return priority if lower else None


def likely_victims(
    cycle: CycleState, rules: Sequence[type[Rule]], pod_set: PodSet, priority: int, pods: int
) -> list[Victim]:
    """Whom the scheduler would evict for the first few `pods` that do not fit, in turn."""
    state, names = cycle.state.fork(), cycle.index.names

    def room(on: ClusterState) -> Ints:
        return room_now(Placement(cycle.afresh(on).consider([pod_set]), rules), pod_set)

    needed, at_most = room(state) + 1, room(state.without_priorities_below(priority, cycle.budget))
    lowest = {row: min(state.by_priority(names[row])) for row in _rows(at_most >= needed, state)}
    rows = sorted(lowest, key=lambda row: (lowest[row], row))[:_MAX_CANDIDATES]
    options: dict[int, list[Victim]] = {}
    victims: list[Victim] = []
    for _ in range(min(pods, MAX_PREEMPTORS)):
        options |= _victims_on(cycle, state, {row: needed[row] for row in rows}, priority, room)
        if not options:
            break
        best = min(options, key=lambda row: _harm(options[row]))
        for victim in options.pop(best):
            victims.append(victim)
            state.remove_pod(f"{victim.namespace}/{victim.name}")
        needed[best] += 1
        rows = [best] if at_most[best] >= needed[best] else []
    return victims


def _rows(wanted: Mask, state: ClusterState) -> list[int]:
    names = state.index.names
    return [row for row in np.flatnonzero(wanted).tolist() if state.by_priority(names[row])]


def _victims_on(
    cycle: CycleState,
    state: ClusterState,
    needed: dict[int, int],
    priority: int,
    room: Callable[[ClusterState], Ints],
) -> dict[int, list[Victim]]:
    """Take all lower priorities off these rows, then put back each pod that leaves enough room.

    The rows go in step, so that the rules are asked once for each round and not for each pod.
    """
    if not needed:
        return {}
    state, queues = state.fork(), {}
    for row in needed:
        pods = state.pods_on(cycle.index.names[row])
        lower = [pod for pod in pods if not pod.finished and _priority(pod) < priority]
        cycle.budget.spend(100 * len(lower))
        queues[row] = _in_order_of_reprieve(cycle, lower)
        for pod in lower:
            state.remove_pod(pod.key)
    counts = room(state)
    queues = {row: queue for row, queue in queues.items() if counts[row] >= needed[row]}
    found: dict[int, list[Victim]] = {row: [] for row in queues}
    for turn in range(max(map(len, queues.values()), default=0)):
        tried = {row: queue[turn] for row, queue in queues.items() if turn < len(queue)}
        for pod, _ in tried.values():
            state.add_pod(pod)
        counts = room(state)
        for row, (pod, budget) in tried.items():
            if counts[row] < needed[row]:
                state.remove_pod(pod.key)
                found[row].append(_victim(pod, budget))
    return found


def _in_order_of_reprieve(cycle: CycleState, pods: list[Pod]) -> list[tuple[Pod, str]]:
    """Each pod with the budget that its eviction would break, if any. Those come first."""
    spent: Counter[str] = Counter()
    judged = []
    for pod in sorted(pods, key=lambda pod: (-_priority(pod), _created(pod), pod.key)):
        meta, broken = pod.metadata, ""
        for budget in cycle.objects(PDB).find("namespace", meta.namespace):
            selector = budget.spec.selector
            chooses = selector and (selector.match_labels or selector.match_expressions)
            if not (chooses and meta.labels and selects(selector, meta.labels)):
                continue
            spent[budget.key] += meta.name not in budget.status.disrupted_pods
            if spent[budget.key] > budget.status.disruptions_allowed:
                broken = budget.key
        judged.append((pod, broken))
    return sorted(judged, key=lambda each: not each[1])


def _harm(victims: Sequence[Victim]) -> tuple[float, ...]:
    """The scheduler's order of preference between nodes."""
    if not victims:
        return (-1,)
    highest = max(each.priority for each in victims)
    ages = [
        each.created.timestamp() for each in victims if each.priority == highest and each.created
    ]
    return (
        sum(bool(each.budget) for each in victims),
        highest,
        sum(each.priority + 2**31 for each in victims),
        len(victims),
        -min(ages, default=0),
    )


def _victim(pod: Pod, budget: str) -> Victim:
    return Victim(
        namespace=pod.metadata.namespace,
        name=pod.metadata.name,
        node=pod.spec.node_name,
        priority=_priority(pod),
        created=pod.metadata.creation_timestamp,
        budget=budget,
    )


def _priority(pod: Pod) -> int:
    return pod.spec.priority or 0


def _created(pod: Pod) -> float:
    """It stands in for the start time, which would cost an event for each pod."""
    created = pod.metadata.creation_timestamp
    return created.timestamp() if created else 0
