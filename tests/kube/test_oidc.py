"""The oidc auth provider, with kubectl as the judge."""

import asyncio
import os
import time

import pytest
import yaml
from aiohttp import web

from schedbus.model.errors import InputError
from tests.kube.gateways import echo, serving
from tests.kube.kubeconfigs import (
    CA,
    jwt,
    oidc,
    saved,
    whoami,
)


async def test_a_valid_oidc_token_is_sent_as_it_is(plane, write, agree):
    token = jwt(exp=time.time() + 3600, sub="~~~???>>>")
    assert {"-", "_"} <= set(token)
    async with serving(echo, plane.apiserver.identity) as url:
        await agree(f"|Bearer {token}", write(oidc(**{"id-token": token}), CA | {"server": url}))


@pytest.mark.parametrize("client_in", ["header", "form"])
async def test_each_can_use_the_refresh_token_that_the_other_saved(
    client_in, plane, write, kubectl, monkeypatch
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
        assert await asyncio.gather(whoami(path), whoami(path)) == [f"|Bearer {issued[2]}"] * 2
        expire()
        before = path.read_text()
        with monkeypatch.context() as read_only:  # A mode would not stop root.
            read_only.setattr(os, "access", lambda *_: False)
            assert [await whoami(path), await whoami(path)] == [f"|Bearer {issued[3]}"] * 2
        assert path.read_text() == before
        expire(**{"refresh-token": "r0"})
        with pytest.raises(InputError, match="the issuer answered 400; sign in again"):
            await whoami(path)
