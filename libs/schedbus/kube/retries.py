"""Asking an overloaded API server again, where giving up would cost it more."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from schedbus.kube.errors import ApiError
from schedbus.runtime.backoff import Backoff
from schedbus.runtime.clock import SYSTEM_CLOCK, Clock

T = TypeVar("T")

_RETRIES = 10
"""As many as client-go makes."""
_LONGEST_WAIT = 60


def is_overload(error: ApiError) -> bool:
    """Throttling, or a request that ran out of time in etcd or in the API server."""
    return error.status in (429, 500, 504) or (error.status == 503 and error.retry_after > 0)


def asked_wait(error: Exception) -> float:
    """The seconds of a Retry-After, within reason."""
    return min(error.retry_after, _LONGEST_WAIT) if isinstance(error, ApiError) else 0


async def with_retries(
    read: Callable[[], Awaitable[T]],
    on_retry: Callable[[ApiError], object] = lambda _: None,
    clock: Clock = SYSTEM_CLOCK,
) -> T:
    """For reads only: a write that failed like this may have been applied."""
    backoff = Backoff(0.25, 4, clock)
    for _ in range(_RETRIES):
        try:
            return await read()
        except ApiError as error:
            if not is_overload(error):
                raise
            on_retry(error)
            backoff.record()
            await backoff.wait(asked_wait(error))
    return await read()
