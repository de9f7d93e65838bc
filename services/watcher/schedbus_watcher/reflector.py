"""Keeps one kind's stream equal to the API server.

There is one way to start or recover: load the stream, list, publish the difference, watch.
"""

import asyncio
import time
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Generic, Literal, NoReturn, TypeVar

import msgspec
import structlog

from schedbus.bus.streams import Stream
from schedbus.kinds import Kind
from schedbus.kube import Api, ApiError, UnreachableError
from schedbus.kube.watch import Collection, WatchEvent
from schedbus.model.errors import UnavailableError
from schedbus.model.events import Event
from schedbus.model.meta import Object
from schedbus.runtime import metrics
from schedbus.runtime.health import TaskHealth
from schedbus.runtime.settings import Settings
from schedbus.runtime.tasks import run_all
from schedbus_watcher.progress import Progress, Silences, is_before
from schedbus_watcher.publisher import StreamPublisher, open_outlet

log = structlog.get_logger()

T = TypeVar("T", bound=Object)

_UNSERVED: dict[int, Literal["absent", "forbidden"]] = {404: "absent", 403: "forbidden"}
_decode_any = msgspec.json.Decoder(Object).decode


@dataclass
class Reflector(Generic[T]):
    kind: Kind[T]
    api: Api
    stream: Stream
    settings: Settings

    async def run(self, task_health: TaskHealth) -> None:
        """Ends with an error whenever it has to start over."""
        bus, asked = self.stream.bus, asyncio.Event()
        cluster_uid = await self.api.cluster_uid()
        async with open_outlet(self.stream, self.kind, self.settings, cluster_uid) as publisher:
            source = Collection(self.api, self.kind.path, self.kind.field_selector)
            turn = _Turn(self.kind, source, publisher, self.settings, task_health)
            await turn.sync()
            relist = bus.subjects.control(f"relist.{self.kind.name}")
            async with bus.subscription(relist, lambda _subject, _data: asked.set()):
                await run_all(turn.watch(), turn.keep_marking(), turn.keep_tidy(), asked.wait())
        raise UnavailableError("the cache found that the stream does not add up to its markers")


def can_resume(error: ApiError | UnreachableError) -> bool:
    """Whether a broken watch may go on from its last version.

    Not if the server was away: it may be back on an older etcd, where versions are used again.
    """
    if isinstance(error, ApiError):
        return error.status in (401, 429, 500)
    return not error.refused


