"""Holds pods to one NUMA zone, on the nodes that insist on it."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from schedbus.kinds import NRT, Kind
from schedbus.model.meta import Object, ObjectMeta
from schedbus.model.topology import Attribute
from schedbus.scheduling.capacity import NodeCapacity, Reason
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.framework import Rule
from schedbus.scheduling.pod_set import Assignment, PodSet
from schedbus.scheduling.rules.numa import fingerprint
from schedbus.scheduling.rules.numa.table import ZoneTable
from schedbus.scheduling.rules.numa.zones import ZoneRequest, Zones, requests_by_scope
from schedbus.scheduling.state.cluster import ClusterState

NUMA = Reason("numa", "numa-alignment", "cannot align to one NUMA zone", "NUMA alignment", True)

OLD_ZONES = "some nodes' NUMA zones are not confirmed to reflect their pods"


class NumaAlignment(Rule):
    cause = "fragmentation"
    kinds = (NRT,)
    tables = (ZoneTable,)

    def __init__(self, cycle: CycleState) -> None:
        super().__init__(cycle)
        cycle.require(NRT)
        self._table = cycle.state.table(ZoneTable)
        self._requests = {
            each: each.derived(requests_by_scope)
            for each in cycle.pod_sets
            if self._table.by_name and not each.partial
        }
        self._drawn: dict[int, Zones] = {}
        """The rows whose zones new pods have drawn on."""
        self._admitted: dict[Hashable, tuple[int, Zones]] = {}
        """Many nodes' zones have the same amounts left."""

    def applies_to(self, pod_set: PodSet) -> bool:
        return bool(self._requests.get(pod_set))

    def limit(self, pod_set: PodSet, capacity: NodeCapacity) -> None:
        by_scope, size = self._requests[pod_set], len(self._table.by_name)
        if not self._drawn and self._table.takes_anywhere(by_scope):
            return
        self.cycle.budget.spend(max(map(_size, by_scope.values())) * (10 + size // 100))
        rooms, unsure, unjudged = self._table.verdict(by_scope)
        if np.count_nonzero(capacity.counts[unsure]):
            self.cycle.doubts.add(OLD_ZONES)
        if self._drawn or len(unjudged):
            rooms = np.minimum(rooms, capacity.counts)
            for row in {*self._drawn, *unjudged[rooms[unjudged] > 0].tolist()}:
                rooms[row] = self.room(pod_set, row, int(rooms[row]))
        capacity.limit(rooms, NUMA)

    def room(self, pod_set: PodSet, row: int, wanted: int) -> int:
        zones = self._zones(row)
        return self._admit(pod_set, zones, wanted)[0] if zones else wanted

    def add(self, pod_set: PodSet, row: int, count: int) -> None:
        if (zones := self._zones(row)) and self._takes_from(pod_set, zones):
            self._drawn[row] = self._admit(pod_set, zones, count)[1]

    def repeats(self, assignments: Sequence[Assignment], most: int) -> int:
        found = ((each.pod_set, self._zones(each.row)) for each in assignments)
        return 0 if any(zones and self._takes_from(pods, zones) for pods, zones in found) else most

    def keeps_own_count(self, pod_set: PodSet) -> bool:
        return any(each.takes_any for own in self._requests[pod_set].values() for each in own)

    @classmethod
    def node_objects(
        cls, state: ClusterState, node: str, copy: str
    ) -> Iterator[tuple[Kind[Any], Object]]:
        """Empty zones, from an agent that has seen the copy's pods that pin nothing."""
        if (nrt := state.objects(NRT).get(node)) is None:
            return
        zones = tuple(
            replace(z, resources=tuple(replace(e, available=e.allocatable) for e in z.resources))
            for z in nrt.zones
        )
        pods = fingerprint.hashed_pods(nrt, state.pods_on(copy), state.informer_mode)
        seen = fingerprint.of_pods(
            pod for pod in pods if not fingerprint.is_exclusive(pod, nrt.resource_names)
        )
        attributes = (Attribute(fingerprint.ATTRIBUTE, seen), *nrt.attributes)
        yield NRT, replace(nrt, metadata=ObjectMeta(copy), attributes=attributes, zones=zones)

    def _takes_from(self, pod_set: PodSet, zones: Zones) -> bool:
        return any(each.takes_any for each in self._requests[pod_set][zones.scope])

    def _zones(self, row: int) -> Zones | None:
        return self._drawn.get(row) or self._table.by_name.get(self.cycle.index.names[row])

    def _admit(self, pod_set: PodSet, zones: Zones, wanted: int) -> tuple[int, Zones]:
        requests = self._requests[pod_set][zones.scope]
        if not wanted or not requests:
            return wanted, zones
        key = pod_set, wanted, zones.likeness
        self.cycle.budget.spend(2 * len(zones.available))
        if (found := self._admitted.get(key)) is None:
            # Each round of `admit` leaves some request without its zone.
            rounds = 1 + min(wanted, len(requests) * len(zones.available))
            self.cycle.budget.spend(rounds * _size(requests) * (2 + len(zones.available)))
            found = self._admitted[key] = zones.admit(requests, wanted)
        return found


def _size(requests: Sequence[ZoneRequest]) -> int:
    return sum(1 + len(each.amounts) for each in requests)
