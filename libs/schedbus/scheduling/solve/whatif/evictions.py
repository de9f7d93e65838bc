"""Cordons nodes on paper, and works out what becomes of their pods."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cache

import msgspec
import numpy as np
from msgspec.structs import replace

from schedbus.kinds import NODE
from schedbus.model.estimates import Component
from schedbus.model.meta import ObjectMeta
from schedbus.model.node import CORDON, NodeSpec
from schedbus.model.pod import Pod, PodTemplate
from schedbus.model.volcano import group_key
from schedbus.scheduling.budget import Budget
from schedbus.scheduling.capacity import NodeCapacity, Reason
from schedbus.scheduling.framework import Rule
from schedbus.scheduling.pod_set import Assignment, PodSet
from schedbus.scheduling.state.cluster import ClusterState, PodsNotLoadedError
from schedbus.scheduling.state.nodes import Ints, NodeIndex
from schedbus.scheduling.work import shared_labels, unbound

COMES_BACK = "some pods tolerate a cordon, so the scheduler may put them on a drained node"

_TIED_TO_A_NODE = ("DaemonSet", "Node", "BroadcastJob")
_DRAINED = Reason("drain", "drained", "being drained")


@dataclass
class Evicted:
    successors: dict[PodSet, list[Pod]] = field(default_factory=dict)
    """The pods that controllers would make, each set with those that it replaces."""
    lost: list[Pod] = field(default_factory=list)
    terminating: list[Pod] = field(default_factory=list)
    """Their successors exist already."""

    @property
    def pods(self) -> list[Pod]:
        """Those for which an eviction is asked."""
        return [*(pod for pods in self.successors.values() for pod in pods), *self.lost]


def drain(state: ClusterState, names: Collection[str], budget: Budget) -> Evicted:
    """The nodes stay, as they do in a cluster: a spread goes on counting their domains."""
    if missing := state.unloaded(names):
        raise PodsNotLoadedError(missing)
    evicted, alike = Evicted(), dict[bytes, list[Pod]]()
    for name in sorted(names):
        node, pods = state.objects(NODE)[name], sorted(state.pods_on(name), key=lambda p: p.key)
        budget.spend(20 + 40 * len(pods))
        taints = node.spec.taints if CORDON in node.spec.taints else (*node.spec.taints, CORDON)
        state.add_node(replace(node, spec=NodeSpec(unschedulable=True, taints=taints)))
        going = [pod for pod in pods if not (pod.finished or _is_tied(pod))]
        state.remove_pods([pod.key for pod in going])
        for pod in going:
            if pod.metadata.deletion_timestamp:
                evicted.terminating.append(pod)
            elif pod.metadata.controller:
                alike.setdefault(_lineage(pod), []).append(pod)
            else:
                evicted.lost.append(pod)
    evicted.successors = {_successors(pods): pods for pods in alike.values()}
    return evicted


def keeping_off(names: Collection[str]) -> type[Rule]:
    """A rule for the pods that a cordon does not stop."""

    @cache
    def rows_in(index: NodeIndex) -> Ints:
        return np.array([index.rows[name] for name in names], np.int64)

    class Drained(Rule):
        def limit(self, pod_set: PodSet, capacity: NodeCapacity) -> None:
            rows = rows_in(self.cycle.index)
            if capacity.counts[rows].any():
                self.cycle.doubts.add(COMES_BACK)
                capacity.exclude(rows, np.zeros_like(rows), [_DRAINED])

        def repeats(self, assignments: Sequence[Assignment], most: int) -> int:
            return most

    return Drained


def _is_tied(pod: Pod) -> bool:
    owner = pod.metadata.controller
    return owner is not None and owner.kind in _TIED_TO_A_NODE


def _lineage(pod: Pod) -> bytes:
    meta = pod.metadata
    whose = meta.namespace, meta.controller and meta.controller.uid, group_key(meta)
    return msgspec.json.encode((whose, shared_labels(pod), unbound(pod)))


def _successors(pods: Sequence[Pod]) -> PodSet:
    """New pods, so they get claims of their own from their templates."""
    meta, spec = pods[0].metadata, unbound(pods[0])
    template = PodTemplate(ObjectMeta(labels=meta.labels, annotations=meta.annotations), spec)
    component = Component(
        name=meta.name,
        namespace=meta.namespace,
        template=template,
        replicas=len(pods),
        admitted=True,
    )
    return PodSet(component, spec)
