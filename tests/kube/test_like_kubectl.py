"""kubectl and schedbus read the same files, and the server must take both for the same user."""

import json
import re

import pytest

from schedbus.kube import Api, ApiError
from schedbus.model.resources import PODS
from schedbus_sandbox.ports import LOOPBACK
from tests.kube.kubeconfigs import (
    CA,
    TOKEN,
    V1,
    V1BETA1,
    answer,
    credential,
    jwt,
    oidc,
    plugin,
    saved,
    whoami,
)
from tests.support.objects import pod

CAROL = {"client-certificate": "carol.crt", "client-key": "carol.key"}
CAROL_INLINE = {"client-certificate-data": "<carol.crt>", "client-key-data": "<carol.key>"}
FAILS = plugin("raise SystemExit(1)")


def refused(cause):
    return re.compile(cause)


def printing(text, **fields):
    return plugin(f"print({text!r})", **fields)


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
