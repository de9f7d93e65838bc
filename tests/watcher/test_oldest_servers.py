"""The pipeline on etcd 3.4 and NATS 2.9. `make test-long` runs much more on them."""

from datetime import UTC, datetime

from schedbus.kube import Api
from schedbus_sandbox.brokers import NatsServer
from schedbus_sandbox.control_plane import ControlPlane
from tests.support.objects import create, node, pod
from tests.support.pipeline import Pipeline
from tests.support.servers import path_with_oldest_servers
from tests.support.waiting import eventually


async def test_changes_arrive_and_quiet_kinds_are_confirmed(monkeypatch, redis_server, tmp_path):
    monkeypatch.setenv("PATH", path_with_oldest_servers())
    with ControlPlane(tmp_path, crds=[]) as plane, NatsServer(tmp_path / "nats") as nats:
        servers = plane.kubeconfig, nats.url, redis_server.url, tmp_path
        async with (
            Api(str(plane.kubeconfig)) as api,
            Pipeline(*servers, kinds=("pod", "node"), stale_after=9) as pipeline,
        ):
            await create(api, node("n"))
            await pipeline.start()
            await create(api, pod("web", node="n", cpu="1"))
            since = datetime.now(UTC)

            async def is_confirmed():
                answer = await pipeline.client.nodes(allow_stale=True)
                assert answer.as_of > since
                assert answer.items[0].requested["cpu"] == 1000

            await eventually(is_confirmed)
            assert (await pipeline.bus.client()).connected_server_version.minor == 9
            assert "3.4." in plane.etcd.output()
