"""Which nodes a job is meant for."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from schedbus.model.estimates import Component
from schedbus.model.node import Node
from schedbus.model.pod import PodSpec
from schedbus.model.requests import with_default_requests
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.framework import Profile
from schedbus.scheduling.pod_set import PodSet
from schedbus.scheduling.rules.node_selection import NodeSelection, misfit
from schedbus.scheduling.rules.resources import NodeResources
from schedbus.scheduling.solve.placement import Placement
from schedbus_reconciler.broadcastjob.pods import Member

# A job is meant for a node whatever runs there now, so the rules between pods are left out.
_PROFILE = Profile(admission=[], rules=[NodeSelection, NodeResources])
_JOBS_REMEMBERED = 256


def fits(spec: PodSpec, node: Node) -> bool:
    return bool(Fleet({node.key: node}).could_hold(spec))


def fit_of_each(spec: PodSpec, nodes: Sequence[Node | None]) -> list[bool]:
    """There may be several versions of one node. All are judged in bulk but the earlier ones."""
    last = {node.key: node for node in nodes if node}
    held = Fleet(last).could_hold(spec)
    return [
        node is not None and (node.key in held if last[node.key] is node else fits(spec, node))
        for node in nodes
    ]


class Fleet:
    """The nodes at one moment, with the answers already worked out from them."""

    def __init__(self, nodes: Mapping[str, Node]) -> None:
        self.nodes = nodes
        self._state = _PROFILE.new_state()
        for node in nodes.values():
            self._state.add_node(node)
        self._fitting: dict[str, tuple[PodSpec, frozenset[str]]] = {}

    def could_hold(self, spec: PodSpec) -> frozenset[str]:
        """The nodes that could hold the pod if they held no other."""
        pod_set = PodSet(Component(), with_default_requests(spec))
        cycle = CycleState(self._state, pod_sets=[pod_set])
        counts = Placement(cycle, _PROFILE.rules).capacity(pod_set).counts
        return frozenset(cycle.index.names[row] for row in np.flatnonzero(counts).tolist())

    def fitting(self, job_uid: str, spec: PodSpec) -> frozenset[str]:
        known = self._fitting.pop(job_uid, None)
        if known is None or known[0] != spec:
            known = spec, self.could_hold(spec)
        self._fitting[job_uid] = known
        if len(self._fitting) > _JOBS_REMEMBERED:
            del self._fitting[next(iter(self._fitting))]
        return known[1]

    def desired(self, job_uid: str, spec: PodSpec, members: Iterable[Member]) -> set[str]:
        """The nodes that the job wants. One with a pod is judged by that pod."""
        fitting = self.fitting(job_uid, spec)
        kept: set[str] = set()
        lost: set[str] = set()
        for member in members:
            stays = keeps(member, self.nodes.get(member.node), template_fits=member.node in fitting)
            (kept if stays else lost).add(member.node)
        return kept | (fitting - lost)


def keeps(member: Member, node: Node | None, *, template_fits: bool) -> bool:
    """Whether a pod keeps its node in the job."""
    if node is None or member.pod is None:
        return template_fits
    if member.terminating:
        return True
    if not template_fits:
        return fits(member.pod.spec, node)
    if member.state != "active" or not (node.spec.taints or node.spec.unschedulable):
        return True
    # Admission can add requests and selectors, and would add them to each replacement too. It
    # takes no toleration away, so only a taint or a cordon shows that a new pod would do better.
    return misfit(PodSpec(tolerations=member.pod.spec.tolerations), node) is None
