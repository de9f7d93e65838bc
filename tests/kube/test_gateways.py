"""Gateways and proxies, with kubectl as the judge."""

import asyncio

import pytest
import uvloop

from schedbus.kube import UnreachableError
from schedbus_sandbox.ports import LOOPBACK, Port
from tests.kube.gateways import chain, connect, echo, serving, socks5, tunnel
from tests.kube.kubeconfigs import (
    CA,
    TOKEN,
    whoami,
)


async def test_an_intermediate_authority(write, agree, tmp_path):
    async with serving(echo, chain(tmp_path)) as url:
        cluster = {"server": url, "certificate-authority": "../intermediate.crt"}
        await agree("|Bearer t", write({"token": "t"}, cluster))


async def test_a_gateway_with_a_path_and_a_password(plane, write, agree):
    async with serving(echo, plane.apiserver.identity) as url:
        cluster = CA | {"server": f"{url}/k8s/clusters/c-1?x=y"}
        path = write({"username": "u", "password": "pä:ss"}, cluster)
        await agree("/k8s/clusters/c-1|Basic dTpww6Q6c3M=", path)


async def test_no_secret_is_sent_in_the_clear(write, agree):
    async with serving(echo) as url:
        await agree("|", write(TOKEN, {"server": url}))


@pytest.mark.parametrize(
    ("scheme", "login", "source"),
    [
        ("http", "", "proxy-url"),
        ("http", "me:p@ss", "HTTPS_PROXY"),
        ("https", "", "proxy-url"),
        ("socks5", "", "HTTPS_PROXY"),
        ("socks5", "me:p@ss", "proxy-url"),
    ],
)
async def test_proxies(scheme, login, source, plane, write, agree, monkeypatch):
    handshake = socks5 if scheme == "socks5" else connect
    pair = plane.apiserver.identity if scheme == "https" else None
    async with tunnel(handshake, plane.apiserver.port, pair) as (address, asked):
        url = f"{scheme}://{login and login.replace('@', '%40') + '@'}{address}"
        cluster = CA | {"server": "https://cluster.invalid:6443", "tls-server-name": "localhost"}
        if source == "proxy-url":
            cluster["proxy-url"] = url
        else:
            monkeypatch.setenv(source, url)
        path = write(cluster=cluster)
        await agree("admin", path)
        assert await asyncio.to_thread(uvloop.run, whoami(path)) == "admin"  # As services run.
    assert set(asked) == {("cluster.invalid:6443", login)}


@pytest.mark.parametrize("scheme", ["http", "socks5"])
async def test_a_proxy_that_is_away_is_an_outage_and_keeps_its_password(scheme, write):
    closed = Port()
    path = write(cluster=CA | {"proxy-url": f"{scheme}://me:hunter2@{LOOPBACK}:{closed.number}"})
    with pytest.raises(UnreachableError, match=str(closed.number)) as raised:
        await whoami(path)
    assert raised.value.refused
    assert "hunter2" not in str(raised.value)
