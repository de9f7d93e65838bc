"""Tells `schedbus shadow` when a dry run has seen everything, so that silence is no agreement."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NoReturn

from schedbus.kinds import Kind
from schedbus.model.errors import NotReadyError, UnavailableError
from schedbus.runtime.health import TaskHealth
from schedbus.store.reader import Cache
from schedbus.store.verdicts import WORKERS, Verdicts

_PULSE_SECONDS = 1.0
_RESYNCS_REMEMBERED = 3
_LEAST_MEMORY_SECONDS = 900


@dataclass
class FirstPass:
    """One kind's part of it, from the start of its triggers until they have caught up."""

    verdicts: Verdicts
    cache: Cache
    kind: Kind[Any]
    _goal: int | None = None
    _over: bool = False

    async def wakes(self, keys: Collection[str], read: int) -> None:
        """Call before the keys are queued. `read` is how far the triggers have read the stream."""
        if not self._over:
            await self.verdicts.expect(keys)
            if self._goal is None:
                checkpoint = await self.cache.checkpoint(self.kind)
                if checkpoint and checkpoint.state != "syncing":
                    self._goal = checkpoint.sequence
            self._over = self._goal is not None and read >= self._goal
        await self.verdicts.pulse(self.kind.name, "" if self._over else "reading")


async def show_pulse(
    verdicts: Verdicts,
    kinds_in_use: Callable[[], Awaitable[Sequence[str]]],
    resync: float,
    task_health: TaskHealth,
) -> NoReturn:
    """Every resync renews the verdict on each object, so an old one is of an object that went."""
    memory = max(resync * _RESYNCS_REMEMBERED, _LEAST_MEMORY_SECONDS)
    try:
        while True:
            try:
                await verdicts.pulse(WORKERS, "", await kinds_in_use(), memory)
            except NotReadyError as error:
                await verdicts.pulse(WORKERS, f"it waits, because {error}")
            task_health.ok()
            await asyncio.sleep(_PULSE_SECONDS)
    finally:
        with suppress(UnavailableError):  # Any other replica puts it back.
            await verdicts.fall_silent(WORKERS)
