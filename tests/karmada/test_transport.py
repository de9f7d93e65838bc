"""TLS, client certificates, and how `schedbus cache --grpc` starts and stops."""

import json
import shutil
import socket
import subprocess
import sys

import grpc
import pytest

from schedbus.model.errors import InputError
from schedbus.runtime.settings import Settings
from schedbus_cache.karmada.tls import server_credentials
from schedbus_sandbox.credentials import Authority
from schedbus_sandbox.ports import LOOPBACK
from tests.karmada.wire import Karmada, component, refusal, requirements
from tests.support.controlled import documented_token
from tests.support.objects import create, deployment, node
from tests.support.waiting import eventually

CPU = {"cpu": "1"}


@pytest.fixture
def ca(tmp_path):
    return Authority(tmp_path / "ca")


@pytest.fixture
def stranger(tmp_path):
    return Authority(tmp_path / "stranger")


@pytest.fixture
def tls(ca):
    pair = ca.issue("estimator")
    return {"grpc_auth_cert_file": str(pair.cert), "grpc_auth_key_file": str(pair.key)}


def trusting(ca, identity=None):
    own = (identity.key.read_bytes(), identity.cert.read_bytes()) if identity else ()
    return grpc.ssl_channel_credentials(ca.cert.read_bytes(), *own)


async def is_let_in(karmada, credentials):
    karmada.credentials = credentials
    try:
        return await karmada.sets() == 0
    except grpc.aio.AioRpcError as error:
        code = error.code()
    assert code is grpc.StatusCode.UNAVAILABLE
    return False


@pytest.fixture
def plugin_kubeconfig(plane, tmp_path):
    """Gets its token from a program, as those of the managed clouds do."""
    version = "client.authentication.k8s.io/v1"
    status = {"token": documented_token(plane, "karmada")}
    credential = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status})
    user = {"exec": {"apiVersion": version, "command": "echo", "args": [credential]}}
    return plane.apiserver.write_kubeconfig(tmp_path / "plugin", user)


async def test_the_command_serves_every_method_over_mutual_tls(
    api, plugin_kubeconfig, pipeline, port, ca, tls
):
    await create(api, node("a", cpu="4"))
    await create(api, deployment("web"))
    address = f"{LOOPBACK}:{port.number}"
    flags = [f"--{name.replace('_', '-')}={path}" for name, path in tls.items()]
    flags += ["--grpc", address, f"--grpc-client-ca-file={ca.cert}"]
    cache = pipeline.spawn("cache", *flags, kubeconfig=plugin_kubeconfig)
    pipeline.run("watcher")
    await pipeline.synced()
    karmada = Karmada(address, trusting(ca, ca.issue("karmada")), pipeline.cluster)
    await eventually(lambda: "serving Karmada's Estimator" in cache.log.read_text())
    assert await karmada.replicas(requirements(CPU)) == 4
    assert await karmada.sets(component(2, CPU)) == 2
    assert await karmada.unschedulable("web") == 0
    cache.stop()
    assert '"stopped"' in cache.log.read_text().splitlines()[-1]
    assert (await refusal(karmada.sets())).startswith("UNAVAILABLE")


@pytest.mark.parametrize(
    ("client_ca", "skip", "let_in"),
    [
        pytest.param(False, False, {"anonymous", "known", "unknown"}, id="TLS alone"),
        pytest.param(True, False, {"known"}, id="with a client CA"),
        pytest.param(True, True, {"anonymous", "known", "unknown"}, id="whose check is skipped"),
    ],
)
async def test_who_is_let_in(estimator, ca, stranger, tls, client_ca, skip, let_in):
    karmada = await estimator(
        **tls,
        grpc_client_ca_file=str(ca.cert) if client_ca else None,
        insecure_skip_grpc_client_verify=skip,
    )
    clients = {
        "plaintext": None,
        "anonymous": trusting(ca),
        "known": trusting(ca, ca.issue("karmada")),
        "unknown": trusting(ca, stranger.issue("karmada")),
    }
    assert {name for name, each in clients.items() if await is_let_in(karmada, each)} == let_in


async def test_a_renewed_certificate_is_served_once_its_key_is_there_too(
    estimator, ca, stranger, tls
):
    karmada, renewed = await estimator(**tls), stranger.issue("estimator")
    shutil.copy(renewed.cert, tls["grpc_auth_cert_file"])
    assert await is_let_in(karmada, trusting(ca))
    shutil.copy(renewed.key, tls["grpc_auth_key_file"])
    assert await is_let_in(karmada, trusting(stranger))
    assert not await is_let_in(karmada, trusting(ca))


def test_a_broken_tls_setup_is_refused_by_its_flag(ca, stranger, tls):
    cert, key = tls.values()
    for settings, message in [
        ({"grpc_auth_cert_file": cert}, "needs both"),
        ({"grpc_client_ca_file": str(ca.cert)}, "needs both"),
        (tls | {"grpc_auth_key_file": str(stranger.issue("x").key)}, "certificate and its key"),
        (tls | {"grpc_client_ca_file": key}, "--grpc-client-ca-file: not a PEM certificate"),
    ]:
        with pytest.raises(InputError, match=message):
            server_credentials(Settings(**settings))


async def test_a_port_in_use_ends_the_command_with_the_reason(pipeline, port):
    with socket.create_server((LOOPBACK, port.number), reuse_port=True):
        done = await pipeline.command("cache", "--grpc", f"{LOOPBACK}:{port.number}")
    assert done.code == 2
    assert done.err.splitlines()[-1].startswith("schedbus: --grpc: cannot listen on 127.0.0.1:")
    assert "already in use" in done.err


async def test_without_the_extra_the_flag_says_what_to_install(pipeline, port):
    program = (
        "import sys; sys.modules['grpc'] = sys.modules['google'] = None;"
        "import schedbus_cli.__main__"
    )
    command = [sys.executable, "-c", program, "cache", "--grpc", f"{LOOPBACK}:{port.number}"]
    done = subprocess.run(command, env=pipeline.env(), capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    assert done.stderr == "schedbus: --grpc needs an extra: pip install 'schedbus[karmada]'\n"
