"""From a URL to a Redis client. No error here quotes the URL: it may hold a password."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit, urlunsplit

from redis.asyncio import ConnectionPool, Redis, RedisCluster
from redis.asyncio.cluster import ClusterNode
from redis.asyncio.connection import parse_url
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff
from redis.exceptions import RedisError

from schedbus.model.errors import InputError
from schedbus.store.sentinel import Primary, Sentinels

_USAGE = (
    "--redis-url: expected redis://[USER:PASSWORD@]HOST[:PORT][/DB], "
    "redis+sentinel://...HOST,HOST/NAME[/DB] or redis+cluster://...HOST, with rediss for TLS, "
    "only redis-py's options after a `?`, and any odd character in a password written as %XX"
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
        if scheme != "unix" and not re.fullmatch("/?[0-9]*", url.path):
            raise ValueError  # redis-py would quietly take database 0.
        return Redis.from_pool(_checked_pool(_options(text))), hosts or url.path

    options = _options(urlunsplit((scheme, f"{user}{at}unused", "", url.query, "")))
    login = {key: options.pop(f"sentinel_{key}", None) for key in ("username", "password")}
    _checked_pool(options)
    del options["host"]
    options["ssl"] = options.pop("connection_class", None) is not None
    if topology == "cluster" and name in ("", "0") and not database:
        nodes = [ClusterNode(*_address(host, 6379)) for host in hosts.split(",")]
        # Only a timeout of its own makes this client look for a silent node's successor.
        options["socket_timeout"] = options["socket_timeout"] or 3
        return RedisCluster(startup_nodes=nodes, require_full_coverage=False, **options), hosts
    if topology != "sentinel" or not name:
        raise ValueError
    own = {key: value for key, value in options.items() if key.startswith("ssl")}
    own |= {"socket_timeout": 2, "socket_connect_timeout": 1, **login, **_client_defaults()}
    addresses = [_address(host, 26379) for host in hosts.split(",")]
    options["db"] = int(database or options.get("db", 0))
    sentinels = Sentinels(addresses, sentinel_kwargs=own, **options)
    return sentinels.master_for(unquote(name), redis_class=Primary), f"{hosts}/{name}"


def _checked_pool(options: dict[str, Any]) -> ConnectionPool:
    """An unknown option or a missing file fails here, not on first use."""
    pool = ConnectionPool(**options)
    pool.make_connection()  # type: ignore[no-untyped-call]
    for option in ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile"):
        if option in options and not Path(options[option]).is_file():
            raise InputError(f"--redis-url: {option}: {options[option]}: no such file")
    return pool


def _options(url: str) -> dict[str, Any]:
    # The store sets one deadline for a whole call, which costs less than one for each read.
    return {
        "socket_timeout": None,
        "socket_connect_timeout": 3,
        **_client_defaults(),
        **parse_url(url),
    }


def _client_defaults() -> dict[str, Any]:
    """Callers retry with their own backoff, and say why they wait."""
    return {"protocol": 2, "retry": Retry(NoBackoff(), 0)}


def _address(host: str, default_port: int) -> tuple[str, int]:
    parts = urlsplit(f"//{host}")
    if not parts.hostname:
        raise ValueError
    return parts.hostname, parts.port or default_port
