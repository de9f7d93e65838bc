"""Which proxy stands before a server: `proxy-url`, else the environment as Go reads it."""

from collections.abc import Mapping
from contextlib import suppress
from ipaddress import ip_address, ip_network

from yarl import URL

from schedbus.model.errors import InputError


def choose_proxy(server: URL, proxy_url: str, environment: Mapping[str, str]) -> URL | None:
    def variable(name: str) -> str:
        return environment.get(name) or environment.get(name.lower(), "")

    if proxy_url:
        return _checked("proxy-url", proxy_url)
    name = f"{server.scheme.upper()}_PROXY"
    exempt = ["localhost", "127.0.0.0/8", "::1", *variable("NO_PROXY").lower().split(",")]
    if not (proxy := variable(name)) or any(_covers(each.strip(), server) for each in exempt):
        return None
    return _checked(name, proxy if "://" in proxy else f"http://{proxy}")


def _checked(source: str, text: str) -> URL:
    with suppress(ValueError):
        if (url := URL(text)).host and url.scheme in ("http", "https", "socks5", "socks5h"):
            return url
    raise InputError(f"{source} must be a URL that starts with http://, https:// or socks5://")


def _covers(entry: str, server: URL) -> bool:
    """An entry of NO_PROXY is `*`, a range, or an address or a domain with an optional port."""
    host = server.host or ""
    with suppress(ValueError):
        return ip_address(host) in ip_network(entry, strict=False)
    name = entry.removesuffix(f":{server.port}").strip("[]")
    if name.startswith(("*.", ".")):
        return host.endswith(name.removeprefix("*"))
    return name in ("*", host) or (bool(name) and host.endswith(f".{name}"))
