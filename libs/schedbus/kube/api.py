"""A JSON client for the API server.

Requests go straight to aiohttp, because the `kubernetes` package's generated models cost fourteen
times as much to decode as our trimmed structs.
"""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, Self

import aiohttp
import msgspec

from schedbus.kube.credentials import Credentials, Renewer, load_credentials
from schedbus.kube.discovery import UnknownVersionError, discover
from schedbus.kube.errors import ApiError, UnreachableError
from schedbus.kube.retries import with_retries
from schedbus.kube.transport import Transport, failure
from schedbus.model.nesting import decode_pruned
from schedbus.model.resources import NAMESPACES, Resource

Json = dict[str, Any]

MERGE_PATCH = "application/merge-patch+json"
STRATEGIC_PATCH = "application/strategic-merge-patch+json"
JSON_PATCH = "application/json-patch+json"

_CALL_SECONDS = 30.0


class Api:
    """Use as `async with Api(kubeconfig) as api`. Keys are `namespace/name`, or a bare name."""

    def __init__(
        self,
        kubeconfig: str | None = None,
        context: str | None = None,
        *,
        timeout: float = _CALL_SECONDS,
    ) -> None:
        self._source = (kubeconfig, context)
        self._timeout = timeout
        self._transport = Transport()

    async def __aenter__(self) -> Self:
        self._renewer = Renewer(self._source[0], await load_credentials(*self._source))
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._renewer.aclose()
        await self._transport.aclose()

    @property
    def credentials(self) -> Credentials:
        return self._renewer.credentials

    async def get(self, resource: Resource, key: str) -> Json | None:
        """The live object, or None if there is none."""
        try:
            return await self.call("GET", resource.path(key))
        except ApiError as error:
            if await self.is_not_found(error, resource):
                return None
            raise

    async def list(self, resource: Resource, namespace: str = "", **params: str) -> list[Json]:
        """Every live object, whole. `params` are the API's own, such as `labelSelector`."""
        items: list[Json] = []
        params = {"limit": "500", **params}
        fetch = partial(self.call, "GET", resource.collection(namespace), params=params)
        while True:
            # The caller can retry a first page itself, with nothing lost.
            page = await (with_retries(fetch) if "continue" in params else fetch())
            items += page["items"] or []
            if not (token := page["metadata"].get("continue")):
                return items
            params["continue"] = token

    async def create(self, resource: Resource, body: Json) -> Json:
        path = resource.collection(body["metadata"].get("namespace", ""))
        typed = {"apiVersion": resource.api_version, "kind": resource.kind, **body}
        return await self.call("POST", path, typed)

    async def replace(
        self, resource: Resource, key: str, body: Json, subresource: str = ""
    ) -> Json:
        return await self.call("PUT", resource.path(key, subresource), body)

    async def patch(
        self,
        resource: Resource,
        key: str,
        patch: object,
        subresource: str = "",
        patch_type: str = MERGE_PATCH,
    ) -> Json:
        return await self.call(
            "PATCH", resource.path(key, subresource), patch, body_type=patch_type
        )

    async def delete(self, resource: Resource, key: str, **options: object) -> bool:
        """Whether there was anything to delete. `options` are the API's DeleteOptions."""
        try:
            await self.call("DELETE", resource.path(key), options)
        except ApiError as error:
            if await self.is_not_found(error, resource):
                return False
            raise
        return True

    async def is_not_found(self, error: ApiError, resource: Resource) -> bool:
        """Whether the API server itself says that an object, or its whole kind, is not there."""
        if error.status != 404:
            return False
        try:
            return error.is_status or await discover(self, resource) is None
        except UnknownVersionError:
            return True

    async def cluster_uid(self) -> str:
        """A cluster's identity is the UID of its kube-system namespace."""
        namespace = await self.call("GET", NAMESPACES.path("kube-system"))
        return str(namespace["metadata"]["uid"])

    async def call(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        params: Mapping[str, str] | None = None,
        body_type: str = "application/json",
    ) -> Json:
        async with self.stream(method, path, body, params=params, body_type=body_type) as content:
            answer: Json = decode_pruned(msgspec.json.decode, await content.read())
        return answer

    @asynccontextmanager
    async def stream(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        params: Mapping[str, str] | None = None,
        body_type: str = "application/json",
        timeout: float | None = None,
        accept: str = "application/json",
    ) -> AsyncIterator[aiohttp.StreamReader]:
        """The body of a successful answer. `timeout` bounds each silence, not the whole."""
        silence = timeout or self._timeout
        options: dict[str, Any] = {
            "params": params,
            "data": None if body is None else msgspec.json.encode(body),
            "timeout": aiohttp.ClientTimeout(connect=min(silence, 10), sock_read=silence),
        }
        headers = [("Accept", accept), ("Content-Type", body_type)]
        try:
            used = await self._renewer.current()
            response = await self._send(used, method, path, headers, options)
            if response.status == 401:
                response.release()
                response = await self._send(
                    await self._renewer.renew(used), method, path, headers, options
                )
            async with response:
                if response.status >= 300:
                    wait = response.headers.get("Retry-After", "")
                    raise ApiError(f"{method} {path}", await response.read(), response.status, wait)
                yield response.content
        except aiohttp.ClientError as error:
            refused = isinstance(error, aiohttp.ClientConnectorError)
            raise UnreachableError(
                f"API server: {method} {path}: {failure(error)}", refused=refused
            ) from None

    async def _send(
        self,
        credentials: Credentials,
        method: str,
        path: str,
        headers: Sequence[tuple[str, str]],
        options: Json,
    ) -> aiohttp.ClientResponse:
        return await self._transport.send(
            credentials.route, method, path, headers=[*headers, *credentials.headers], **options
        )
