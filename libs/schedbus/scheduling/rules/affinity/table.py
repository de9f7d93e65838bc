"""The running pods' anti-affinity terms, which every new pod has to respect."""

import copy
from dataclasses import dataclass, replace
from typing import Self

import msgspec

from schedbus.model.pod import PodAffinityTerm
from schedbus.scheduling.state.cluster import ClusterState
from schedbus.scheduling.state.nodes import Ints
from schedbus.scheduling.state.table import Changes, Table


@dataclass(frozen=True)
class RunningTerm:
    """One term that pods of one namespace have, and the nodes with such a pod."""

    namespace: str
    term: PodAffinityTerm
    nodes: set[str]


class AntiAffinityTable(Table):
    def __init__(self) -> None:
        self.terms: dict[bytes, RunningTerm] = {}
        self._keys_on: dict[str, set[bytes]] = {}

    def reads_pods(self, state: ClusterState, node: str) -> bool:
        return state.totals_of(node).repelling > 0

    def update(self, state: ClusterState, changes: Changes) -> None:
        for name in changes.nodes:
            for key in self._keys_on.pop(name, ()):
                self.terms[key].nodes.remove(name)
                if not self.terms[key].nodes:
                    del self.terms[key]
            if name in state.index.rows and self.reads_pods(state, name):
                self._add(state, name)

    def rearrange(self, sources: Ints) -> None:
        """Nothing here goes by row."""

    def copy(self) -> Self:
        other = copy.copy(self)
        other.terms = {key: replace(each, nodes={*each.nodes}) for key, each in self.terms.items()}
        other._keys_on = dict(self._keys_on)
        return other

    def _add(self, state: ClusterState, node: str) -> None:
        for pod in state.pods_on(node):
            for term in () if pod.finished else pod.spec.anti_affinity:
                namespace = pod.metadata.namespace
                key = msgspec.json.encode((namespace, term))
                self.terms.setdefault(key, RunningTerm(namespace, term, set())).nodes.add(node)
                self._keys_on.setdefault(node, set()).add(key)
