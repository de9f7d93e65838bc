"""Which nodes can reach a volume.

Thousands of local volumes each have a set of nodes of their own, and those sets are compared and
used as keys. So a set is an integer here, with a bit for each row.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from operator import or_

import msgspec
import numpy as np

from schedbus.kinds.storage import CSINODE
from schedbus.model.labels import satisfies
from schedbus.model.meta import LabelSelector, Requirement
from schedbus.model.storage import NodeDriver, PersistentVolume, StorageClass
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.memo import cached_property
from schedbus.scheduling.state.nodes import Mask

NodeSet = int

_ZONE_LABELS = {
    f"{prefix}.kubernetes.io/{level}": f"topology.kubernetes.io/{level}"
    for prefix in ("topology", "failure-domain.beta")
    for level in ("zone", "region")
}
"""Each label, and the one that stands in for it on a node that lacks it."""


def union(sets: Iterable[NodeSet]) -> NodeSet:
    return reduce(or_, sets, 0)


def as_set(mask: Mask) -> NodeSet:
    return int.from_bytes(np.packbits(mask, bitorder="little").tobytes(), "little")


def rows_in(nodes: NodeSet) -> list[int]:
    if nodes.bit_count() == 1:
        return [nodes.bit_length() - 1]
    packed = np.frombuffer(nodes.to_bytes((nodes.bit_length() + 7) // 8, "little"), np.uint8)
    rows: list[int] = np.flatnonzero(np.unpackbits(packed, bitorder="little")).tolist()
    return rows


def node_drivers(cycle: CycleState, driver: str) -> dict[int, NodeDriver]:
    """By row, what the nodes that have a driver say of it."""
    rows, nodes = cycle.index.rows, cycle.objects(CSINODE)
    cycle.budget.spend(len(nodes))
    return {
        rows[name]: each
        for name, node in nodes.items()
        for each in node.spec.drivers or ()
        if each.name == driver and name in rows
    }


class Topology:
    def __init__(self, cycle: CycleState) -> None:
        self._cycle = cycle
        self.everywhere: NodeSet = (1 << len(cycle.index)) - 1
        self._by_label: dict[str, dict[str | None, NodeSet]] = {}
        self._by_affinity: dict[bytes, NodeSet] = {}

    def affinity(self, volume: PersistentVolume) -> NodeSet:
        required = volume.spec.node_affinity.required if volume.spec.node_affinity else None
        if required is None:
            return self.everywhere
        key = msgspec.json.encode(required)
        if key not in self._by_affinity:
            # The scheduler matches labels alone, so `matchFields` holds on every node.
            self._by_affinity[key] = union(
                self._matching(term.match_expressions)
                for term in required.node_selector_terms
                if term.match_expressions or term.match_fields
            )
        return self._by_affinity[key]

    def zones(self, volume: PersistentVolume) -> NodeSet:
        """By the volume's own zone and region labels. A node that has no such label passes."""
        nodes = self.everywhere
        for key, stand_in in _ZONE_LABELS.items():
            values = [each.strip() for each in volume.metadata.labels.get(key, "").split("__")]
            if all(values):
                by_stand_in = self._lacking(key) & self._having(stand_in, values)
                nodes &= self._having(key, values) | by_stand_in | self._zoneless
        return nodes

    def allowed(self, storage_class: StorageClass) -> NodeSet:
        terms = [each.match_label_expressions for each in storage_class.allowed_topologies]
        tests = ([Requirement(each.key, "In", each.values) for each in term] for term in terms)
        return union(map(self._matching, filter(None, tests))) if terms else self.everywhere

    def selected(self, selector: LabelSelector | None) -> NodeSet:
        if selector is None:
            return 0
        tests = [Requirement(key, "In", (value,)) for key, value in selector.match_labels.items()]
        return self._matching([*tests, *selector.match_expressions])

    def segment(self, row: int, keys: Sequence[str]) -> NodeSet:
        """The nodes that have the same values for these labels as this one."""
        labels, nodes = self._cycle.index.nodes[row].metadata.labels, self.everywhere
        for key in keys:
            nodes &= self._values(key)[labels.get(key)]
        return nodes

    @cached_property
    def _zoneless(self) -> NodeSet:
        return self._matching([Requirement(key, "DoesNotExist") for key in _ZONE_LABELS])

    def _matching(self, tests: Iterable[Requirement]) -> NodeSet:
        nodes = self.everywhere
        for test in tests:
            if test.operator == "In":
                nodes &= self._having(test.key, test.values)
                continue
            by_value = self._values(test.key)
            self._cycle.budget.spend(len(by_value) * (1 + len(test.values) // 50))
            nodes &= union(
                found
                for value, found in by_value.items()
                if satisfies(test, {} if value is None else {test.key: value})
            )
        return nodes

    def _having(self, key: str, values: Sequence[str]) -> NodeSet:
        self._cycle.budget.spend(2 + len(values))
        return union(self._values(key).get(each, 0) for each in values)

    def _lacking(self, key: str) -> NodeSet:
        return self._values(key).get(None, 0)

    def _values(self, key: str) -> Mapping[str | None, NodeSet]:
        if key not in self._by_label:
            self._cycle.budget.spend(len(self._cycle.index))
            found = self._by_label[key] = {}
            for row, node in enumerate(self._cycle.index.nodes):
                value = node.metadata.labels.get(key)
                found[value] = found.get(value, 0) | 1 << row
        return self._by_label[key]
