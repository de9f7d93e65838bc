"""The servers that a benchmark runs on, and the meters that it reads."""

import os
import secrets
import tempfile
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec

from bench.population import pod_key, populate
from schedbus.kube import Api
from schedbus.model.meta import Object
from schedbus.model.resources import PODS
from schedbus_sandbox.brokers import NatsServer, RedisServer
from schedbus_sandbox.control_plane import ControlPlane
from tests.support.pipeline import Pipeline
from tests.support.waiting import eventually


@dataclass
class Rig:
    folder: Path
    plane: ControlPlane
    api: Api
    nodes: int = 0
    pods: int = 0

    async def grow(self, nodes, pods):
        """Returns once the API server's own cache has taken the new pods in."""
        await populate(self.plane, self.api, range(self.nodes, nodes), range(self.pods, pods))
        self.nodes, self.pods = nodes, pods
        name = pod_key(pods - 1).partition("/")[2]
        last = {"resourceVersion": "0", "fieldSelector": f"metadata.name={name}"}
        await eventually(lambda: self.api.list(PODS, **last), timeout=600, interval=1)

    async def collect_garbage(self):
        """In the API server. It takes seconds, and would fall on whoever runs when it is due."""
        async with self.api.stream("GET", "/debug/pprof/heap", params={"gc": "1"}) as body:
            await body.read()

    @asynccontextmanager
    async def pipeline(self, **settings):
        """On a new NATS and a new Redis, which are its `nats` and `redis`."""
        folder = self.folder / secrets.token_hex(4)
        with NatsServer(folder / "nats") as nats, RedisServer(folder / "redis") as redis:
            given = (self.plane.kubeconfig, nats.url, redis.url, folder)
            async with Pipeline(*given, **settings) as pipeline:
                pipeline.nats, pipeline.redis = nats, redis
                yield pipeline


@asynccontextmanager
async def rig(**plane_options):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="schedbus-bench-")))
        plane = stack.enter_context(ControlPlane(folder / "plane", **plane_options))
        async with Api(str(plane.kubeconfig), timeout=300) as api:
            yield Rig(folder, plane, api)


async def bare_watch(source, version):
    """Raw events. The API server hangs up on a reader that falls behind, so it resumes."""
    while True:
        async for batch in source.watch(version, 3600, 10):
            for event in batch:
                if event.type != "BOOKMARK":
                    yield event
            version = msgspec.json.decode(batch[-1].object, type=Object).metadata.resource_version


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_megabytes(pid):
    """The most that the process has had resident."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


async def verified(pipeline):
    checked = await pipeline.command("verify")
    assert checked.code == 0, checked.out + checked.err
