"""kubectl and schedbus read the same files, and the server must take both for the same user."""

import asyncio
import json
import re
import shutil
import sys
import time

import pytest
import uvloop
import yaml
from aiohttp import web

from schedbus.kube import Api, ApiError, UnreachableError
from schedbus.model.errors import InputError, SchedbusError
from schedbus.model.resources import PODS
from schedbus_sandbox.ports import LOOPBACK, Port
from tests.kube.gateways import chain, connect, echo, serving, socks5, tunnel
from tests.kube.kubeconfigs import (
    V1,
    V1BETA1,
    answer,
    credential,
    inline,
    jwt,
    plugin,
    saved,
    user_info,
    whoami,
)
from tests.support.objects import pod

TOKEN = {"token": "<token>"}
CAROL = {"client-certificate": "carol.crt", "client-key": "carol.key"}
CAROL_INLINE = {"client-certificate-data": "<carol.crt>", "client-key-data": "<carol.key>"}
CA = {"certificate-authority": "ca.crt"}
FAILS = plugin("raise SystemExit(1)")


def refused(cause):
    return re.compile(cause)


def printing(text, **fields):
    return plugin(f"print({text!r})", **fields)


def oidc(**config):
    issuer = {"idp-issuer-url": "https://issuer.invalid", "client-id": "kubectl"}
    return {"auth-provider": {"name": "oidc", "config": issuer | config}}


USERS = {
    "a token": (TOKEN, "admin"),
    "a wrong token": ({"token": "wrong"}, refused("401")),
    "a token of two lines": ({"token": "a\nb"}, refused("control character")),
    "a token file": ({"tokenFile": "token"}, "admin"),
    "a token file before a token": ({"token": "old", "tokenFile": "token"}, "admin"),
    "a token if its file is missing": (TOKEN | {"tokenFile": "gone"}, "admin"),
    "a missing token file": ({"tokenFile": "gone"}, refused("tokenFile: .*gone: No such file")),
    "a token and a password": (TOKEN | {"username": "u", "password": "p"}, refused("username")),
    "a certificate in files": (CAROL, "carol"),
    "a certificate inline": (CAROL_INLINE, "carol"),
    "a certificate twice": (CAROL | CAROL_INLINE, refused("client-certificate-data cannot")),
    "a certificate without a key": ({"client-certificate": "carol.crt"}, refused("client-key")),
    "a key that is none": (CAROL | {"client-key": "ca.crt"}, refused("not a valid PEM pair")),
    "as": (TOKEN | {"as": "nobody"}, "nobody"),
    "as, in full": (
        TOKEN
        | {"as": "zoë", "as-uid": "7", "as-groups": ["a", "b,c"]}
        | {"as-user-extra": {"acme.com/project": ["x", "w"], "100% é": ["z"]}},
        "zoë",
    ),
    "as, without the right": (CAROL | {"as": "admin"}, refused("403")),
    "groups without as": (TOKEN | {"as-groups": ["a"]}, refused("as-groups")),
    "nulls, extensions and unknown fields": (
        TOKEN | {"exec": None, "as": None, "colour": 1, "extensions": [{"name": "x"}]},
        "admin",
    ),
    "a field of the wrong type": (TOKEN | {"as": ["nobody"]}, refused(r"\$\.as")),
    "a plugin": (credential(token="<token>"), "admin"),
    "a plugin and as": (credential(token="<token>") | {"as": "nobody"}, "nobody"),
    "a plugin of v1beta1, as aws writes it": (
        printing(
            answer(V1BETA1, token="<token>"), apiVersion=V1BETA1, env=None, interactiveMode=None
        ),
        "admin",
    ),
    "a plugin beside the file": (plugin("", command="./login", args=None), "carol"),
    "a token before a plugin": (TOKEN | FAILS, "admin"),
    "a certificate before a plugin": (CAROL | FAILS, "carol"),
    "a plugin that fails": (FAILS, refused("exit status 1")),
    "a missing plugin": (plugin("", command="no-such", installHint="Get it."), refused("Get it")),
    "a plugin of v1alpha1": (
        printing("", apiVersion="client.authentication.k8s.io/v1alpha1"),
        refused("apiVersion"),
    ),
    "a plugin that answers in another version": (
        printing(answer(V1BETA1, token="<token>")),
        refused(f"apiVersion {V1}"),
    ),
    "a plugin that prints a bare token": (printing("<token>"), refused("not an ExecCredential")),
    "a plugin that gives nothing": (credential(), refused("neither a token")),
    "a plugin that needs a terminal": (
        printing(answer(token="<token>"), interactiveMode="Always"),
        refused("not a terminal"),
    ),
    "a plugin and a provider": (FAILS | oidc(), refused("exec and auth-provider")),
    "gcp": ({"auth-provider": {"name": "gcp"}}, refused("'gcp'.*gke-gcloud-auth-plugin")),
    "azure": ({"auth-provider": {"name": "azure"}}, refused("'azure'.*kubelogin")),
    "oidc that has run out": (oidc(**{"id-token": jwt(exp=1)}), refused("no refresh-token")),
}

