"""The cluster at one moment: its objects, each node's totals, and the rules' tables."""

import copy
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any, Self, TypeVar

import numpy as np

from schedbus.kinds import NODE, POD, Kind
from schedbus.model.meta import Object
from schedbus.model.node import Node, Totals
from schedbus.model.pod import Pod
from schedbus.model.requests import effective_request
from schedbus.model.reservations import stand_in
from schedbus.scheduling.budget import Budget
from schedbus.scheduling.state.nodes import NOWHERE, NodeIndex
from schedbus.scheduling.state.objects import ObjectStore
from schedbus.scheduling.state.table import Changes, Table

T = TypeVar("T", bound=Object)
TableT = TypeVar("TableT", bound=Table)

_NO_PODS = Totals()


class PodsNotLoadedError(Exception):
    """Load the pods of these nodes, and try again."""

    def __init__(self, nodes: Sequence[str], *, of_all: bool = False) -> None:
        self.nodes = nodes
        self.of_all = of_all
        """The other nodes' pods are needed too, and happen to be there."""


class ClusterState:
    """Changing it is cheap: the index and the tables catch up when they are next read."""

    def __init__(
        self, kinds: Iterable[Kind[Any]], tables: Iterable[type[Table]], *, lazy_pods: bool = False
    ) -> None:
        """With `lazy_pods` the owner sets totals, and loads pods only where they are needed."""
        self.totals: dict[str, Totals] = {}
        """By node name, whether or not there is such a node."""
        self.informer_mode = "shared"
        self.nominated: Sequence[Pod] = ()
        """The pods that wait for a node on which they have preempted others."""
        self.reserved: Mapping[str, Mapping[str, int]] = {}
        """By a reservation's key, the nodes' `Totals.reserved` added up. Forks share it."""
        self.fulfilled: frozenset[str] = frozenset()
        """The UIDs of the reservations whose pods have all been bound, even if some have gone."""
        self.revision = 0
        """Rises with every change."""
        self._stores = {kind.name: ObjectStore(kind) for kind in (POD, NODE, *kinds)}
        self._tables = {table: table() for table in tables}
        self._tables_shared = False
        self._index = NodeIndex(())
        self._loaded: set[str] | None = set() if lazy_pods else None
        self._changed_nodes: dict[str, None] = {}
        self._changed_objects: dict[str, dict[str, Any]] = {}
        self._moved = False
        self._respecified: dict[str, Node] = {}
        """The nodes that differ from the index's, though not in their labels."""
        self._removed: dict[str, Pod] = {}
        self._by_priority: dict[str, tuple[Totals, dict[int, Totals]]] = {}
        """Shared with forks. An entry holds for as long as its totals are the node's own."""

    def fork(self) -> Self:
        """A state that changes apart from this one. Another thread may have it."""
        self.settle()
        self._tables_shared = True
        other = copy.copy(self)
        other.totals, other._removed = dict(self.totals), dict(self._removed)
        other._stores = {name: store.fork() for name, store in self._stores.items()}
        other._loaded = copy.copy(self._loaded)
        other._changed_nodes, other._changed_objects, other._respecified = {}, {}, {}
        return other

    def objects(self, kind: Kind[T]) -> ObjectStore[T]:
        return self._stores[kind.name]

    @property
    def index(self) -> NodeIndex:
        if self._moved:
            old, self._index = self._index, NodeIndex(self.objects(NODE).values())
            sources = np.array([old.rows.get(n, NOWHERE) for n in self._index.names], np.int64)
            for table in self._own_tables():
                table.rearrange(sources)
        elif self._respecified:
            self._index = self._index.with_specs_of(self._respecified.values())
        self._moved = False
        if self._respecified:
            self._respecified = {}
        return self._index

    def table(self, table: type[TableT]) -> TableT:
        self.settle()
        return self._tables[table]  # type: ignore[return-value]

    def totals_of(self, node: str) -> Totals:
        return self.totals.get(node, _NO_PODS)

    def pods_on(self, node: str) -> Collection[Pod]:
        """Finished ones included."""
        if self.unloaded([node]):
            raise PodsNotLoadedError([node])
        return self.objects(POD).find("node", node)

    def pods(self) -> ObjectStore[Pod]:
        """The bound pods of every node. There may be some of nodes that do not exist."""
        if missing := self.unloaded(self.objects(NODE)):
            raise PodsNotLoadedError(missing, of_all=True)
        return self.objects(POD)

    def by_priority(self, node: str) -> Mapping[int, Totals]:
        """A node's totals, split by its pods' priority."""
        totals, known = self.totals_of(node), self._by_priority.get(node)
        if known is None or known[0] is not totals:
            parts: dict[int, Totals] = {}
            for pod in self.pods_on(node):
                if not pod.finished:
                    priority = pod.spec.priority or 0
                    parts[priority] = _sum([parts.get(priority, _NO_PODS), _totals_of(pod)])
            known = self._by_priority[node] = totals, parts
        return known[1]

    def without_priorities_below(self, priority: int, budget: Budget) -> Self:
        """A fork to read, in which those pods have been evicted."""
        self.pods()
        other = self.fork()
        other._by_priority = {}
        other.objects(POD).visible = lambda pod: (pod.spec.priority or 0) >= priority
        for name in self.index.names:
            known = self._by_priority.get(name)
            fresh = known is not None and known[0] is self.totals_of(name)
            budget.spend(2 if fresh else 30 * self.totals_of(name).requested.get("pods", 0))
            parts = self.by_priority(name)
            if min(parts, default=priority) < priority:
                budget.spend(30)
                other._set_totals(name, _sum(v for key, v in parts.items() if key >= priority))
        return other

    def set_nominated(self, pods: Sequence[Pod]) -> None:
        if list(pods) != list(self.nominated):
            self.nominated = pods
            self.revision += 1

    def put(self, kind: Kind[T], key: str, obj: T | None) -> list[str]:
        """Store or remove an object other than a pod. Returns the nodes that this changes."""
        store = self.objects(kind)
        old = store.set(key, obj)
        self.revision += 1
        self._changed_objects.setdefault(kind.name, {}).setdefault(key, old)
        if isinstance(old, Node) and isinstance(obj, Node):
            self._moved |= old.metadata.labels != obj.metadata.labels
            if (old.spec, old.status.declared_features) != (obj.spec, obj.status.declared_features):
                self._respecified[key] = obj
        elif isinstance(old or obj, Node):
            self._moved = True
        nodes = store.nodes_of(old) + store.nodes_of(obj)
        self._changed_nodes.update(dict.fromkeys(nodes))
        return nodes

    def add_node(self, node: Node) -> None:
        self.put(NODE, node.key, node)

    def add_empty_node(self, node: Node) -> None:
        """One that is known to have no pods, so that none have to be loaded."""
        self.add_node(node)
        self.load_pods(node.key, ())

    def remove_node(self, name: str) -> None:
        """Its pods stay bound to its name, as they do in Kubernetes, and count for nothing."""
        self.put(NODE, name, None)

    def add_pod(self, pod: Pod) -> None:
        """Add a bound pod, in place of any with its name."""
        self.add_pods([pod])

    def add_pods(self, pods: Sequence[Pod]) -> None:
        self.remove_pods([pod.key for pod in pods])
        for pod in pods:
            self.objects(POD).set(pod.key, pod)
            if (old := self._removed.get(pod.key)) and old.spec.node_name == pod.spec.node_name:
                del self._removed[pod.key]
        self._count(pods, 1)

    def remove_pod(self, key: str) -> None:
        self.remove_pods([key])

    def remove_pods(self, keys: Iterable[str]) -> None:
        store = self.objects(POD)
        pods = [pod for key in keys if key in store and (pod := store.set(key, None))]
        self._count(pods, -1)
        for pod in pods:
            self._removed.setdefault(pod.key, pod)

    def evicted(self) -> list[Pod]:
        """The pods that were taken out of this state, and that other objects may still name."""
        return [*self._removed.values(), *self.objects(POD).hidden()]

    def set_informer_mode(self, mode: str) -> None:
        if mode != self.informer_mode:
            self.informer_mode = mode
            self._changed_nodes.update(dict.fromkeys(self.objects(NODE)))

    def set_totals(self, node: str, totals: Totals | None) -> None:
        """Note that a node's pods have changed, without loading them."""
        self._set_totals(node, totals)
        if self._loaded:
            self._loaded.discard(node)

    def unloaded(self, nodes: Iterable[str]) -> list[str]:
        loaded = self._loaded
        return [] if loaded is None else [name for name in nodes if name not in loaded]

    def load_pods(self, node: str, pods: Sequence[Pod]) -> None:
        """Supply the pods that a node's totals already count."""
        store, new = self.objects(POD), {pod.key: pod for pod in pods}
        for key in {pod.key for pod in store.find("node", node)} - new.keys():
            store.set(key, None)
        for key, pod in new.items():
            if store.get(key) != pod:
                store.set(key, pod)
        if self._loaded is not None:
            self._loaded.add(node)

    def unload_pods(self) -> None:
        self.objects(POD).clear()
        self._loaded = set()
        self._by_priority = {}

    @property
    def settled(self) -> bool:
        return not (self._changed_nodes or self._changed_objects)

    def settle(self, at_most: int | None = None) -> None:
        """Tell the tables of the changes, or of `at_most` nodes and as many of each kind."""
        if self.settled:
            return
        nodes, tables = list(islice(self._changed_nodes, at_most)), self._own_tables()
        rows = self.index.rows
        if missing := [
            name
            for name in self.unloaded(nodes)
            if name in rows and any(table.reads_pods(self, name) for table in tables)
        ]:
            raise PodsNotLoadedError(missing)
        for name in nodes:
            del self._changed_nodes[name]
        objects = {
            kind: {key: changed.pop(key) for key in list(islice(changed, at_most))}
            for kind, changed in self._changed_objects.items()
        }
        self._changed_objects = {k: left for k, left in self._changed_objects.items() if left}
        for table in tables:
            table.update(self, Changes(nodes, objects))

    def _own_tables(self) -> list[Table]:
        if self._tables_shared:
            self._tables = {key: table.copy() for key, table in self._tables.items()}
            self._tables_shared = False
        return list(self._tables.values())

    def _count(self, pods: Iterable[Pod], sign: int) -> None:
        changes: dict[str, list[Totals]] = {}
        for pod in pods:
            changes.setdefault(pod.spec.node_name, []).append(_totals_of(pod, sign))
        for node, parts in changes.items():
            self._set_totals(node, _sum([self.totals_of(node), *parts]))

    def _set_totals(self, node: str, totals: Totals | None) -> None:
        self.revision += 1
        self._changed_nodes[node] = None
        before, after = self.totals_of(node).reserved, totals.reserved if totals else {}
        if before != after:
            self._count_reserved(before, after)
        if totals:
            self.totals[node] = totals
        else:
            self.totals.pop(node, None)

    def _count_reserved(self, before: Mapping[str, int], after: Mapping[str, int]) -> None:
        reserved = dict(self.reserved)
        for text in before.keys() | after.keys():
            key, change = text.partition(" ")[0], after.get(text, 0) - before.get(text, 0)
            if counts := _added([reserved.pop(key, {}), {text: change}]):
                reserved[key] = counts
        self.reserved = reserved


def _totals_of(pod: Pod, sign: int = 1) -> Totals:
    reserved = {text: sign} if (text := stand_in(pod)) else {}
    if pod.finished:
        return Totals(reserved=reserved)
    requested = {name: sign * amount for name, amount in effective_request(pod).items()}
    return Totals(requested | {"pods": sign}, sign * bool(pod.spec.anti_affinity), reserved)


def _sum(parts: Iterable[Totals]) -> Totals:
    every = list(parts)
    return Totals(
        _added([each.requested for each in every]),
        sum([each.repelling for each in every]),
        _added([each.reserved for each in every]),
    )


def _added(parts: Iterable[Mapping[str, int]]) -> dict[str, int]:
    total: dict[str, int] = {}
    for each in parts:
        for name, amount in each.items():
            total[name] = total.get(name, 0) + amount
    return {name: amount for name, amount in total.items() if amount}
