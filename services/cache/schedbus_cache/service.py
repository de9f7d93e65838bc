"""The cache service."""

from collections.abc import Set
from contextlib import AsyncExitStack
from functools import partial
from typing import Any

from schedbus.bus.connection import Bus
from schedbus.bus.queries import Endpoint, answering
from schedbus.bus.rollcall import unwatched, watched_kinds
from schedbus.bus.roster import Duty, Roster
from schedbus.bus.subjects import WAITING_WORK
from schedbus.kinds import BUILTIN, PENDINGPOD, check_kind_name
from schedbus.model.answers import ListQuery
from schedbus.model.errors import InputError
from schedbus.model.estimates import EstimateQuery
from schedbus.model.reservations import ReservableQuery, ReservationsQuery
from schedbus.model.usage import UsageQuery
from schedbus.model.waiting import PendingQuery, WhyQuery
from schedbus.model.whatif import WhatIfQuery
from schedbus.runtime.health import Health
from schedbus.runtime.settings import Settings
from schedbus.runtime.tasks import run_all
from schedbus.scheduling import registry
from schedbus.scheduling.solve.grow import estimate_with_growth
from schedbus.status import gather_status
from schedbus.store.connection import Store
from schedbus.store.reader import Cache
from schedbus_cache import karmada, planning, waiting
from schedbus_cache.appliers import Appliers
from schedbus_cache.backlog import BacklogReporter
from schedbus_cache.capacity import announce_capacity
from schedbus_cache.endpoints import Answer, endpoint
from schedbus_cache.gauges import FingerprintGauge, KindGauges
from schedbus_cache.nodes import list_nodes
from schedbus_cache.snapshot import Snapshot
from schedbus_cache.solving import Solver
from schedbus_cache.topology import list_topology

_MIRRORED = frozenset(kind.name for kind in registry.DEFAULT.kinds)


async def run(settings: Settings, health: Health) -> None:
    async with AsyncExitStack() as stack:
        caches = [
            ClusterCache(
                each,
                await stack.enter_async_context(Bus(each, service=True)),
                await stack.enter_async_context(Store(each)),
                health,
            )
            for each in settings.each_cluster()
        ]
        await run_all(*karmada.serving(settings, caches), *(cache.run() for cache in caches))


class ClusterCache:
    """This replica's part in one cluster: its share of the kinds, and its turn at queries."""

    def __init__(self, settings: Settings, bus: Bus, store: Store, health: Health) -> None:
        self.settings = settings
        self.store = store
        self._bus = bus
        self._health = health
        self._kinds = settings.chosen_kinds()
        # A user's own kind may have the name of ours, and keep other fields.
        self._not_chosen = {
            kind.name for kind in registry.DEFAULT.kinds if self._kinds.get(kind.name) is not kind
        }
        self._roster = Roster(bus, health, "cache")
        self._appliers = Appliers(bus, store, settings.stale_after, settings.marker_interval)
        self.snapshot = Snapshot(store, registry.DEFAULT, settings.stale_after, self._left_out)
        self.solver = Solver(self.snapshot, bus.cluster)

    async def run(self) -> None:
        cluster = self._bus.cluster
        self._health.ready[f"{cluster}: Redis"] = lambda: self.store.reachable
        tasks: dict[str, Duty] = {
            "snapshot": self.snapshot.keep_current,
            "patrol": self._appliers.patrol,
        }
        if self.settings.http:
            times = (self.settings.stale_after, self.settings.marker_interval)
            tasks["gauges"] = KindGauges(self._bus, self.store, self._cached, *times).run
        async with answering(self._bus, self._endpoints()):
            await run_all(
                self._roster.run(self._duties),
                *(self._health.keep_running(cluster, *each) for each in tasks.items()),
            )

    def _duties(self) -> dict[str, Duty]:
        """A user's own kind needs no code here, so it is cached as soon as a watcher has it."""
        custom = [name for name in watched_kinds(self._roster.replicas) if _is_custom(name)]
        duties: dict[str, Duty] = {
            name: self._appliers.of(name).run for name in (*self._kinds, *custom)
        }
        if self.settings.http:
            cache, cluster = Cache(self.store, self.settings.stale_after), self._bus.cluster
            interval = self.settings.marker_interval * 5
            duties["fingerprints"] = FingerprintGauge(self.snapshot, cache, cluster, interval).run
        if self.settings.http or PENDINGPOD.name in self._kinds:
            pace, with_gpus = self.settings.marker_interval * 2.5, bool(self.settings.http)
            duties[WAITING_WORK] = BacklogReporter(
                self.solver, self._bus, pace, with_gpus=with_gpus
            ).run
        return duties | {"capacity": partial(announce_capacity, self.snapshot, self._bus)}

    def _cached(self) -> list[str]:
        return watched_kinds(self._roster.replicas) or list(self._kinds)

    def _left_out(self) -> Set[str]:
        return self._not_chosen | unwatched(_MIRRORED, self._roster.replicas)

    def _endpoints(self) -> dict[str, Endpoint]:
        cluster, snapshot, solver = self._bus.cluster, self.snapshot, self.solver
        status = partial(gather_status, self._bus, self.store, self.settings.stale_after)
        answers: dict[str, tuple[type, Answer[Any]]] = {
            "status": (dict, lambda _query, _size: status()),
            "nodes": (ListQuery, partial(list_nodes, snapshot, cluster)),
            "topology": (ListQuery, partial(list_topology, snapshot, self.store, cluster)),
            "estimate": (
                EstimateQuery,
                lambda query, _size: solver.solve(estimate_with_growth, query),
            ),
            "why": (WhyQuery, partial(waiting.explain, solver, Cache(self.store, None))),
            "pending": (PendingQuery, partial(waiting.list_pending, solver)),
            "usage": (UsageQuery, partial(waiting.list_usage, solver)),
            "whatif": (WhatIfQuery, partial(planning.suppose, solver)),
            "reservations": (ReservationsQuery, partial(planning.list_reservations, solver)),
            "reservable": (ReservableQuery, partial(planning.judge, solver)),
        }
        return {name: endpoint(cluster, name, *answer) for name, answer in answers.items()}


def _is_custom(name: str) -> bool:
    try:
        return check_kind_name(name) not in BUILTIN
    except InputError:
        return False
