"""`query.estimate`."""

import msgspec

from schedbus.kinds import NODE, POD
from schedbus.model.estimates import Estimate, EstimateQuery
from schedbus.scheduling.budget import Budget, OverBudgetError
from schedbus.scheduling.solve.estimate import Cluster, check_query, estimate
from schedbus.scheduling.state.cluster import PodsNotLoadedError
from schedbus_cache.slow_lane import SlowLane
from schedbus_cache.snapshot import Snapshot

_QUICK_STEPS = 15_000
"""How much an estimate may do on the event loop. Past that it starts over in the slow lane."""
_FEW_NODES = 200


class Estimator:
    def __init__(self, snapshot: Snapshot, cluster: str) -> None:
        self._snapshot = snapshot
        self._cluster = Cluster(snapshot.profile, snapshot.state, snapshot.view_of, cluster)
        self._slow_lane: SlowLane[Estimate] = SlowLane()

    async def answer(self, query: EstimateQuery) -> Estimate:
        """The result may be shared with other callers, so leave it as it is."""
        check_query(query)
        try:
            return await self._answer(query, with_pods=False)
        except PodsNotLoadedError as error:
            self._snapshot.keep_pods()
            if len(error.nodes) > _FEW_NODES:
                await self._snapshot.load_pods(error.nodes)
            return await self._answer(query, with_pods=True)

    async def _answer(self, query: EstimateQuery, *, with_pods: bool) -> Estimate:
        snapshot = self._snapshot
        async with snapshot.current((POD, NODE), allow_stale=query.allow_stale):
            await snapshot.settle(with_pods=with_pods)
            try:
                return estimate(query, self._cluster, Budget(_QUICK_STEPS))
            except OverBudgetError:
                cluster = self._cluster.fork()
        return await self._slow_lane.run(
            msgspec.json.encode(query),
            (cluster.state.revision, with_pods),
            lambda pause: estimate(query, cluster, Budget(pause=pause)),
        )
