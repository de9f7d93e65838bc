"""An obstacle as a cause: a sentence with its numbers, and what would lift it."""

from collections import Counter
from typing import NamedTuple

from schedbus.model.waiting import Cause
from schedbus.scheduling.capacity import Reason
from schedbus.scheduling.pod_set import total_request
from schedbus.scheduling.solve.explain.obstacles import Obstacle
from schedbus.scheduling.solve.explain.phrases import are_free, listed, number, quantity, some
from schedbus.scheduling.solve.report import total_and_most
from schedbus.scheduling.state.cluster import ClusterState
from schedbus.scheduling.state.nodes import INT64_MAX, Ints
from schedbus.scheduling.state.resources import ResourceTable

_REMEDIES = {
    "nodes": "Open such a node to it, or change its selector, affinity or tolerations.",
    "volumes": "Give it claims that one of those nodes can have.",
    "devices": "Free or add devices that match its claims, or change the claims.",
    "fragmentation": "Make room within one NUMA zone, or ask for less in each pod.",
    "pod-rules": "Relax that rule, move the pods that it counts, or add nodes.",
}


class Supply(NamedTuple):
    """One resource on the nodes that came into question."""

    resource: str
    requested: int
    """By one pod."""
    free: Ints
    total: int
    most: int

    @property
    def room(self) -> int:
        """For how many pods, node by node."""
        return total_and_most(self.free // min(self.requested, INT64_MAX))[0]


def causes_of(obstacle: Obstacle, state: ClusterState, wanted: int) -> list[Cause]:
    """The obstacle's own cause first. `wanted` is how many wait, if that is more than it tried."""
    if not len(state.index):
        return [Cause(code="nodes", message="The cluster has no nodes.", remedy="Add nodes.")]
    if obstacle.cause != "resources":
        return [_by_rules(obstacle)]
    if len(obstacle.needs) > 1:
        return [_of_unlike_pods(obstacle, state)]
    supplies = _supplies(obstacle)
    scarcest = min(supplies, key=lambda each: each.total / each.requested)
    if scarcest.total < scarcest.requested * obstacle.needed:
        return [_too_little(scarcest, wanted, state, obstacle)]
    found = [_scattered(supplies, wanted, state, obstacle)]
    if scarcest.total < scarcest.requested * wanted:
        found.append(_too_little(scarcest, wanted, state, obstacle))
    return found


def amounts_of(obstacle: Obstacle) -> list[Reason]:
    """One reason for each resource that the pods ask for."""
    reasons = (each for each in obstacle.capacity.reasons if each.free is not None)
    return list({each.resource: each for each in reasons if each.requested > 0}.values())


def _supplies(obstacle: Obstacle) -> list[Supply]:
    return [
        Supply(each.resource, each.requested, free, *total_and_most(free))
        for each in amounts_of(obstacle)
        if each.free is not None and len(free := each.free[obstacle.rows])
    ]


def _too_little(supply: Supply, pods: int, state: ClusterState, obstacle: Obstacle) -> Cause:
    name, in_all = supply.resource, supply.requested * pods
    needs = _needs(supply, pods) + (f", {number(name, in_all)} in all" if pods > 1 else "")
    where = f"on the {some(len(supply.free), 'node')} that it may use"
    has = f"Only {are_free(name, supply.total)}" if supply.total else "None is free"
    remedy = _outsized(supply, state, obstacle)
    remedy = remedy or f"Free or add {quantity(name, in_all - supply.total)} there."
    return Cause(code="resources", message=f"{needs}. {has} {where}.", remedy=remedy)


def _scattered(supplies: list[Supply], pods: int, state: ClusterState, obstacle: Obstacle) -> Cause:
    supply = min(supplies, key=lambda each: each.room)
    name, room = supply.resource, supply.room
    opening = f"{_needs(supply, pods)}. {are_free(name, supply.total)}"
    if room >= obstacle.needed:
        tight = {reason.resource for reason, _ in obstacle.reasons()}
        both = listed(quantity(e.resource, e.requested) for e in supplies if e.resource in tight)
        takes = f"for only {obstacle.room}" if obstacle.room else "on no node"
        message = (
            f"Needs {some(pods, 'pod')} of {both}. Enough of each is free, but together {takes}."
        )
    elif room:
        message = f"{opening}, but node by node that is room for only {room}."
    else:
        message = f"{opening}, but at most {number(name, supply.most)} on any node."
    remedy = _outsized(supply, state, obstacle) or "Pack the running pods onto fewer nodes."
    return Cause(code="fragmentation", message=message, remedy=remedy)


def _outsized(supply: Supply, state: ClusterState, obstacle: Obstacle) -> str:
    """The remedy for a pod that none of the nodes could hold."""
    column = state.table(ResourceTable).allocatable.get(supply.resource)
    largest = 0 if column is None else int(column[obstacle.rows].max())
    if largest >= supply.requested:
        return ""
    if not largest:
        return f"None of those nodes has any {supply.resource[:317]}: add one that does."
    most = quantity(supply.resource, largest)
    return f"None of those nodes has more than {most} in all: ask for less, or add a larger one."


def _needs(supply: Supply, pods: int) -> str:
    each = quantity(supply.resource, supply.requested)
    return f"Needs {each}" if pods == 1 else f"Needs {pods} pods of {each}"


def _of_unlike_pods(obstacle: Obstacle, state: ClusterState) -> Cause:
    needs, free = obstacle.needs, state.table(ResourceTable).free
    pods = f"Needs {obstacle.needed} pods of {some(len(needs), 'shape')} at once"
    for name in sorted(total_request(needs)):
        sizes = sorted(each.request.get(name, 0) for each, n in needs.items() for _ in range(n))
        least = sum(sizes[: obstacle.needed])
        total = total_and_most(free[name][obstacle.rows].clip(0))[0] if name in free else 0
        if total < least:
            message = f"{pods}, with {quantity(name, least)}. Only {are_free(name, total)}."
            remedy = f"Free or add {quantity(name, least - total)}."
            return Cause(code="resources", message=message, remedy=remedy)
    message = f"{pods}. Enough is free, but node by node only {obstacle.room} found room."
    remedy = "Pack the running pods onto fewer nodes."
    return Cause(code="fragmentation", message=message, remedy=remedy)


def _by_rules(obstacle: Obstacle) -> Cause:
    nodes: Counter[str] = Counter()
    for reason, count in obstacle.reasons():
        nodes[reason.refusal] += count
    why = listed(f"{phrase} ({some(n, 'node')})" for phrase, n in nodes.items()) if nodes else ""
    which = "in the cluster" if obstacle.cause == "nodes" else "that it may use"
    tried = f"the {some(int(obstacle.rows.sum()), 'node')} {which}"
    if obstacle.room:
        opening = f"Needs {obstacle.needed} pods, and only {obstacle.room} can go on {tried}"
    else:
        opening = f"No pod can go on {tried}"
    message = f"{opening}: {why}." if why else f"{opening}."
    return Cause(code=obstacle.cause, message=message, remedy=_REMEDIES[obstacle.cause])
