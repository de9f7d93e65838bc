"""The `oidc` auth provider, the only one that kubectl still has."""

import asyncio
import base64
import os
import shutil
import tempfile
import time
from contextlib import aclosing
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote_plus

import aiohttp
import msgspec
import yaml
from yarl import URL

from schedbus.kube.credentials.kubeconfig import Origin
from schedbus.kube.credentials.proxies import choose_proxy
from schedbus.kube.credentials.schema import AuthProvider, Entry, convert, naming, parse
from schedbus.kube.credentials.tls import client_context, read_pem
from schedbus.kube.transport import Route, Transport, failure
from schedbus.model.errors import InputError, UnavailableError

T = TypeVar("T")

_REPLACEMENTS = {"gcp": "gke-gcloud-auth-plugin", "azure": "kubelogin"}
_MARGIN_SECONDS = 10
_ISSUER_SECONDS = 30


class _Config(Entry, frozen=True):
    idp_issuer_url: str
    client_id: str
    client_secret: str = ""
    id_token: str = ""
    refresh_token: str = ""
    idp_certificate_authority: str = ""
    idp_certificate_authority_data: str = ""


class _Claims(msgspec.Struct):
    exp: float = 0


class _Discovery(msgspec.Struct):
    token_endpoint: str


class _Tokens(msgspec.Struct):
    id_token: str
    refresh_token: str = ""


_unsaved: dict[_Config, _Config] = {}
"""Renewed tokens, by what a file that we may not write still says."""
_renewals: dict[_Config, asyncio.Task[_Config]] = {}
"""Those under way, which the clients of a process share: a refresh token may work only once."""


async def id_token(provider: AuthProvider, origin: Origin) -> tuple[str, float]:
    """A token that is valid, and the Unix time at which to ask again."""
    with naming(f"auth-provider {provider.name!r}"):
        if provider.name != "oidc":
            instead = _REPLACEMENTS.get(provider.name, "of your provider")
            raise InputError(f"kubectl has no such provider either; use the exec plugin {instead}")
        stored = convert(provider.config, _Config)
        config = _unsaved.get(stored, stored)
        if _good_until(config.id_token) <= time.time():
            if stored not in _renewals:
                _renewals[stored] = asyncio.create_task(_renew(stored, config, origin))
                _renewals[stored].add_done_callback(lambda _: _renewals.pop(stored))
            config = await asyncio.shield(_renewals[stored])
        return config.id_token, _good_until(config.id_token)


def _good_until(token: str) -> float:
    if not token:
        return 0
    try:
        _, claims, _ = token.split(".")
        expiry = msgspec.json.decode(base64.urlsafe_b64decode(claims + "=="), type=_Claims).exp
    except ValueError:
        raise InputError("id-token is not a JWT") from None
    return expiry - _MARGIN_SECONDS


async def _renew(stored: _Config, config: _Config, origin: Origin) -> _Config:
    renewed = await _refresh(config, origin)
    try:
        _save(renewed, origin)  # kubectl needs the next refresh token too.
    except (OSError, LookupError, InputError):
        _unsaved[stored] = renewed
    return renewed


async def _refresh(config: _Config, origin: Origin) -> _Config:
    if not config.refresh_token:
        raise InputError("there is no valid id-token, and no refresh-token; sign in again")
    authority = config.idp_certificate_authority, config.idp_certificate_authority_data
    tls = client_context(read_pem(origin, "idp-certificate-authority", *authority))

    async def ask(shape: type[T], method: str, url: str, **options: Any) -> T:
        route = Route(url, tls, choose_proxy(URL(url), "", os.environ))
        async with await transport.send(route, method, "", **options) as response:
            if response.status in (400, 401):
                raise _RefusedError(f"the issuer answered {response.status}; sign in again")
            response.raise_for_status()
            return msgspec.json.decode(await response.read(), type=shape)

    grant = {"grant_type": "refresh_token", "refresh_token": config.refresh_token}
    in_form = {"client_id": config.client_id, "client_secret": config.client_secret}
    in_header = aiohttp.encode_basic_auth(*(quote_plus(each) for each in in_form.values()))
    discovery = config.idp_issuer_url.removesuffix("/") + "/.well-known/openid-configuration"
    try:
        async with aclosing(Transport()) as transport, asyncio.timeout(_ISSUER_SECONDS):
            endpoint = (await ask(_Discovery, "GET", discovery, redirects=True)).token_endpoint
            try:
                headers = [("Authorization", in_header)]
                tokens = await ask(_Tokens, "POST", endpoint, data=grant, headers=headers)
            except _RefusedError:  # OAuth has two ways for a client to name itself.
                form = grant | {name: text for name, text in in_form.items() if text}
                tokens = await ask(_Tokens, "POST", endpoint, data=form)
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        raise UnavailableError(
            f"{origin}: cannot renew id-token at {config.idp_issuer_url}: {failure(error)}"
        ) from None
    refresh_token = tokens.refresh_token or config.refresh_token
    return msgspec.structs.replace(config, id_token=tokens.id_token, refresh_token=refresh_token)


class _RefusedError(InputError):
    """The issuer does not accept the client, or its refresh token."""


def _save(config: _Config, origin: Origin) -> None:
    file = origin.file.resolve()
    if not (file.is_file() and os.access(file, os.W_OK)):
        raise PermissionError
    document = parse(file.read_bytes()) or {}
    for entry in document["users"]:
        if entry.get("name") == origin.name:
            tokens = {"id-token": config.id_token, "refresh-token": config.refresh_token}
            entry["user"]["auth-provider"]["config"] |= tokens
    with tempfile.TemporaryDirectory(dir=file.parent) as folder:
        (draft := Path(folder, file.name)).write_text(yaml.safe_dump(document, sort_keys=False))
        shutil.copymode(file, draft)
        if (old := file.stat()).st_uid != draft.stat().st_uid:
            os.chown(draft, old.st_uid, old.st_gid)
        draft.replace(file)