CLUSTERS = {
    "an authority in a file": (CA, "admin"),
    "the server's own certificate as the authority": (
        {"certificate-authority": "own.crt"},
        "admin",
    ),
    "no authority": ({}, refused("certificate verify failed")),
    "an authority twice": (CA | {"certificate-authority-data": "<ca.crt>"}, refused("both")),
    "an authority that is none": ({"certificate-authority": "token"}, refused("not valid PEM")),
    "a missing authority": ({"certificate-authority": "gone"}, refused("certificate-authority")),
    "insecure": ({"insecure-skip-tls-verify": True}, "admin"),
    "insecure with an authority": (CA | {"insecure-skip-tls-verify": True}, refused("insecure")),
    "a server name": (CA | {"tls-server-name": "localhost"}, "admin"),
    "a wrong server name": (CA | {"tls-server-name": "other"}, refused("not valid for 'other'")),
    "a slash at the end": (CA | {"server": "<url>/", "disable-compression": True}, "admin"),
    "a proxy of no known kind": (CA | {"proxy-url": f"ftp://{LOOPBACK}"}, refused("proxy-url")),
}


@pytest.fixture
def write(plane, config, tmp_path):
    """`write(user, cluster)` makes a kubeconfig, in a folder with the files that it may name."""
    folder, authority = tmp_path / "kube", plane.apiserver.authority
    folder.mkdir()
    carol = authority.issue("carol")
    for path in (carol.cert, carol.key, authority.cert):
        shutil.copy(path, folder)
    shutil.copy(plane.apiserver.identity.cert, folder / "own.crt")
    (folder / "token").write_text(f"{plane.token}\n")
    pair = answer(clientCertificateData=carol.cert.read_text(), clientKeyData=carol.key.read_text())
    (folder / "login").write_text(f"#!{sys.executable} -S\nprint({pair!r})\n")
    (folder / "login").chmod(0o700)
    values = {each.name: inline(each) for each in folder.iterdir()}
    values |= {"token": plane.token, "url": plane.url}

    def write(user=TOKEN, cluster=CA, **how):
        config["users"][0]["user"] = user
        config["clusters"][0]["cluster"] = {"server": plane.url, **cluster}
        text = re.sub(r"<([\w.]+)>", lambda name: values[name[1]], json.dumps(config))
        return saved(folder / "config", json.loads(text), **how)

    return write


@pytest.fixture
def agree(kubectl, plane):
    """`await agree(expected, path)`: both become that user, or both fail and we name the cause."""

    async def agree(expected, path=None, context=None):
        flags = {"--kubeconfig": path, "--context": context}
        theirs = await kubectl(*(f"{flag}={text}" for flag, text in flags.items() if text))
        if isinstance(expected, re.Pattern):
            assert theirs is None
            with pytest.raises(SchedbusError, match=expected) as raised:
                await user_info(path, context)
            assert plane.token not in str(raised.value)
        else:
            assert await user_info(path, context) == theirs
            assert theirs["username"] == expected

    return agree


@pytest.mark.parametrize("case", USERS)
async def test_users(case, write, agree):
    user, expected = USERS[case]
    await agree(expected, write(user))


@pytest.mark.parametrize("case", CLUSTERS)
async def test_clusters(case, write, agree):
    cluster, expected = CLUSTERS[case]
    await agree(expected, write(cluster=cluster))


async def test_an_admin_who_acts_as_nobody_can_neither_read_nor_write(write):
    async with Api(str(write(TOKEN | {"as": "nobody"}))) as api:
        for call in (api.list(PODS), api.create(PODS, pod("web"))):
            with pytest.raises(ApiError) as raised:
                await call
            assert raised.value.status == 403


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
async def test_however_the_file_was_saved(encoding, write, agree):
    await agree("admin", write(encoding=encoding, newline="\r\n"))


async def test_json_with_tabs(config, tmp_path, agree):
    (tmp_path / "config").write_text(json.dumps(config, indent="\t"))
    await agree("admin", tmp_path / "config")


async def test_the_default_file(config, tmp_path, agree):
    saved(tmp_path / ".kube/config", config)
    await agree("admin")


