"""Running tasks side by side, and making sure that they end."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any


async def run_all(*work: Coroutine[Any, Any, object]) -> None:
    """Run until one of them ends, then stop the rest. Its error, if any, is raised as it is."""
    tasks = [asyncio.create_task(each) for each in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()
    finally:
        await stop(*tasks)


async def stop(*tasks: asyncio.Task[Any]) -> None:
    """Cancel until they end: nats-py swallows a cancellation that arrives during a flush."""
    interrupted = False
    while running := [task for task in tasks if not task.done()]:
        for task in running:
            task.cancel()
        try:
            await asyncio.wait(running, timeout=3)
        except asyncio.CancelledError:
            interrupted = True
    for task in tasks:
        if not task.cancelled():
            task.exception()  # Whoever stops a task has a reason of their own to report.
    if interrupted:
        raise asyncio.CancelledError


async def wait(event: asyncio.Event, seconds: float) -> bool:
    """Wait until the event is set or the time is up, and clear it. Returns whether it was set."""
    if not event.is_set():
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await event.wait()
    was_set = event.is_set()
    event.clear()
    return was_set
