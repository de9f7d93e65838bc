"""The stream that keeps the live subjects for a while. Nothing that we answer rests on it."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple, NoReturn

import msgspec

from schedbus.bus.connection import Bus
from schedbus.bus.jetstream import call
from schedbus.bus.pulls import SECOND
from schedbus.bus.reader import Entry, read
from schedbus.bus.streams import NamedStream, StreamInfo, list_streams
from schedbus.bus.subjects import ALL_LIVE
from schedbus.model.errors import SchedbusError, UnavailableError
from schedbus.runtime.health import TaskHealth

_RETRY_SECONDS = 0.5


class _Description(msgspec.Struct, rename="camel"):
    whole_since: datetime
    """Messages from before were never kept, or were dropped under earlier limits."""


class Reach(NamedTuple):
    """How far back the history is whole, and what ends it there."""

    since: datetime
    limit: str


def reach_of(info: StreamInfo, now: datetime) -> Reach:
    config, state = info.config, info.state
    began = msgspec.json.decode(config["description"], type=_Description).whole_since
    ends = [
        Reach(began, "none was kept before"),
        Reach(now - timedelta(seconds=config["max_age"] / SECOND), "--history keeps no more"),
    ]
    # NATS does not say why it dropped a message. A stream that ran out of room is still full.
    if state.first_ts and state.first_seq > 1 and state.bytes * 2 > config["max_bytes"]:
        ends.append(Reach(state.first_ts, "--history-max-bytes keeps no more"))
    return max(ends)


class History(NamedStream):
    def __init__(self, bus: Bus) -> None:
        super().__init__(bus, bus.subjects.history)

    async def drop(self) -> bool:
        """Returns whether there was one. Permissions written for 0.1 allow only the look."""
        found = await list_streams(self.bus, self.bus.subjects.live(ALL_LIVE[-1]))
        if self.name in found:
            await self.delete()
        return self.name in found

    async def keep(
        self, seconds: float, max_bytes: int, replicas: int, pause: float, health: TaskHealth
    ) -> NoReturn:
        """Limits are set once, so that replicas with different ones do not undo each other's."""
        wanted = {
            "name": self.name,
            "subjects": [self.bus.subjects.live(each) for each in ALL_LIVE],
            "max_age": round(seconds * SECOND),
            "max_bytes": max_bytes,
            "num_replicas": replicas,
            "duplicate_window": SECOND,
            "no_ack": True,
        }
        info = await self.info()
        if info and not wanted.items() <= info.config.items():
            whole_since = reach_of(info, _now(info)).since
            await self._configure("UPDATE", info.config | wanted, whole_since)
        while True:
            if await self.info() is None:
                await self._create(wanted)
            health.ok()
            await asyncio.sleep(pause)

    async def _create(self, config: dict[str, Any]) -> None:
        try:
            await self._configure("CREATE", config | {"storage": "file"}, datetime.now(UTC))
        except UnavailableError:
            if await self.info() is None:  # Else another replica was quicker.
                raise

    async def _configure(self, verb: str, config: dict[str, Any], whole_since: datetime) -> None:
        description = msgspec.json.encode(_Description(whole_since)).decode()
        body = config | {"description": description}
        await call(self.bus, f"STREAM.{verb}.{self.name}", body, StreamInfo)


class Replay:
    """Reads the history from a time on. What is live reaches it by the same stream, in order."""

    def __init__(self, history: History, info: StreamInfo, seconds: float) -> None:
        self._history = history
        self._created, self._end = info.created, info.state.last_seq
        self._start = _now(info) - timedelta(seconds=seconds)
        self._last: Entry | None = None
        reach = reach_of(info, _now(info))
        self.short_of = reach if reach.since > self._start else None
        """Where the history ends, if that is later than the time asked for."""

    @classmethod
    async def open(cls, bus: Bus, seconds: float) -> "Replay":
        if (info := await (history := History(bus)).info()) is None:
            raise SchedbusError(
                f"cluster {bus.cluster} keeps no history: give its watchers --history 1h"
            )
        return cls(history, info, seconds)

    async def past(self, on_loss: Callable[[str], object]) -> AsyncGenerator[Entry]:
        """Up to where the history ended when it was opened."""
        async with aclosing(self._read(on_loss)) as entries:
            async for entry in entries:
                if entry is None or entry.sequence > self._end:
                    return
                yield entry
                if entry.sequence == self._end:
                    return

    async def onwards(
        self, on_loss: Callable[[str], object], on_problem: Callable[[str | None], object]
    ) -> AsyncGenerator[Entry]:
        """With no end. After a break it goes on where it was."""
        problem = None
        while True:
            try:
                async with aclosing(self._read(on_loss)) as entries:
                    async for entry in entries:
                        if problem:
                            on_problem(problem := None)
                        if entry:
                            yield entry
            except UnavailableError as error:
                if not problem:
                    on_problem(problem := str(error))
                await asyncio.sleep(_RETRY_SECONDS)

    async def _read(self, on_loss: Callable[[str], object]) -> AsyncGenerator[Entry | None]:
        """None whenever nothing is left."""
        if self._last and not await self._still_has(self._last):
            on_loss("NATS has lost a part of the history")
            self._start = datetime.fromtimestamp(self._last.stored_at / SECOND + 1e-6, UTC)
            self._last = None
        where = self._last.sequence if self._last else self._start
        async with read(self._history, where) as reader:
            async for batch in reader:
                for entry in batch:
                    if self._last and entry.sequence != self._last.sequence + 1:
                        on_loss("the history dropped them before we could read them")
                    self._last = entry
                    yield entry
                if not batch:
                    yield None

    async def _still_has(self, entry: Entry) -> bool:
        """Whether the stream is the same, and has not gone back. Else sequences mean nothing."""
        info = await self._history.existing()
        same, self._created = info.created == self._created, info.created
        return same and info.state.last_seq >= entry.sequence


def _now(info: StreamInfo) -> datetime:
    return info.ts or datetime.now(UTC)
