"""Which running pods to take off which nodes, so that those that wait have room."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from schedbus.model.labels import selects
from schedbus.model.pod import Pod
from schedbus.model.requests import effective_request
from schedbus.model.waiting import Cause
from schedbus.scheduling.capacity import Reason
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.pod_set import PodSet
from schedbus.scheduling.solve.explain.obstacles import Obstacle, Rules, survey
from schedbus.scheduling.solve.explain.phrases import listed, quantity
from schedbus.scheduling.solve.explain.wording import amounts_of
from schedbus.scheduling.state.cluster import PodsNotLoadedError
from schedbus.scheduling.state.nodes import INT64_MAX, Ints
from schedbus.scheduling.state.resources import ResourceTable
from schedbus.scheduling.work import pod_sets_of

_MOST_MOVES = 4
_NODES_TO_TRY = 8
_DESTINATIONS_TO_SEEK = 3
_PINNED_BY = ("DaemonSet", "Node")


@dataclass(frozen=True)
class _Option:
    """Without these pods, the row takes one more of those that wait."""

    row: int
    pods: Sequence[Pod]
    lacks: Mapping[str, int]


def with_moves(
    cause: Cause, obstacle: Obstacle, open_rows: Ints, cycle: CycleState, rules: Rules
) -> Cause:
    """The cause with a remedy that names pods, if a few would do.

    `open_rows` is the room that all the other rules leave.
    """
    missing = obstacle.needed - obstacle.room
    if missing > _MOST_MOVES:
        return cause
    options = sorted(_options(obstacle, open_rows, cycle), key=lambda each: len(each.pods))
    singles = [each for each in options if len(each.pods) == 1 == missing]
    for option in singles[:_DESTINATIONS_TO_SEEK]:
        if remedy := _move(option, obstacle, cycle, rules):
            return structs.replace(cause, remedy=remedy, in_the_way=[option.pods[0].key])
    pods = [pod for option in options[:missing] for pod in option.pods]
    if len(options) < missing or len(pods) > _MOST_MOVES:
        return cause
    moves = listed(f"{pod.key} off {pod.spec.node_name}" for pod in pods)
    remedy = f"Taking {moves} would make room."
    return structs.replace(cause, remedy=remedy, in_the_way=[pod.key for pod in pods])


def _options(obstacle: Obstacle, open_rows: Ints, cycle: CycleState) -> Iterator[_Option]:
    """On the nodes that are nearest to taking one more."""
    [pod_set], counts, amounts = obstacle.needs, obstacle.capacity.counts, amounts_of(obstacle)
    cycle.budget.spend(len(amounts) * len(counts) // 50)
    curable = np.array([each.curable for each in obstacle.capacity.reasons])
    rows = np.flatnonzero((open_rows > counts) & curable[obstacle.capacity.causes])
    distance = np.zeros(len(rows))
    for each in amounts:
        if each.free is not None:
            distance += (counts[rows] + 1 - each.free[rows] / min(each.requested, INT64_MAX)).clip(
                0
            )
    nearest = rows[np.argsort(distance, kind="stable")[:_NODES_TO_TRY]].tolist()
    names = [cycle.index.names[row] for row in nearest]
    if missing := cycle.state.unloaded(names):
        raise PodsNotLoadedError(missing)
    for row, name in zip(nearest, names, strict=True):
        pods = cycle.state.pods_on(name)
        cycle.budget.spend(15 * len(pods))
        lacks = _lacks(amounts, row, int(counts[row]) + 1, cycle)
        if chosen := _fewest([pod for pod in pods if _may_go(pod, pod_set)], lacks):
            yield _Option(row, chosen, lacks)


def _lacks(amounts: Sequence[Reason], row: int, pods: int, cycle: CycleState) -> dict[str, int]:
    """A reason's free amount stops at nothing, so what the node is overdrawn by is added."""
    lacks, free = {}, cycle.state.table(ResourceTable).free
    for each in amounts:
        if each.free is not None and (short := each.requested * pods - int(each.free[row])) > 0:
            overdrawn = -int(free[each.resource][row]) if each.resource in free else 0
            lacks[each.resource] = short + max(overdrawn, 0)
    return lacks


def _may_go(pod: Pod, waiting: PodSet) -> bool:
    """Not one that is tied to its node, nor one that the waiting pods are like, or need."""
    owner, own = pod.metadata.controller, waiting.component.template.metadata.controller
    if pod.finished or (owner and (owner.kind in _PINNED_BY or owner == own)):
        return False
    labels = pod.metadata.labels
    return not any(selects(term.label_selector, labels) for term in waiting.spec.pod_affinity)


def _fewest(pods: Sequence[Pod], lacks: Mapping[str, int]) -> list[Pod]:
    """Each time the pod that gives most of what is lacking, and of those the least important."""
    left, chosen = dict(lacks), list[Pod]()
    requests = {pod.key: effective_request(pod) | {"pods": 1} for pod in pods}

    def merit(pod: Pod) -> tuple[float, int, float, str]:
        shares = [requests[pod.key].get(name, 0) / amount for name, amount in left.items()]
        return -sum(min(each, 1) for each in shares), pod.spec.priority or 0, sum(shares), pod.key

    while left and len(chosen) < min(len(pods), _MOST_MOVES):
        chosen.append(min((pod for pod in pods if pod not in chosen), key=merit))
        gain = requests[chosen[-1].key]
        left = {name: rest for name, n in left.items() if (rest := n - gain.get(name, 0)) > 0}
    return [] if left else chosen


def _move(option: _Option, obstacle: Obstacle, cycle: CycleState, rules: Rules) -> str:
    """Empty unless another node has room for the pod, and that is no room that the work needs."""
    [pod], [moved] = option.pods, pod_sets_of(option.pods)
    found = survey(replace(cycle, doubts=set(), ignored=set()).consider([moved]), rules, moved, 1)
    rows = np.flatnonzero((found.counts > 0) & (obstacle.capacity.counts == 0))
    if found.obstacles or not len(rows := rows[rows != option.row]):
        return ""
    name = next(iter(option.lacks))
    free = int(cycle.state.table(ResourceTable).free[name][option.row])
    freed = quantity(name, free + (effective_request(pod) | {"pods": 1})[name])
    return (
        f"Moving {pod.key} off {pod.spec.node_name} would leave {freed} free there, "
        f"and {cycle.index.names[rows[0]]} has room for it."
    )
