"""Wait for a condition, never for a time."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar, overload

from schedbus.model.errors import NotReadyError, UnavailableError
from schedbus_sandbox.errors import SandboxError

T = TypeVar("T")

PATIENCE_SECONDS = 90.0


@overload
async def until(what: str, probe: Callable[[], Awaitable[T | None]]) -> T: ...
@overload
async def until(what: str, probe: Callable[[], T | None]) -> T: ...
async def until(what: str, probe: Callable[[], object]) -> object:
    """The first truthy result of `probe`. `what` names it, in case there is none."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        cause = ""
        try:
            result = probe()
            if found := (await result if isinstance(result, Awaitable) else result):
                return found
        except (NotReadyError, UnavailableError) as error:
            cause = f": {error}"
        if time.monotonic() > deadline:
            raise SandboxError(f"waited {PATIENCE_SECONDS:g} s in vain for {what}{cause}")
        await asyncio.sleep(0.05)
