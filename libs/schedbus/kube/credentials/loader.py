"""From a cluster and a user to what each request carries."""

import math
import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import quote

import aiohttp
from yarl import URL

from schedbus.kube.credentials import oidc
from schedbus.kube.credentials.kubeconfig import Origin, Selection, select
from schedbus.kube.credentials.plugin import cluster_info, run_plugin
from schedbus.kube.credentials.proxies import choose_proxy
from schedbus.kube.credentials.schema import User, naming
from schedbus.kube.credentials.tls import client_context, present, read_pem
from schedbus.kube.transport import Headers, Route
from schedbus.model.errors import InputError

TOKEN_FILE_SECONDS = 60.0


@dataclass(frozen=True)
class Credentials:
    route: Route
    headers: Headers = field(repr=False)
    context: str | None
    namespace: str
    """The context's, if it has one."""
    expires: float
    """The Unix time from which they are to be loaded again."""

    @property
    def server(self) -> str:
        return self.route.server


@dataclass(frozen=True, repr=False)
class _Proof:
    """What shows who the user is."""

    authorization: str = ""
    key_pair: tuple[bytes, bytes] | None = None
    expires: float = math.inf


async def load_credentials(kubeconfig: str | None, context: str | None) -> Credentials:
    """Read everything afresh, running any exec plugin."""
    chosen = select(kubeconfig, context)
    cluster = chosen.cluster
    with naming(str(chosen.cluster_origin)):
        server = _server(cluster.server)
        proxy = choose_proxy(server, cluster.proxy_url, os.environ)
        sources = cluster.certificate_authority, cluster.certificate_authority_data
        authority = read_pem(chosen.cluster_origin, "certificate-authority", *sources)
        tls = client_context(
            authority,
            server_name=cluster.tls_server_name,
            insecure=cluster.insecure_skip_tls_verify,
        )
    with naming(str(chosen.user_origin)):
        # kubectl sends no secret in the clear.
        proof = await _proof(chosen, authority) if server.scheme == "https" else _Proof()
        if proof.key_pair:
            present(tls, *proof.key_pair)
        headers = _headers(proof.authorization, chosen.user)
    route = Route(str(server).rstrip("/"), tls, proxy)
    return Credentials(route, headers, chosen.context, chosen.namespace, proof.expires)


def _server(text: str) -> URL:
    """A path stays, since gateways such as Rancher tell clusters apart by it."""
    with suppress(ValueError):
        if (url := URL(text)).host and url.scheme in ("https", "http"):
            if url.user or url.password:
                raise InputError("server must hold no password: set username and password")
            return url.with_query(None).with_fragment(None)
    raise InputError("server must be a URL that starts with https:// or http://")


async def _proof(chosen: Selection, authority: bytes | None) -> _Proof:
    """What the entry itself holds comes before an auth provider or a plugin."""
    user, origin = chosen.user, chosen.user_origin
    pair = _key_pair(user, origin)
    if user.token or user.token_file:
        expires = time.time() + TOKEN_FILE_SECONDS if user.token_file else math.inf
        return _Proof(f"Bearer {_token(user, origin)}", pair, expires)
    if user.username:
        if ":" in user.username:
            raise InputError("username cannot hold a colon")
        return _Proof(aiohttp.encode_basic_auth(user.username, user.password), pair)
    if user.auth_provider:
        token, expires = await oidc.id_token(user.auth_provider, origin)
        return _Proof(f"Bearer {token}", pair, expires)
    if pair or not user.exec:
        return _Proof(key_pair=pair)
    issued = await run_plugin(user.exec, origin, cluster_info(chosen.cluster, authority))
    if issued.client_key_data:
        pair = issued.client_certificate_data.encode(), issued.client_key_data.encode()
    expires = issued.expiration_timestamp.timestamp() if issued.expiration_timestamp else math.inf
    return _Proof(issued.token and f"Bearer {issued.token}", pair, expires)


def _key_pair(user: User, origin: Origin) -> tuple[bytes, bytes] | None:
    sources = user.client_certificate, user.client_certificate_data
    if (certificate := read_pem(origin, "client-certificate", *sources)) is None:
        return None
    return certificate, read_pem(origin, "client-key", user.client_key, user.client_key_data) or b""


def _token(user: User, origin: Origin) -> str:
    """`token` stands in for a `tokenFile` that cannot be read."""
    if not user.token_file:
        return user.token
    try:
        with naming("tokenFile"):
            path = origin.locate(user.token_file)
            if token := path.read_text("utf-8-sig", "replace").strip():
                return token
            raise InputError(f"{path} is empty")
    except InputError:
        if user.token:
            return user.token
        raise


def _headers(authorization: str, user: User) -> Headers:
    headers = [
        ("Authorization", authorization.strip()),
        ("Impersonate-User", user.as_user),
        ("Impersonate-Uid", user.as_uid),
    ]
    headers = [(name, value) for name, value in headers if value]
    headers += [("Impersonate-Group", group) for group in user.as_groups]
    for key, values in user.as_user_extra.items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    for name, value in headers:
        if re.search(r"[\x00-\x08\x0a-\x1f\x7f]", value):
            raise InputError(f"the value for the header {name} holds a control character")
    return headers
