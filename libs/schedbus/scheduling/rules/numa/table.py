"""The NUMA zones of all nodes side by side, so that numpy can try a request on them at once."""

import copy
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import msgspec
import numpy as np

from schedbus.kinds import NRT
from schedbus.model.estimates import MAX_REPLICAS
from schedbus.scheduling.rules.numa.freshness import usable_zones
from schedbus.scheduling.rules.numa.zones import (
    SCOPES,
    ZoneRequest,
    Zones,
    may_be_node_wide,
    must_align,
)
from schedbus.scheduling.state.cluster import ClusterState
from schedbus.scheduling.state.nodes import INT64_MAX, Ints, Mask, rearranged
from schedbus.scheduling.state.table import Changes, Table

_UNLISTED = -1
_MAX_VERDICTS = 64


class Verdict(NamedTuple):
    """On one pod's requests. Read-only."""

    rooms: Ints
    unsure: Ints
    """The rows whose zones it would draw on, and which may be out of date."""
    unjudged: Ints
    """The rows that have to be tried one by one."""


class ZoneTable(Table):
    """Holds only the nodes that insist on alignment."""

    def __init__(self) -> None:
        self.by_name: dict[str, Zones] = {}
        self.in_scope: dict[str, Mask] = {scope: np.zeros(0, dtype=np.bool_) for scope in SCOPES}
        self.outdated: Mask = np.zeros(0, dtype=np.bool_)
        self._available: dict[str, Ints] = {}
        """By resource, zone and row."""
        self._depth = 1
        self._listings: Counter[frozenset[frozenset[str]]] = Counter()
        """How many nodes have zones that list these resources. Nodes differ in few ways."""
        self._verdicts: dict[bytes, Verdict] = {}
        """Until a zone changes, which most pods' coming and going does not bring about."""

    def reads_pods(self, state: ClusterState, node: str) -> bool:
        nrt = state.objects(NRT).get(node)
        return nrt is not None and must_align(nrt)

    def update(self, state: ClusterState, changes: Changes) -> None:
        rows, nrts = state.index.rows, state.objects(NRT)
        for name in changes.nodes:
            if name not in rows:
                self._forget(name)
            elif self.reads_pods(state, name):
                pods = list(state.pods_on(name))
                self.set(name, rows[name], usable_zones(nrts[name], pods, state.informer_mode))
            else:
                self.set(name, rows[name], None)

    def copy(self) -> Self:
        other = copy.copy(self)
        other.by_name, other._listings = dict(self.by_name), self._listings.copy()
        other.rearrange(np.arange(len(self.outdated)))
        return other

    def rearrange(self, sources: Ints) -> None:
        self.in_scope = {key: rearranged(rows, sources) for key, rows in self.in_scope.items()}
        self._verdicts = {}
        self.outdated = rearranged(self.outdated, sources)
        self._available = {
            resource: rearranged(grid, sources, _UNLISTED)
            for resource, grid in self._available.items()
            if (grid != _UNLISTED).any()
        }

    def set(self, name: str, row: int, zones: Zones | None) -> None:
        if zones == self.by_name.get(name) and (not zones or self.in_scope[zones.scope][row]):
            return
        self._forget(name)
        for scope, rows in self.in_scope.items():
            rows[row] = zones is not None and zones.scope == scope
        self.outdated[row] = zones is not None and not zones.current
        for grid in self._available.values():
            grid[:, row] = _UNLISTED
        if zones is None:
            return
        self.by_name[name] = zones
        self._listings[_listing(zones)] += 1
        self._deepen(len(zones.available))
        for index, zone in enumerate(zones.available):
            for resource, amount in zone.items():
                if resource not in self._available:
                    self._available[resource] = self._grid(_UNLISTED)
                self._available[resource][index, row] = min(amount, INT64_MAX)

    def takes_anywhere(self, by_scope: Mapping[str, Sequence[ZoneRequest]]) -> bool:
        """Whether these only need a zone to list their resources, and every node has one."""
        return all(
            not request.takes_any
            and all(any(request.amounts.keys() <= zone for zone in each) for each in self._listings)
            for requests in by_scope.values()
            for request in requests
        )

    def verdict(self, by_scope: Mapping[str, Sequence[ZoneRequest]]) -> Verdict:
        if (found := self._verdicts.get(key := msgspec.json.encode(by_scope))) is None:
            if len(self._verdicts) >= _MAX_VERDICTS:
                self._verdicts = {}
            found = self._verdicts[key] = self._judge(by_scope)
        return found

    def _judge(self, by_scope: Mapping[str, Sequence[ZoneRequest]]) -> Verdict:
        rooms = np.full(len(self.outdated), MAX_REPLICAS, dtype=np.int64)
        unsure, unjudged = np.zeros_like(self.outdated), np.zeros_like(self.outdated)
        for scope, requests in by_scope.items():
            in_scope = self.in_scope[scope]
            if any(each.takes_any for each in requests):
                unsure |= in_scope & self.outdated
            if (fits := self.rooms(requests, rows := in_scope.nonzero()[0])) is None:
                unjudged |= in_scope
            else:
                rooms[rows] = fits
        return Verdict(rooms, unsure.nonzero()[0], unjudged.nonzero()[0])

    def rooms(self, requests: Sequence[ZoneRequest], rows: Ints) -> Ints | None:
        """For these rows, what `Zones.admit` takes. None if requests can crowd each other out."""
        taking = [request for request in requests if request.takes_any]
        if len(taking) > 1 or not all(request.kept for request in taking):
            return None
        rooms = np.full(len(rows), MAX_REPLICAS, dtype=np.int64)
        for request in requests:
            np.minimum(rooms, self._rooms_by_zone(request, rows).sum(axis=0), out=rooms)
        return rooms

    def _rooms_by_zone(self, request: ZoneRequest, rows: Ints) -> Ints:
        rooms = np.full((self._depth, len(rows)), MAX_REPLICAS, dtype=np.int64)
        for resource, amount in request.amounts.items():
            grid = self._available.get(resource)
            if grid is None:
                rooms *= may_be_node_wide(resource)
                continue
            grid = grid.take(rows, axis=1)
            listed = grid != _UNLISTED
            fits = grid // min(amount, INT64_MAX) * listed if amount else listed * MAX_REPLICAS
            if may_be_node_wide(resource):
                fits += ~listed.any(axis=0) * MAX_REPLICAS
            np.minimum(rooms, fits, out=rooms)
        return rooms

    def _forget(self, name: str) -> None:
        self._verdicts = {}
        if zones := self.by_name.pop(name, None):
            self._listings -= Counter([_listing(zones)])

    def _deepen(self, depth: int) -> None:
        if depth > self._depth:
            more = ((0, depth - self._depth), (0, 0))
            self._available = {
                resource: np.pad(grid, more, constant_values=_UNLISTED)
                for resource, grid in self._available.items()
            }
            self._depth = depth

    def _grid(self, value: int) -> Ints:
        return np.full((self._depth, len(self.outdated)), value, dtype=np.int64)


def _listing(zones: Zones) -> frozenset[frozenset[str]]:
    return frozenset(map(frozenset, zones.available))