class _Turn(Generic[T]):
    """From one list until the next."""

    def __init__(
        self,
        kind: Kind[T],
        source: Collection,
        publisher: StreamPublisher[T],
        settings: Settings,
        task_health: TaskHealth,
    ) -> None:
        self._source = source
        self._publisher = publisher
        self._published = publisher.published
        self._settings = settings
        self._task_health = task_health
        self._labels = (settings.cluster_name, kind.name)
        self._grace = max(settings.stale_after / 6, 2)
        self._version = ""
        self._progress = Progress(datetime.now(UTC))

    async def sync(self) -> None:
        """Return once the stream equals a list. Until the kind is served, markers say why not."""
        pause = 0.25
        while True:
            self._progress = Progress(datetime.now(UTC))
            try:
                await self._list()
            except ApiError as error:
                if (state := _UNSERVED.get(error.status)) is None:
                    raise
                if state == "absent":
                    await self._publisher.send_missed(self._published.keys())
                    self._task_health.ok()
                else:
                    self._task_health.report(error)
                await self._publisher.mark(state, self._progress.confirmed_at)
                await asyncio.sleep(pause)
                pause = min(pause * 2, self._settings.stale_after / 6)
            else:
                await self._publisher.mark("synced", self._progress.confirmed_at)
                log.info("synced", kind=self._labels[1], objects=self._published.tally.count)
                return

    async def _list(self) -> None:
        unseen = self._published.keys()
        async with aclosing(self._source.pages()) as pages:
            async for page in pages:
                sightings = [self._published.read(raw) for raw in page.items or ()]
                objects = [sighting.object for sighting in sightings]
                if unseen:
                    unseen.difference_update(obj.key for obj in objects)
                    await self._publisher.send_missed(
                        [obj.key for obj in objects if self._published.replaced(obj)]
                    )
                now = datetime.now(UTC)
                await self._send([self._published.saw(each, now) for each in sightings])
                self._version = page.metadata.resource_version
                self._task_health.beat()
        await self._publisher.send_missed(unseen)
        metrics.relists.labels(*self._labels).inc()

    async def watch(self) -> NoReturn:
        # After a failure the watch is short, so that it is confirmed again soon.
        full = max(int(self._settings.stale_after / 3), 1)
        seconds = 1 if self._task_health.problem else full
        while True:
            try:
                await self._watch_for(seconds)
            except (ApiError, UnreachableError) as error:
                if not can_resume(error):
                    raise
                if isinstance(error, UnreachableError):
                    # A load balancer accepts connections for a server that is away. If this
                    # fails too, that is the case, and we start over.
                    await self._check_server()
                await self._task_health.back_off(error)
                seconds = 1
            else:
                self._task_health.ok()
                seconds = full

    async def _watch_for(self, seconds: int) -> None:
        """Bookmarks confirm nothing: they keep coming while etcd is frozen."""
        started_at, started = datetime.now(UTC), time.monotonic()
        silences, waiting_since, quiet = Silences(started_at, seconds), started_at, True
        async with aclosing(self._source.watch(self._version, seconds, self._grace)) as batches:
            async for batch in batches:
                silences.waited(waiting_since, datetime.now(UTC))
                await self._relay(batch)
                waiting_since, quiet = datetime.now(UTC), False
        silences.waited(waiting_since, datetime.now(UTC))
        lasted = time.monotonic() - started
        await self._check_server()
        if lasted >= seconds * 0.9:
            if silences.caught_up_at:
                self._progress.confirm(silences.caught_up_at)
            await self._publisher.mark("synced", self._progress.confirmed_at)
        elif quiet:
            # A server that hangs up on a slow reader has sent something. This is a proxy's doing.
            self._progress.confirm(started_at)
            await asyncio.sleep(0.5)

    async def _check_server(self) -> None:
        """A watch from a version that the server has yet to reach is silent, not an error."""
        asked_at = datetime.now(UTC)
        current = await self._source.version(self._grace)
        if is_before(current, self._version):
            raise UnavailableError(f"the API server went back from {self._version} to {current}")
        self._progress.expect(current, asked_at)
        if current == self._version:
            self._progress.reach(current)

    async def _relay(self, batch: Sequence[WatchEvent]) -> None:
        async with self._publisher.lock:
            now, events = datetime.now(UTC), []
            for change in batch:
                if change.type == "BOOKMARK":
                    continue
                sighting = self._published.read(change.object)
                if self._published.replaced(sighting.object):
                    raise UnavailableError(f"the watch skipped a delete of {sighting.object.key}")
                if change.type == "DELETED":
                    events.append(self._published.deleted(sighting.object, now))
                else:
                    events.append(self._published.saw(sighting, now))
            await self._send(events)
        self._version = _decode_any(batch[-1].object).metadata.resource_version
        self._progress.reach(self._version)
        self._task_health.beat()

    async def _send(self, events: Sequence[Event[T] | None]) -> None:
        news = [event for event in events if event]
        if news:
            await self._publisher.send(news)
        metrics.events_seen.labels(*self._labels).inc(len(events))
        metrics.events_dropped.labels(*self._labels).inc(len(events) - len(news))

    async def keep_marking(self) -> NoReturn:
        while True:
            await asyncio.sleep(self._settings.marker_interval)
            await self._publisher.mark("synced", self._progress.confirmed_at)

    async def keep_tidy(self) -> NoReturn:
        while True:
            await self._publisher.tidy()
            await asyncio.sleep(self._settings.marker_interval)
