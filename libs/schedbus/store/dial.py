"""From a URL to a Redis client. No error here quotes the URL: it may hold a password."""

from typing import Any
from urllib.parse import urlsplit, urlunsplit

from redis.asyncio import ConnectionPool, Redis, RedisCluster, Sentinel
from redis.asyncio.connection import parse_url
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import RedisError

from schedbus.model.errors import InputError

_USAGE = (
    "--redis-url: expected redis://[USER:PASSWORD@]HOST[:PORT][/DB], "
    "redis+sentinel://...HOST,HOST/NAME[/DB] or redis+cluster://...HOST, with rediss for TLS "
    "and any odd character in a password written as %XX"
)


def dial(text: str) -> tuple[Redis | RedisCluster, str]:
    """A client that has not connected yet, and its address in a form that is safe to show."""
    try:
        return _dial(text)
    except (ValueError, TypeError, LookupError, RedisError):
        raise InputError(_USAGE) from None


def _dial(text: str) -> tuple[Redis | RedisCluster, str]:
    url = urlsplit(text)
    scheme, _, topology = url.scheme.partition("+")
    user, at, hosts = url.netloc.rpartition("@")
    if url.fragment or "@" in url.path + url.query or not (hosts or scheme == "unix"):
        raise ValueError
    name, _, database = url.path.lstrip("/").partition("/")
    if not topology:
        pool = ConnectionPool(**_options(text))
        # An unknown option in the URL fails here, not on first use.
        pool.make_connection()  # type: ignore[no-untyped-call]
        return Redis.from_pool(pool), hosts or url.path

    path = f"/{database}" if topology == "sentinel" else ""
    options = _options(urlunsplit((scheme, f"{user}{at}unused", path, url.query, "")))
    del options["host"]
    options["ssl"] = options.pop("connection_class", None) is not None
    if topology == "cluster":
        from redis.asyncio.cluster import ClusterNode

        nodes = [ClusterNode(*_address(host, 6379)) for host in hosts.split(",")]
        return RedisCluster(startup_nodes=nodes, require_full_coverage=False, **options), hosts
    if topology != "sentinel" or not name:
        raise ValueError
    own = {key: value for key, value in options.items() if key.startswith("ssl")}
    own |= {key: options.pop(f"sentinel_{key}", None) for key in ("username", "password")}
    own |= {"socket_timeout": 1, "socket_connect_timeout": 1, **_manners()}
    sentinels = [_address(host, 26379) for host in hosts.split(",")]
    sentinel = Sentinel(sentinels, sentinel_kwargs=own, **options)
    return sentinel.master_for(name), f"{hosts}/{name}"


def _options(url: str) -> dict[str, Any]:
    # The store sets one deadline for a whole call, which costs less than one for each read.
    return {"socket_timeout": None, "socket_connect_timeout": 3, **_manners(), **parse_url(url)}


def _manners() -> dict[str, Any]:
    """Callers retry with their own backoff, and say why they wait."""
    return {"protocol": 2, "retry": Retry(NoBackoff(), 0)}


def _address(host: str, default_port: int) -> tuple[str, int]:
    parts = urlsplit(f"//{host}")
    if not parts.hostname:
        raise ValueError
    return parts.hostname, parts.port or default_port
