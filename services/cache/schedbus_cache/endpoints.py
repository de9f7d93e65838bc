"""Turns functions from a query to an answer into `query.*` endpoints."""

import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

import msgspec
import structlog

from schedbus.bus.queries import Endpoint
from schedbus.model.answers import ListQuery, Refusal
from schedbus.model.errors import UNREADABLE, InputError, SchedbusError, describe
from schedbus.runtime import metrics
from schedbus_cache.paging import NotFoundError

log = structlog.get_logger()

_ABANDONED = 499
"""In the metrics, a query whose asker left or whose deadline passed."""
_LISTING_SECONDS = 1.0
"""A listing holds the snapshot throughout. Started one at a time, they let other queries in."""

Q = TypeVar("Q")
Answer = Callable[[Q, int], Awaitable[object]]
"""Takes a query and the most bytes that a reply may have."""


def endpoint(cluster: str, name: str, shape: type[Q], answer: Answer[Q]) -> Endpoint:
    """Whatever goes wrong becomes an error reply. An empty query stands for `{}`."""
    decode = msgspec.json.Decoder(shape).decode

    answered = metrics.query_seconds.labels(cluster, name, 200)

    def read(data: bytes) -> Q:
        try:
            return decode(data.strip() or b"{}")
        except UNREADABLE as error:
            raise InputError(f"bad query: {error}") from None

    async def handle(data: bytes, max_bytes: int) -> bytes | Refusal:
        started, code = time.perf_counter(), _ABANDONED
        try:
            reply = msgspec.json.encode(await answer(read(data), max_bytes))
            code = 200
        except Exception as error:
            if (code := _code(error)) == 500:
                log.exception("a query crashed", query=name)
            return Refusal(code=code, error=describe(error)[:1000])
        finally:
            series = answered if code == 200 else metrics.query_seconds.labels(cluster, name, code)
            series.observe(time.perf_counter() - started)
        return reply

    return Endpoint(handle, _LISTING_SECONDS) if shape is ListQuery else Endpoint(handle)


def _code(error: Exception) -> int:
    if isinstance(error, InputError):
        return 400
    if isinstance(error, NotFoundError):
        return 404
    return 503 if isinstance(error, SchedbusError) else 500
