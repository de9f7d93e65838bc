"""`query.estimate`."""

from schedbus.kinds import NODE, NRT, POD, RESOURCEQUOTA
from schedbus.model.estimates import Estimate, EstimateQuery
from schedbus.model.node import Totals
from schedbus.scheduling.estimate import Cluster, check_query, estimate, needs_all_pods
from schedbus.scheduling.table import NodeFacts, NodeTable, needs_pods
from schedbus_cache.snapshot import Snapshot


class Estimator:
    def __init__(self, snapshot: Snapshot, cluster: str) -> None:
        self._snapshot = snapshot
        self._cluster = cluster
        self._table = NodeTable()
        self._behind = set(snapshot.nodes)
        """The nodes whose changes the table has yet to take in."""
        snapshot.listeners.append(self._behind.update)

    async def answer(self, query: EstimateQuery) -> Estimate:
        check_query(query)
        snapshot, optional = self._snapshot, (NRT, RESOURCEQUOTA)
        async with snapshot.current((POD, NODE), optional, allow_stale=query.allow_stale) as fresh:
            await self._catch_up()
            cluster = Cluster(
                self._table,
                as_of=fresh.as_of,
                stale=fresh.stale,
                name=self._cluster,
                quotas=list(snapshot.quotas.values()),
                pods=await snapshot.pods_on(snapshot.nodes) if needs_all_pods(query) else {},
            )
            answer = estimate(query, cluster)
        answer.ignored += [
            f"{kind} objects, which are not watched" for kind in sorted(fresh.lacking)
        ]
        return answer

    async def _catch_up(self) -> None:
        snapshot = self._snapshot
        found = {
            name: NodeFacts(node, snapshot.totals.get(name) or Totals(), snapshot.nrts.get(name))
            for name in self._behind
            if (node := snapshot.nodes.get(name))
        }
        detailed = [name for name, facts in found.items() if needs_pods(facts.totals, facts.nrt)]
        for name, pods in (await snapshot.pods_on(detailed)).items():
            found[name] = NodeFacts(found[name].node, found[name].totals, found[name].nrt, pods)
        self._table.update({name: found.get(name) for name in self._behind}, snapshot.informer_mode)
        self._behind.clear()
