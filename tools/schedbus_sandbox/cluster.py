"""All of schedbus on a throw-away control plane.

For the sample cluster:

    async with sandbox() as box:
        await box.populate()
        print(await box.client.nodes())
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from schedbus.client import Client
from schedbus.kube import Api
from schedbus.runtime.settings import Settings
from schedbus_reconciler.service import CONTROLLERS
from schedbus_sandbox import sample, services
from schedbus_sandbox.agents import NodeAgents
from schedbus_sandbox.control_plane import ControlPlane
from schedbus_sandbox.polling import until
from schedbus_sandbox.supervisor import Supervisor

PROGRAMS = (
    "etcd",
    "kube-apiserver",
    "kube-scheduler",
    "kube-controller-manager",
    *services.PROGRAMS,
)


@dataclass(frozen=True)
class Sandbox:
    settings: Settings
    """They name its NATS, its Redis and an administrator's kubeconfig."""
    api: Api
    client: Client
    agents: NodeAgents

    async def populate(self) -> None:
        """Add the sample nodes and workloads, and return once the cache shows every pod running."""
        await sample.populate(self.api)
        wanted = sum(workload["spec"]["replicas"] for workload in sample.workloads())

        async def running() -> bool:
            nodes = (await self.client.nodes(pods=True)).items
            phases = [pod.phase for node in nodes for pod in node.pods or ()]
            return phases.count("Running") >= wanted

        await until("the sample's pods to run", running)


@asynccontextmanager
async def sandbox(cluster_name: str = "default") -> AsyncIterator[Sandbox]:
    """An empty cluster, with its node agents, the three services and every controller, synced."""
    async with Supervisor("sandbox") as supervisor:
        yield await start_sandbox(supervisor, cluster_name)


async def start_sandbox(supervisor: Supervisor, cluster_name: str) -> Sandbox:
    plane = ControlPlane(supervisor.folder)
    await supervisor.start(plane.etcd)
    await supervisor.start(plane.apiserver)
    # First, so that the controller manager finds the custom resources when it starts.
    await asyncio.to_thread(plane.install_crds, plane.crds)
    await supervisor.start(plane.scheduler, plane.controller_manager)
    wanted = Settings(
        cluster_name=cluster_name,
        kubeconfig=str(plane.kubeconfig),
        controllers=tuple(CONTROLLERS),
        history=services.HISTORY_SECONDS,
    )
    settings = await services.start_services(supervisor, wanted)
    api = await supervisor.enter(Api(settings.kubeconfig))
    client = await supervisor.enter(Client(settings))
    agents = NodeAgents(api)
    supervisor.run("node agents", agents.run())

    async def synced() -> bool:
        return (await client.status()).ready

    await until("the first sync", synced)
    return Sandbox(settings, api, client, agents)
