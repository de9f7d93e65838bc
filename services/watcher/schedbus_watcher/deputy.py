"""Keeps a watcher ready to take over from its peers. While it has had none, this costs nothing."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from schedbus.bus.connection import Bus
from schedbus.bus.roster import Duty, Roster
from schedbus.bus.streams import streams_of
from schedbus.kinds import POD
from schedbus.model.errors import UnavailableError
from schedbus.runtime.tasks import run_all
from schedbus_watcher.reflector import Reflector
from schedbus_watcher.witness import Witness

_SMALL = 1000


class Deputy:
    def __init__(
        self, reflectors: Mapping[str, Reflector[Any]], roster: Roster, witness: Witness, bus: Bus
    ) -> None:
        self._reflectors, self._roster, self._witness, self._bus = reflectors, roster, witness, bus
        self._has_peer = asyncio.Event()
        self._has_looked = self._was_ready = False

    def offering(self, duties: Mapping[str, Duty]) -> Mapping[str, Duty]:
        """The roster asks for these whenever it has news, and before it takes any."""
        if not self._has_peer.is_set() and any(
            each.service == "watcher" for each in self._roster.peers
        ):
            self._has_peer.set()
            for each in self._reflectors.values():
                each.witness = self._witness
        return duties

    def is_ready(self) -> bool:
        """A rolling update must not end a peer while this one is still reading its streams."""
        if self._has_peer.is_set() and not self._was_ready:
            loading = any(each.standby.is_loading for each in self._reflectors.values())
            self._was_ready = self._has_looked and not loading
            return self._was_ready
        return True

    async def run(self, interval: float) -> None:
        await self._has_peer.wait()
        try:
            await run_all(self._witness.run(), self._stand_by(interval))
        finally:
            for each in self._reflectors.values():
                await each.standby.stop()

    async def _stand_by(self, interval: float) -> None:
        while True:
            with suppress(UnavailableError):
                streams = await streams_of(self._bus)
                for name, each in self._reflectors.items():
                    if (
                        name in streams
                        and name not in self._roster.holds
                        and _is_worth_it(name, streams[name].state.messages)
                    ):
                        each.standby.start()
                self._has_looked = True
            await asyncio.sleep(interval)


def _is_worth_it(kind: str, messages: int) -> bool:
    """A small stream is read in no time. Pods always count, since their marker is seldom last."""
    return kind == POD.name or messages > _SMALL