async def test_the_first_file_wins_each_entry_whole_and_paths_start_at_their_own_file(
    write, tmp_path, monkeypatch, agree
):
    last = write(TOKEN | {"as": "nobody"})
    as_dave = {"name": "dave", "user": {"tokenFile": "../kube/token", "as": "dave"}}
    first = {"users": [{"name": "sandbox", "user": {"tokenFile": "../kube/token"}}, as_dave]}
    dave = {"name": "dave", "context": {"cluster": "sandbox", "user": "dave", "namespace": "ml"}}
    second = {"current-context": "dave", "contexts": [dave], "clusters": None}
    files = saved(tmp_path / "a/config", first), "", "missing", saved(tmp_path / "b", second), last
    monkeypatch.setenv("KUBECONFIG", ":".join(map(str, files)))
    await agree("dave")
    await agree("admin", context="sandbox")
    await agree("nobody", last)
    await agree(refused("no context named 'dave'"), last, "dave")
    await agree(refused("no such file"), tmp_path / "missing")


async def test_names_must_be_unique_and_lead_somewhere(config, tmp_path, agree):
    twice = saved(tmp_path / "twice", config | {"users": config["users"] * 2})
    await agree(refused("two users are named 'sandbox'"), twice)
    for section in ("user", "cluster"):
        path = saved(tmp_path / section, config | {f"{section}s": []})
        await agree(refused(f"context 'sandbox': no {section} named 'sandbox'"), path)


@pytest.mark.parametrize("provide", [True, False])
async def test_a_plugin_is_told_the_same(provide, write, kubectl, tmp_path):
    told = tmp_path / "told"
    code = (
        "import os, sys; env = os.environ;"
        "open(env['TOLD'], 'w').write(env['KUBERNETES_EXEC_INFO']);"
        f"print({answer(token='<token>')!r})"
    )
    user = plugin(code, provideClusterInfo=provide, env=[{"name": "TOLD", "value": str(told)}])
    audience = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "x"}}
    more = {"tls-server-name": "localhost", "disable-compression": True, "extensions": [audience]}
    path = write(user, CA | more)
    assert await kubectl(f"--kubeconfig={path}")
    theirs = json.loads(told.read_text())
    told.unlink()
    assert await whoami(path) == "admin"
    assert json.loads(told.read_text()) == theirs
    assert ("cluster" in theirs["spec"]) == provide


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


async def test_a_valid_oidc_token_is_sent_as_it_is(plane, write, agree):
    token = jwt(exp=time.time() + 3600, sub="~~~???>>>")
    assert {"-", "_"} <= set(token)
    async with serving(echo, plane.apiserver.identity) as url:
        await agree(f"|Bearer {token}", write(oidc(**{"id-token": token}), CA | {"server": url}))


@pytest.mark.parametrize("client_in", ["header", "form"])
async def test_each_can_use_the_refresh_token_that_the_other_saved(
    client_in, plane, write, kubectl
):
    issued = []

    async def issuer(request):
        if request.path == "/.well-known/openid-configuration":
            return web.json_response({"token_endpoint": f"{url}/token"})
        if request.path != "/token":
            return await echo(request)
        form = await request.post()
        known = {
            "header": request.headers.get("Authorization") == "Basic a3ViZWN0bDpzJTJG",
            "form": (form.get("client_id"), form.get("client_secret")) == ("kubectl", "s/"),
        }
        if not known[client_in] or form["refresh_token"] != f"r{len(issued)}":
            return web.json_response({"error": "invalid_grant"}, status=400)
        issued.append(jwt(exp=time.time() + 3600, serial=len(issued)))
        tokens = {"id_token": issued[-1], "refresh_token": f"r{len(issued)}", "access_token": "a"}
        return web.json_response(tokens)

    def expire(**more):
        config = yaml.safe_load(path.read_text())
        config["users"][0]["user"]["auth-provider"]["config"] |= {"id-token": jwt(exp=1), **more}
        saved(path, config)

    async with serving(issuer, plane.apiserver.identity) as url:
        given = {"idp-issuer-url": url, "idp-certificate-authority-data": "<ca.crt>"}
        user = oidc(**given, **{"client-secret": "s/", "refresh-token": "r0"})
        path = write(user, CA | {"server": url})
        path.chmod(0o600)
        assert await whoami(path) == f"|Bearer {issued[0]}"
        assert path.stat().st_mode & 0o777 == 0o600
        expire()
        assert (await kubectl(f"--kubeconfig={path}"))["username"] == f"|Bearer {issued[1]}"
        expire()
        assert await whoami(path) == f"|Bearer {issued[2]}"
        expire(**{"refresh-token": "r0"})
        with pytest.raises(InputError, match="the issuer answered 400; sign in again"):
            await whoami(path)
