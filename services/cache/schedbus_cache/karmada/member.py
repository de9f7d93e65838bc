"""The Estimator's three answers, for one member cluster."""

import asyncio
from contextlib import AsyncExitStack
from datetime import UTC, datetime, timedelta

from schedbus.kinds import POD
from schedbus.kube import Api
from schedbus.model.errors import InputError, SchedbusError
from schedbus.model.meta import is_object_name
from schedbus.runtime.settings import Settings
from schedbus.scheduling.solve.estimate import estimate
from schedbus.store.connection import Store
from schedbus.store.reader import Cache
from schedbus_cache.karmada import estimator_pb2 as pb
from schedbus_cache.karmada.queries import replicas_query, sets_query
from schedbus_cache.karmada.unschedulable import count_unschedulable, find_current_replicaset
from schedbus_cache.solving import Solver


class NoAccessError(SchedbusError):
    """This cache was given no credentials for the cluster's API server."""


class Member:
    def __init__(self, settings: Settings, solver: Solver, store: Store) -> None:
        self._settings = settings
        self._solver = solver
        self._cache = Cache(store, settings.stale_after)
        self._api: Api | None = None
        self._connecting = asyncio.Lock()
        self._stack = AsyncExitStack()

    async def aclose(self) -> None:
        await self._stack.aclose()

    async def max_replicas(
        self, request: pb.MaxAvailableReplicasRequest
    ) -> pb.MaxAvailableReplicasResponse:
        answer = await self._solver.solve(estimate, replicas_query(request))
        return pb.MaxAvailableReplicasResponse(max_replicas=answer.replicas)

    async def max_sets(
        self, request: pb.MaxAvailableComponentSetsRequest
    ) -> pb.MaxAvailableComponentSetsResponse:
        answer = await self._solver.solve(estimate, sets_query(request))
        return pb.MaxAvailableComponentSetsResponse(max_sets=answer.replicas)

    async def unschedulable(
        self, request: pb.UnschedulableReplicasRequest
    ) -> pb.UnschedulableReplicasResponse:
        target = request.resource
        if target.kind != "Deployment":
            raise InputError(f"only Deployments are supported, not {target.kind[:63]!r}")
        if not (is_object_name(target.namespace) and is_object_name(target.name)):
            raise InputError("a Deployment needs a valid namespace and name")
        checkpoint = await self._cache.checkpoint(POD)
        self._cache.usable(POD, checkpoint)
        api = await self._connect(checkpoint.cluster_uid if checkpoint else "")
        owner = await find_current_replicaset(api, target.namespace, target.name)
        pods = await self._cache.pods_of(owner) if owner else []
        threshold = timedelta(microseconds=request.threshold_nanoseconds // 1000)
        count = count_unschedulable(pods, threshold, datetime.now(UTC))
        return pb.UnschedulableReplicasResponse(unschedulable_replicas=count)

    async def _connect(self, cluster_uid: str) -> Api:
        """On first use, so that whoever runs no descheduler has to grant nothing."""
        async with self._connecting, AsyncExitStack() as attempt:
            if self._api is None:
                api = Api(self._settings.kubeconfig, self._settings.context)
                try:
                    await attempt.enter_async_context(api)
                except InputError as error:
                    raise NoAccessError(f"the cache cannot read Deployments: {error}") from None
                # Another cluster's ReplicaSet has no pods here, which would read as "all is well".
                if await api.cluster_uid() != cluster_uid:
                    name = self._settings.cluster_name
                    raise NoAccessError(f"the cache's kubeconfig is not that of cluster {name!r}")
                self._api = api
                self._stack.push_async_exit(attempt.pop_all())
            return self._api
