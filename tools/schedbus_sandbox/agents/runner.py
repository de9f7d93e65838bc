"""The loop that writes what the node agents would."""

import asyncio
import contextlib
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import Self

import structlog

from schedbus.kube import STRATEGIC_PATCH, Api, Json
from schedbus.model.errors import UnavailableError
from schedbus.model.resources import NODEMETRICS, NODES, NRTS, PODS
from schedbus_sandbox.agents import kubelet, reports
from schedbus_sandbox.agents.mirror import Mirror, key_of
from schedbus_sandbox.manifests import timestamp
from schedbus_sandbox.seeding import create, tolerating

log = structlog.get_logger()


class NodeAgents:
    """Plays every node's agents, inside `async with` or while `run` is awaited.

    Each part is optional. Heartbeats and usage are reported every `period` seconds; pods and
    NRTs follow changes at once.
    """

    def __init__(
        self,
        api: Api,
        *,
        pods: bool = True,
        heartbeats: bool = True,
        nrts: bool = True,
        metrics: bool = True,
        period: float = 10,
    ) -> None:
        self._api = api
        self._plays_pods, self._plays_heartbeats, self._plays_metrics = pods, heartbeats, metrics
        self._period = period
        self._changed = asyncio.Event()
        self._pods = Mirror(api, PODS, self._changed)
        self._nodes = Mirror(api, NODES, self._changed)
        self._nrts = Mirror(api, NRTS, self._changed) if nrts else None
        self._reported: dict[str, float] = {}
        self._writes = asyncio.Semaphore(16)
        self.pause = asyncio.Lock()
        """While someone holds this, the agents write nothing."""

    async def __aenter__(self) -> Self:
        self._task = asyncio.create_task(self.run())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await self._task

    async def run(self) -> None:
        mirrors = [mirror for mirror in (self._pods, self._nodes, self._nrts) if mirror]
        async with asyncio.TaskGroup() as tasks:
            for mirror in mirrors:
                tasks.create_task(mirror.run())
            await self._pods.listed.wait()
            while True:
                self._changed.clear()
                async with self.pause:
                    await self._pass()
                await asyncio.sleep(0.05)  # Gathers a burst, our own writes included, in one pass.
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(min(self._period, 1)):
                        await self._changed.wait()

    async def _pass(self) -> None:
        bound = [pod for pod in self._pods.objects.values() if pod["spec"].get("nodeName")]
        running = defaultdict(list)
        for pod in bound:
            if pod["status"].get("phase") == "Running":
                running[pod["spec"]["nodeName"]].append(pod)
        async with asyncio.TaskGroup() as tasks:
            for pod in filter(_needs_kubelet, bound if self._plays_pods else ()):
                tasks.create_task(self._attempt(self._advance, pod))
            for name, node in self._nodes.objects.items():
                tasks.create_task(self._attempt(self._report_topology, node, running[name]))
                tasks.create_task(self._attempt(self._report_health, node, running[name]))

    async def _attempt(self, write: Callable[..., Awaitable[None]], *arguments: object) -> None:
        """Whatever fails is still due on the next pass."""
        try:
            async with self._writes:
                with tolerating(404, 409):
                    await write(*arguments)
        except UnavailableError as error:
            log.warning("a node agent's write failed", error=str(error))

    async def _advance(self, pod: Json) -> None:
        metadata = pod["metadata"]
        if metadata.get("deletionTimestamp"):
            same = {"uid": metadata["uid"]}
            await self._api.delete(PODS, key_of(pod), gracePeriodSeconds=0, preconditions=same)
            return
        patch = {
            "metadata": {"resourceVersion": metadata["resourceVersion"]},
            "status": kubelet.next_status(pod, timestamp()),
        }
        await self._api.patch(PODS, key_of(pod), patch, "status", STRATEGIC_PATCH)

    async def _report_topology(self, node: Json, running: list[Json]) -> None:
        if self._nrts is None or not self._nrts.listed.is_set():
            return
        current = self._nrts.objects.get(key_of(node))
        wanted = reports.topology(node, running, current)
        if wanted and current is None:
            await self._api.create(NRTS, wanted)
        elif wanted and current:
            updated = current | {field: wanted[field] for field in ("zones", "attributes")}
            if updated != current:
                await self._api.replace(NRTS, key_of(node), updated)

    async def _report_health(self, node: Json, running: list[Json]) -> None:
        name, uid = key_of(node), node["metadata"]["uid"]
        if time.monotonic() < self._reported.get(uid, -self._period) + self._period:
            return
        self._reported[uid] = time.monotonic()
        if self._plays_heartbeats:
            beat = {"status": {"conditions": [{"type": "Ready", "lastHeartbeatTime": timestamp()}]}}
            await self._api.patch(NODES, name, beat, "status", STRATEGIC_PATCH)
        if self._plays_metrics:
            metric = reports.usage(node, running)
            if await self._api.get(NODEMETRICS, name):
                await self._api.patch(NODEMETRICS, name, {"status": metric["status"]}, "status")
            else:
                await create(self._api, metric)


def _needs_kubelet(pod: Json) -> bool:
    metadata = pod["metadata"]
    if metadata.get("deletionTimestamp"):
        # With no grace left, a finalizer holds it, or else a delete was cut off halfway.
        return bool(metadata.get("deletionGracePeriodSeconds") or not metadata.get("finalizers"))
    return kubelet.next_status(pod, "") is not None
