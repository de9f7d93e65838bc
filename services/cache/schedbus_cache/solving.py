"""Answers a question from the snapshot: at once if it is quick, else in the slow lane."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol, TypeVar

import msgspec

from schedbus.kinds import NODE, POD
from schedbus.scheduling.budget import Budget, FirstTry, OverBudgetError
from schedbus.scheduling.solve.estimate import Cluster
from schedbus.scheduling.state.cluster import PodsNotLoadedError
from schedbus_cache.slow_lane import SlowLane
from schedbus_cache.snapshot import Snapshot


class Query(Protocol):
    @property
    def allow_stale(self) -> bool: ...


Q = TypeVar("Q", bound=Query)
T = TypeVar("T")

_QUICK_STEPS = 15_000
"""How much a question may do on the event loop. Past that it starts over in the slow lane."""
_FEW_NODES = 200


class Solver:
    def __init__(self, snapshot: Snapshot, cluster: str) -> None:
        self._snapshot = snapshot
        self._cluster = Cluster(snapshot.profile, snapshot.state, snapshot.view_of, cluster)
        self._slow_lane: SlowLane[Any] = SlowLane()

    async def solve(self, question: Callable[[Q, Cluster, Budget], T], query: Q) -> T:
        """The result may be shared with other callers, so leave it as it is."""
        snapshot, nodes = self._snapshot, set[str]()
        while True:
            try:
                return await self._attempt(question, query, nodes)
            except PodsNotLoadedError as error:
                snapshot.keep_pods()
                is_all = error.of_all or len(nodes) > _FEW_NODES
                nodes.update(error.nodes, snapshot.nodes if is_all else ())
                if len(error.nodes) > _FEW_NODES:
                    await snapshot.load_pods(error.nodes)

    async def _attempt(
        self, question: Callable[[Q, Cluster, Budget], T], query: Q, nodes: set[str]
    ) -> T:
        async with self._snapshot.current((POD, NODE), allow_stale=query.allow_stale):
            await self._snapshot.settle(with_pods_of=nodes)
            with suppress(OverBudgetError):
                return question(query, self._cluster, FirstTry(_QUICK_STEPS))
            cluster = self._cluster.fork()
        answer: T = await self._slow_lane.run(
            (type(query), msgspec.json.encode(query)),
            (cluster.state.revision, len(nodes)),
            lambda pause: question(query, cluster, Budget(pause=pause)),
        )
        return answer
