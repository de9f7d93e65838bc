"""Servers start, stop and come back, keep strangers out, and never outlive their parent."""

import signal
import socket
import sys
import threading
from pathlib import Path

import aiohttp
import nats
import pytest
import redis

from schedbus_sandbox.brokers import NatsServer, RedisServer
from schedbus_sandbox.control_plane import ControlPlane
from schedbus_sandbox.errors import SandboxError
from schedbus_sandbox.ports import LOOPBACK, Port
from schedbus_sandbox.process import Process
from tests.sandbox.processes import alive, children, state
from tests.support.waiting import eventually

PARENT = """
import pathlib, signal
from schedbus_sandbox.brokers import NatsServer, RedisServer
servers = [RedisServer(pathlib.Path("redis")), NatsServer(pathlib.Path("nats"))]
for server in servers:
    server.start()
servers[0].freeze()
print("started", flush=True)
signal.pause()
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
async def test_no_server_outlives_a_parent_that_never_stops_it(tmp_path, number):
    with Process("parent", [sys.executable, "-c", PARENT], log=tmp_path / "log") as parent:
        await eventually(lambda: "started" in parent.output(), timeout=200)
        servers = children(parent.pid)
        assert len(alive(servers)) == 2
        parent.send(number)
        await eventually(lambda: not alive(servers))


def test_a_server_outlives_the_thread_that_started_it(tmp_path):
    server = RedisServer(tmp_path)
    thread = threading.Thread(target=server.start)
    thread.start()
    thread.join()
    try:
        assert server.wait(0.3) is None
    finally:
        server.kill()


def test_a_failed_start_names_the_cause_and_leaves_nothing(tmp_path):
    plane = ControlPlane(tmp_path, apiserver_args=["--no-such-flag"])
    with pytest.raises(SandboxError, match=r"^kube-apiserver ended .*--no-such-flag$"):
        plane.start()
    assert not alive({plane.etcd.pid, plane.apiserver.pid})


async def test_redis_comes_back_at_its_address_with_what_it_saved(tmp_path):
    with RedisServer(tmp_path / "a földer") as server:
        with redis.Redis.from_url(server.url) as client:
            client.set("saved", 1)
            client.save()
            client.set("unsaved", 1)
        server.freeze()
        await eventually(lambda: state(server.pid) == "T")
        server.restart()
        with redis.Redis.from_url(server.url) as client:
            assert client.keys() == [b"saved"]


async def test_nats_comes_back_at_its_address_with_its_streams(tmp_path):
    with NatsServer(tmp_path / "a földer") as server:
        async with await nats.connect(server.url) as client:
            await client.jetstream().add_stream(name="kept")
        server.restart()
        async with await nats.connect(server.url) as client:
            assert (await client.jetstream().stream_info("kept")).config.name == "kept"


def test_a_server_is_not_told_of_the_cluster_that_we_run_in(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", LOOPBACK)
    with NatsServer(tmp_path) as server:
        environment = Path(f"/proc/{server.pid}/environ").read_bytes()
    assert b"PATH=" in environment
    assert b"KUBERNETES_" not in environment


def test_ports_are_never_handed_out_twice():
    ports = [Port() for _ in range(400)]
    assert len({port.number for port in ports}) == len(ports)


@pytest.mark.parametrize(
    ("fixture", "words", "refusal"),
    [
        ("redis_server", b"PING\r\n", b"NOAUTH"),
        ("nats_server", b"CONNECT {}\r\nPING\r\n", b"Authorization Violation"),
    ],
)
def test_a_broker_refuses_a_client_without_its_password(request, fixture, words, refusal):
    server = request.getfixturevalue(fixture)
    with socket.create_connection((LOOPBACK, server.port), timeout=60) as connection:
        connection.sendall(words)
        assert refusal in next(line for line in connection.makefile("rb") if line[:4] != b"INFO")


async def test_etcd_refuses_a_client_without_its_certificate(plane):
    async with aiohttp.ClientSession() as session:
        with pytest.raises(aiohttp.ClientError):
            await session.get(f"{plane.etcd.url}/health", ssl=plane.etcd.authority.client_context())


async def test_a_service_account_is_known_and_has_no_rights_of_its_own(plane):
    headers = {"Authorization": f"Bearer {plane.service_account_token('default', 'nobody')}"}
    tls = plane.apiserver.authority.client_context()
    async with aiohttp.ClientSession(headers=headers) as session:
        answer = await session.get(f"{plane.url}/api/v1/pods", ssl=tls)
        assert answer.status == 403
        assert "system:serviceaccount:default:nobody" in await answer.text()
