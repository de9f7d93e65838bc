"""The nodes' NUMA zones as they would be with some new pods on them."""

from collections.abc import Sequence

import numpy as np

from schedbus.scheduling.rooms import Reason, Rooms
from schedbus.scheduling.rules.numa.zones import ZoneRequest, Zones
from schedbus.scheduling.scene import Scene
from schedbus.scheduling.shape import Shape

NUMA = Reason("NUMA alignment", "cannot align to one NUMA zone")

OLD_ZONES = "some nodes' NUMA zones are not confirmed to reflect their pods"


class Alignment:
    def __init__(self, scene: Scene) -> None:
        self._scene, self._table = scene, scene.table.zones
        self._drawn: dict[int, Zones] = {}
        """The rows whose zones new pods have drawn on."""

    def limit(self, shape: Shape, rooms: Rooms) -> None:
        if not self._table.by_name:
            return
        counts = rooms.counts.copy()
        one_by_one = set(self._drawn)
        for scope, claims in shape.claims.items():
            rows = self._table.in_scope[scope] & (counts > 0)
            if not rows.any():
                continue
            if any(claim.takes_any for claim in claims) and (self._table.outdated & rows).any():
                self._scene.doubts.add(OLD_ZONES)
            self._scene.budget.spend(_size(claims) * (10 + len(rows) // 100))
            if (fits := self._table.rooms(claims)) is None:
                one_by_one.update(np.flatnonzero(rows).tolist())
            else:
                np.putmask(counts, rows, np.minimum(counts, fits))
        for row in one_by_one:
            counts[row] = self.room(shape, row, int(counts[row]))
        rooms.limit(counts, NUMA)

    def room(self, shape: Shape, row: int, wanted: int) -> int:
        zones = self._zones(row)
        return self._admit(shape, zones, wanted)[0] if zones else wanted

    def place(self, shape: Shape, row: int, count: int) -> None:
        if (zones := self._zones(row)) and self.draws_on(shape, row):
            self._drawn[row] = self._admit(shape, zones, count)[1]

    def draws_on(self, shape: Shape, row: int) -> bool:
        zones = self._zones(row)
        return zones is not None and any(c.takes_any for c in shape.claims.get(zones.scope, ()))

    def _zones(self, row: int) -> Zones | None:
        return self._drawn.get(row) or self._table.by_name.get(self._scene.table.layout.names[row])

    def _admit(self, shape: Shape, zones: Zones, wanted: int) -> tuple[int, Zones]:
        claims = shape.claims.get(zones.scope, ())
        if not wanted or not claims:
            return wanted, zones
        # Each round of `admit` leaves some claim without its zone.
        rounds = 1 + min(wanted, len(claims) * len(zones.available))
        self._scene.budget.spend(rounds * _size(claims) * (2 + len(zones.available)))
        return zones.admit(claims, wanted)


def _size(claims: Sequence[ZoneRequest]) -> int:
    return sum(1 + len(claim.amounts) for claim in claims)
