"""Many similar writes, begun with care: what dooms one of them usually dooms them all."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from schedbus.model.errors import SchedbusError

T = TypeVar("T")

LARGEST_BATCH = 64


@dataclass(frozen=True)
class Progress(Generic[T]):
    untried: Sequence[T] = ()
    error: SchedbusError | None = None


def batches(count: int) -> Iterator[range]:
    """Positions, in batches that double from one."""
    start, size = 0, 1
    while start < count:
        yield range(start, min(start + size, count))
        start, size = start + size, min(size * 2, LARGEST_BATCH)


async def slow_start(
    items: Sequence[T], write: Callable[[T], Awaitable[None]], *, until: float
) -> Progress[T]:
    """Write a batch at a time, and stop after one that fails or ends later than `until`.

    `until` is on the monotonic clock. It keeps a long run of writes from acting on old grounds.
    """
    for batch in batches(len(items)):
        results = await asyncio.gather(*(write(items[at]) for at in batch), return_exceptions=True)
        errors = [result for result in results if result is not None]
        foreseen = [error for error in errors if isinstance(error, SchedbusError)]
        if bugs := [error for error in errors if error not in foreseen]:
            raise bugs[0]
        if foreseen or time.monotonic() > until:
            return Progress(items[batch.stop :], foreseen[0] if foreseen else None)
    return Progress()
