"""HTTP to a server, directly or through a proxy."""

import re
import ssl
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import aiohttp
from yarl import URL

from schedbus.model.errors import describe

Headers = Sequence[tuple[str, str]]
"""A name may repeat."""


@dataclass(frozen=True)
class Route:
    server: str
    tls: ssl.SSLContext
    proxy: URL | None = field(repr=False)


class Transport:
    def __init__(self) -> None:
        self._sessions: dict[URL | None, aiohttp.ClientSession] = {}
        """By SOCKS proxy, which aiohttp cannot choose for each request."""
        self._closed = False

    async def aclose(self) -> None:
        self._closed = True
        for session in self._sessions.values():
            await session.close()

    async def send(
        self, route: Route, method: str, path: str, *, redirects: bool = False, **options: Any
    ) -> aiohttp.ClientResponse:
        """`options` are those of aiohttp's `request`."""
        if self._closed:
            raise RuntimeError("the transport is closed")
        socks = route.proxy if route.proxy and route.proxy.scheme.startswith("socks") else None
        if socks not in self._sessions:
            self._sessions[socks] = _session(socks)
        return await self._sessions[socks].request(
            method,
            route.server + path,
            ssl=route.tls,
            proxy=None if socks else route.proxy,
            allow_redirects=redirects,
            **options,
        )


def failure(error: Exception) -> str:
    """Why a request failed, in words that are safe to show."""
    if isinstance(error, aiohttp.ClientResponseError):
        return f"bad answer ({error.status})"  # Its text has the proxy's URL, password and all.
    return re.sub(r" ssl:<.*?>", "", describe(error))  # The memory address of our TLS settings.


def _session(socks: URL | None) -> aiohttp.ClientSession:
    connector: aiohttp.TCPConnector
    if socks:
        from schedbus.kube.socks import SocksConnector  # Few need it, and importing takes time.

        connector = SocksConnector(socks)
    else:
        connector = aiohttp.TCPConnector(limit=0)
    return aiohttp.ClientSession(
        connector=connector,
        # Compressing a list costs the server more time than sending it nearby does.
        headers={"User-Agent": "schedbus", "Accept-Encoding": "identity"},
        read_bufsize=2**20,
    )
