"""What an estimate needs to know of every node, kept up to date one node at a time."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import msgspec
import numpy as np

from schedbus.model.node import Node, Totals
from schedbus.model.pod import Pod, PodAffinityTerm
from schedbus.model.quantity import readable_amounts
from schedbus.model.topology import NodeResourceTopology
from schedbus.scheduling.layout import INT64_MAX, NOWHERE, Ints, Layout, rearranged
from schedbus.scheduling.rules.numa.freshness import usable_zones
from schedbus.scheduling.rules.numa.zones import must_align
from schedbus.scheduling.zone_table import ZoneTable


@dataclass(frozen=True)
class NodeFacts:
    node: Node
    totals: Totals = field(default_factory=Totals)
    nrt: NodeResourceTopology | None = None
    pods: Sequence[Pod] = ()
    """All its bound pods if `needs_pods`; otherwise they may be left out."""


def needs_pods(totals: Totals, nrt: NodeResourceTopology | None) -> bool:
    """Whether a node's pods bear on every estimate, beyond what they request."""
    return totals.repelling > 0 or (nrt is not None and must_align(nrt))


@dataclass(frozen=True)
class Repulsion:
    """One anti-affinity term of running pods, and the nodes that have such a pod."""

    namespace: str
    term: PodAffinityTerm
    nodes: set[str]


class NodeTable:
    def __init__(self) -> None:
        self.layout = Layout(())
        self.free: dict[str, Ints] = {}
        """By resource and row: allocatable less requested, never below zero."""
        self.zones = ZoneTable()
        self.repulsions: dict[bytes, Repulsion] = {}
        self._repulsions_on: dict[str, set[bytes]] = {}

    def arrange(self, nodes: Mapping[str, Node | None]) -> None:
        """Give these nodes their rows; None stands for one that is gone. A new row has no room.

        This may touch every row, so do it once before a series of updates.
        """
        if not any(self._moves_layout(name, node) for name, node in nodes.items()):
            return
        old = self.layout
        kept = [node for node in old.nodes if node.metadata.name not in nodes]
        self.layout = Layout(kept + [node for node in nodes.values() if node])
        sources = np.array([old.rows.get(name, NOWHERE) for name in self.layout.names], np.int64)
        columns = {name: rearranged(column, sources) for name, column in self.free.items()}
        self.free = {name: column for name, column in columns.items() if column.any()}
        self.zones.rearrange(sources)
        for name in nodes.keys() - self.layout.rows.keys():
            self.zones.by_name.pop(name, None)
            self._set_repulsions(name, ())

    def update(self, changes: Mapping[str, NodeFacts | None], informer_mode: str) -> None:
        """Take in the nodes that changed. None stands for one that is gone."""
        self.arrange({name: facts.node if facts else None for name, facts in changes.items()})
        for name, facts in changes.items():
            if facts is None:
                continue
            row, zones = self.layout.rows[name], None
            self._set_free(row, facts)
            self._set_repulsions(name, facts.pods)
            if facts.nrt is not None and must_align(facts.nrt):
                zones = usable_zones(facts.nrt, facts.pods, informer_mode)
            self.zones.set(name, row, zones)

    def copy(self) -> "NodeTable":
        """A table that later updates of this one leave alone."""
        other = copy.copy(self)
        other.free = {name: column.copy() for name, column in self.free.items()}
        other.zones = self.zones.copy()
        other.repulsions = {
            key: Repulsion(each.namespace, each.term, set(each.nodes))
            for key, each in self.repulsions.items()
        }
        other._repulsions_on = dict(self._repulsions_on)
        return other

    def _moves_layout(self, name: str, new: Node | None) -> bool:
        row = self.layout.rows.get(name)
        if row is None or new is None:
            return (row is None) != (new is None)
        old = self.layout.nodes[row]
        return old is not new and (old.spec, old.metadata.labels) != (new.spec, new.metadata.labels)

    def _set_free(self, row: int, facts: NodeFacts) -> None:
        allocatable = readable_amounts(facts.node.status.allocatable)
        for name in allocatable.keys() - self.free.keys():
            self.free[name] = np.zeros(len(self.layout), dtype=np.int64)
        for name, column in self.free.items():
            free = allocatable.get(name, 0) - facts.totals.requested.get(name, 0)
            column[row] = min(max(free, 0), INT64_MAX)

    def _set_repulsions(self, name: str, pods: Sequence[Pod]) -> None:
        for key in self._repulsions_on.pop(name, ()):
            self.repulsions[key].nodes.remove(name)
            if not self.repulsions[key].nodes:
                del self.repulsions[key]
        for pod in pods:
            for term in () if pod.finished else pod.spec.anti_affinity:
                namespace = pod.metadata.namespace
                key = msgspec.json.encode((namespace, term))
                self.repulsions.setdefault(key, Repulsion(namespace, term, set())).nodes.add(name)
                self._repulsions_on.setdefault(name, set()).add(key)
