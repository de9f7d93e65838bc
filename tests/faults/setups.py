"""The two deployments that faults are tried on."""

from contextlib import asynccontextmanager

from schedbus_sandbox.brokers import NatsServer, RedisServer
from schedbus_sandbox.control_plane import ControlPlane
from schedbus_sandbox.testing.wipe import wipe
from tests.faults.catalogue import STORE_BYTES
from tests.faults.rig import running_rig
from tests.support.ensembles import NatsCluster, RedisSentinel
from tests.support.servers import crds_under_test


@asynccontextmanager
async def single_servers(folder, seed):
    with (
        ControlPlane(folder / "plane", crds=crds_under_test()) as plane,
        NatsServer(folder / "nats", jetstream=f"max_file_store: {STORE_BYTES}") as nats,
        RedisServer(folder / "redis") as redis,
    ):
        async with running_rig(plane, nats, redis, folder, seed) as rig:
            yield rig


@asynccontextmanager
async def replicated_servers(plane, folder, seed):
    wipe(plane.apiserver)
    with NatsCluster(folder / "nats") as nats, RedisSentinel(folder / "redis") as redis:
        async with running_rig(plane, nats, redis, folder, seed, stream_replicas=3) as rig:
            yield rig
