"""Kubeconfigs as people have them, each against the real API server."""

import asyncio
import base64
import json
import sys

import pytest
import yaml
from kubernetes.aio.config import incluster_config

from schedbus.kinds import POD
from schedbus.kube import Api, ApiError
from schedbus.model.errors import InputError
from schedbus.model.resources import PODS
from tests.support.objects import create, pod
from tests.support.waiting import eventually


@pytest.fixture(autouse=True)
def no_ambient_config(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("KUBECONFIG", "KUBERNETES_SERVICE_HOST"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def config(plane):
    return yaml.safe_load(plane.kubeconfig.read_text())


async def whoami(*source):
    async with Api(*(each and str(each) for each in source)) as api:
        review = await api.call("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
    return review["status"]["userInfo"]["username"]


def saved(path, config, encoding="utf-8", newline="\n"):
    path.write_text(yaml.safe_dump(config), encoding, newline=newline)
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_a_token_however_the_file_was_saved(config, tmp_path, encoding):
    assert await whoami(saved(tmp_path / "config", config, encoding, "\r\n")) == "admin"


@pytest.mark.parametrize("form", ["inline", "relative"])
async def test_a_client_certificate(plane, config, tmp_path, form):
    pair, user = plane.apiserver.authority.issue("carol"), {}
    for field, path in (("client-certificate", pair.cert), ("client-key", pair.key)):
        (tmp_path / field).write_bytes(path.read_bytes())
        inline = {f"{field}-data": base64.b64encode(path.read_bytes()).decode()}
        user |= inline if form == "inline" else {field: field}
    config["users"][0]["user"] = user
    assert await whoami(saved(tmp_path / "config", config)) == "carol"


def plugin(code):
    version = "client.authentication.k8s.io/v1"
    return {"exec": {"apiVersion": version, "command": sys.executable, "args": ["-c", code]}}


def credential(**status):
    version = "client.authentication.k8s.io/v1"
    answer = {"apiVersion": version, "kind": "ExecCredential", "status": status}
    return plugin(f"print({json.dumps(answer)!r})")


async def test_an_exec_plugin_with_a_token(plane, config, tmp_path):
    config["users"][0]["user"] = credential(token=plane.token)
    assert await whoami(saved(tmp_path / "config", config)) == "admin"


async def test_an_exec_plugin_with_a_certificate(plane, config, tmp_path):
    pair = plane.apiserver.authority.issue("dave")
    config["users"][0]["user"] = credential(
        clientCertificateData=pair.cert.read_text(), clientKeyData=pair.key.read_text()
    )
    assert await whoami(saved(tmp_path / "config", config)) == "dave"


async def test_several_files_merge_and_the_first_wins(config, tmp_path, monkeypatch):
    first = {"current-context": "sandbox", "users": config["users"]}
    config |= {"current-context": "other", "users": [{"name": "sandbox", "user": {"token": "no"}}]}
    paths = [saved(tmp_path / "a", first), tmp_path / "missing", saved(tmp_path / "b", config)]
    monkeypatch.setenv("KUBECONFIG", ":".join(map(str, paths)))
    assert await whoami() == "admin"


async def test_a_context_can_be_chosen(config, tmp_path):
    path = saved(tmp_path / "config", config | {"current-context": "elsewhere"})
    assert await whoami(path, "sandbox") == "admin"
    with pytest.raises(InputError, match=r"no context named 'elsewhere'.*from: sandbox"):
        await whoami(path)


async def test_proxy_url(plane, config, tmp_path):
    tunnels = []

    async def pipe(reader, writer):
        while data := await reader.read(65536):
            writer.write(data)
        writer.close()

    async def tunnel(reader, writer):
        tunnels.append((await reader.readuntil(b"\r\n\r\n")).split()[1].decode())
        far = await asyncio.open_connection("127.0.0.1", plane.apiserver.port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(pipe(reader, far[1]), pipe(far[0], writer), return_exceptions=True)

    async with await asyncio.start_server(tunnel, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        config["clusters"][0]["cluster"]["proxy-url"] = f"http://127.0.0.1:{port}"
        assert await whoami(saved(tmp_path / "config", config)) == "admin"
    assert tunnels == [plane.url.removeprefix("https://")]


async def test_in_cluster_watches_and_writes_outlive_a_token(
    api, plane, proxy, pipeline, tmp_path, monkeypatch
):
    token = tmp_path / "token"
    token.write_text("first")
    proxy.tokens = {"first"}
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(token))
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", plane.apiserver.authority.cert)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", proxy.url.rpartition(":")[2])
    await pipeline.start(kinds=("pod", "node"), kubeconfig="")
    async with Api() as inside:
        await eventually(lambda: proxy.open_watches("/pods"))
        token.write_text("second")
        proxy.tokens = {"second"}
        for watch in proxy.open_watches():
            watch.reset()
        await create(inside, pod("after", node="n1"))
    await pipeline.cached(POD, "default/after")
    assert {request.token for request in proxy.requests} == {"first", "second"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        pytest.param("token: [hunter2", "not valid YAML at line 1", id="broken YAML"),
        pytest.param("hunter2", "not a kubeconfig", id="another file"),
        pytest.param("", "no current-context", id="empty"),
        pytest.param("users: 3", "kubeconfig", id="the wrong shape"),
    ],
)
async def test_a_bad_file_is_named_and_not_quoted(tmp_path, text, cause):
    (path := tmp_path / "config").write_text(text)
    with pytest.raises(InputError, match=cause) as raised:
        await whoami(path)
    assert str(path) in str(raised.value)
    assert "hunter2" not in str(raised.value)


async def test_a_failing_plugin_is_an_error_and_not_anonymous_access(config, tmp_path):
    config["users"][0]["user"] = plugin("raise SystemExit('please log in')")
    with pytest.raises(InputError, match=r"credential plugin failed.*please log in"):
        await whoami(saved(tmp_path / "config", config))


async def test_a_refusal_names_the_field_and_does_not_echo_its_value(api):
    with pytest.raises(ApiError) as raised:
        await api.create(PODS, pod("bad", hostname="Hunter2!"))
    assert (raised.value.status, raised.value.fields) == (422, ("spec.hostname",))
    assert "Hunter2" not in str(raised.value)
