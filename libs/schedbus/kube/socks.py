"""Connections through a SOCKS5 proxy."""

from typing import Any

import aiohttp
from aiohttp.connector import Connection
from aiohttp_socks import ProxyConnectionError, ProxyConnector, ProxyError, ProxyTimeoutError
from yarl import URL


class SocksConnector(ProxyConnector):
    """Fails as aiohttp's own connector does. As with kubectl, the proxy resolves names."""

    def __init__(self, proxy: URL) -> None:
        super().__init__(
            proxy.host or "",
            proxy.port or 1080,
            username=proxy.user,
            password=proxy.password,
            rdns=True,
            limit=0,
        )

    async def connect(
        self, req: aiohttp.ClientRequest, traces: list[Any], timeout: aiohttp.ClientTimeout
    ) -> Connection:
        try:
            return await super().connect(req, traces, timeout)
        except (ProxyError, ProxyConnectionError, ProxyTimeoutError, OSError, EOFError) as error:
            cause = OSError(0, f"through the SOCKS proxy: {str(error) or type(error).__name__}")
            raise aiohttp.ClientConnectorError(req.connection_key, cause) from None
