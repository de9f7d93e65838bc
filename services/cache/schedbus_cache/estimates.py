"""`query.estimate`."""

import asyncio
from contextlib import AbstractAsyncContextManager
from dataclasses import replace

import msgspec

from schedbus.kinds import NODE, NRT, POD, RESOURCEQUOTA
from schedbus.model.estimates import Estimate, EstimateQuery
from schedbus.model.node import Totals
from schedbus.scheduling.budget import Budget, OverBudgetError
from schedbus.scheduling.estimate import (
    Cluster,
    check_query,
    estimate,
    namespaces_of,
    needs_all_pods,
)
from schedbus.scheduling.table import NodeFacts, NodeTable, needs_pods
from schedbus_cache.slow_lane import SlowLane
from schedbus_cache.snapshot import Freshness, Snapshot

_QUICK_STEPS = 15_000
"""How much an estimate may do on the event loop. Past that it starts over in the slow lane."""
_NODES_AT_ONCE = 200


class Estimator:
    def __init__(self, snapshot: Snapshot, cluster: str) -> None:
        self._snapshot = snapshot
        self._cluster = cluster
        self._table = NodeTable()
        self._slow_lane: SlowLane[Estimate] = SlowLane()
        self._behind = set(snapshot.nodes)
        """The nodes whose changes the table has yet to take in."""
        self._zones_mode: str | None = None
        """The informer mode by which the table judged NRTs. None if it left them out."""
        snapshot.listeners.append(self._behind.update)
        snapshot.followers.append(self._catch_up)

    async def answer(self, query: EstimateQuery) -> Estimate:
        """The result may be shared with other callers, so leave it as it is."""
        check_query(query)
        snapshot, with_pods = self._snapshot, needs_all_pods(query)
        if with_pods:
            async with self._current(query):
                pass  # A query that will be refused should not load anything.
            await snapshot.load_all_pods()
        async with self._current(query) as fresh:
            await self._catch_up()
            cluster = self._cluster_for(query, fresh)
            if with_pods:
                cluster = replace(cluster, pods=await snapshot.pods_on(snapshot.nodes))
            try:
                return estimate(query, cluster, Budget(_QUICK_STEPS))
            except OverBudgetError:
                cluster = replace(cluster, table=self._table.copy())
        return await self._slow_lane.run(
            msgspec.json.encode(query), lambda pause: estimate(query, cluster, Budget(pause=pause))
        )

    def _current(self, query: EstimateQuery) -> AbstractAsyncContextManager[Freshness]:
        optional = (NRT, RESOURCEQUOTA)
        return self._snapshot.current((POD, NODE), optional, allow_stale=query.allow_stale)

    def _cluster_for(self, query: EstimateQuery, fresh: Freshness) -> Cluster:
        snapshot = self._snapshot
        lacking = [kind.name for kind in (NRT, RESOURCEQUOTA) if snapshot.lacks(kind)]
        namespaces = () if RESOURCEQUOTA.name in lacking else namespaces_of(query)
        return Cluster(
            self._table,
            as_of=fresh.as_of,
            stale=fresh.stale,
            name=self._cluster,
            quotas=[q for q in snapshot.quotas.values() if q.metadata.namespace in namespaces],
            ignored=[f"{kind} objects, which are not watched" for kind in lacking],
            doubts=[
                f"the {kind} {min(checkpoint.stubs)} is known only in part: see `schedbus status`"
                for kind, checkpoint in snapshot.checkpoints.items()
                if checkpoint.stubs and kind not in lacking
            ],
        )

    async def _catch_up(self) -> None:
        snapshot = self._snapshot
        # What is left of a kind that nobody watches any more must not count.
        mode = None if snapshot.lacks(NRT) else snapshot.informer_mode
        if mode != self._zones_mode:
            self._zones_mode = mode
            self._behind.update(snapshot.nrts)
        if not self._behind:
            return
        self._table.arrange({name: snapshot.nodes.get(name) for name in self._behind})
        self._behind.intersection_update([name for name in self._behind if name in snapshot.nodes])
        names = list(self._behind)
        for first in range(0, len(names), _NODES_AT_ONCE):
            if first:
                await asyncio.sleep(0)  # A rebuild changes every node, and the loop has other work.
            some = names[first : first + _NODES_AT_ONCE]
            self._table.update(await self._facts(some), snapshot.informer_mode)
            self._behind.difference_update(some)

    async def _facts(self, names: list[str]) -> dict[str, NodeFacts]:
        snapshot = self._snapshot
        nrts = snapshot.nrts if self._zones_mode else {}
        totals = {name: snapshot.totals.get(name) or Totals() for name in names}
        pods = await snapshot.pods_on(n for n in names if needs_pods(totals[n], nrts.get(n)))
        return {
            name: NodeFacts(snapshot.nodes[name], totals[name], nrts.get(name), pods.get(name, ()))
            for name in names
        }
