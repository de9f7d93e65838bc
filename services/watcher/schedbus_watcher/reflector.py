"""Keeps one kind's stream equal to the API server.

There is one way to start or recover: load the stream, list, publish the difference, watch.
"""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, aclosing
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Generic, Literal, TypeVar

import structlog

from schedbus.bus.streams import Stream
from schedbus.kinds import Kind
from schedbus.kube import Api, ApiError
from schedbus.kube.discovery import UnknownVersionError, discover
from schedbus.kube.watch import Collection, WatchEvent
from schedbus.model.errors import UnavailableError
from schedbus.model.events import Event
from schedbus.model.meta import Object
from schedbus.model.resources import Resource
from schedbus.runtime import metrics
from schedbus.runtime.backoff import Backoff
from schedbus.runtime.clock import SYSTEM_CLOCK, Clock
from schedbus.runtime.health import TaskHealth
from schedbus.runtime.patrol import Patrol
from schedbus.runtime.tasks import run_all
from schedbus_watcher.progress import Progress
from schedbus_watcher.publisher import StreamPublisher, Streams
from schedbus_watcher.watch_loop import WatchLoop

log = structlog.get_logger()

T = TypeVar("T", bound=Object)


@dataclass
class Reflector(Generic[T]):
    kind: Kind[T]
    api: Api
    stream: Stream
    open_publisher: Callable[[str], AbstractAsyncContextManager[StreamPublisher[T]]]
    """Given the cluster's UID, it begins a turn at the stream."""
    patrol: Patrol[Streams]
    stale_after: float
    clock: Clock = SYSTEM_CLOCK

    def __post_init__(self) -> None:
        self._labels = (self.stream.bus.cluster, self.kind.name)
        self._relists = Backoff(1, min(self.stale_after / 2, 60), self.clock)

    async def run(self, task_health: TaskHealth) -> None:
        """Ends with an error whenever it has to start over."""
        await self._relists.wait()
        async with self.open_publisher(await self.api.cluster_uid()) as publisher:
            source, progress = await self._sync(publisher, task_health)

            def confirmed_at() -> datetime:
                return self._time_of_day(progress.confirmed_at)

            async def relay(changes: Sequence[WatchEvent]) -> None:
                await self._relay(publisher, changes)
                if self.kind.marks_each_batch:
                    await publisher.mark("synced", confirmed_at())

            await publisher.mark("synced", confirmed_at())
            log.info("synced", kind=self.kind.name, objects=publisher.published.tally.count)
            watch_loop = WatchLoop(
                source,
                progress,
                relay=relay,
                on_confirmed=lambda: publisher.mark("synced", confirmed_at()),
                stale_after=self.stale_after,
                task_health=task_health,
                clock=self.clock,
            )
            bus, asked = self.stream.bus, asyncio.Event()
            relist = bus.subjects.control(f"relist.{self.kind.name}")
            async with bus.subscription(relist, lambda _subject, _data: asked.set()):
                upkeep = publisher.maintain(confirmed_at, self.patrol)
                await run_all(watch_loop.run(), upkeep, asked.wait())
        raise UnavailableError("the cache found that the stream does not add up to its markers")

    async def _sync(
        self, publisher: StreamPublisher[T], task_health: TaskHealth
    ) -> tuple[Collection, Progress]:
        """Return once the stream equals a list. Until the kind is served, markers say why not."""
        state: Literal["absent", "forbidden"]
        usual, expected, pause = self.kind.resource, True, 0.25
        while True:
            asked_at = self.clock.monotonic()
            try:
                if resource := usual if expected else await discover(self.api, usual):
                    source = self._source(resource, task_health)
                    return source, await self._list(source, publisher, task_health)
                state = "absent"
                await publisher.send_missed(publisher.published.keys())
                task_health.ok()
            except (ApiError, UnknownVersionError) as error:
                if isinstance(error, ApiError) and error.status != 403:
                    if error.status != 404 or not expected:
                        raise
                    expected = False  # Anyone can send a 404, so discovery has to bear it out.
                    continue
                # Either way there may be objects that we cannot see, and answers have to say so.
                state, expected = "forbidden", True
                task_health.report(error)
            await publisher.mark(state, self._time_of_day(asked_at))
            await self.clock.sleep(pause)
            pause = min(pause * 2, self.stale_after / 3, 60)

    def _source(self, resource: Resource, task_health: TaskHealth) -> Collection:
        kind, path = self.kind, resource.collection(self.kind.namespace)
        return Collection(
            self.api, path, kind.field_selector, task_health.report, kind.label_selector
        )

    async def _list(
        self, source: Collection, publisher: StreamPublisher[T], task_health: TaskHealth
    ) -> Progress:
        published, progress = publisher.published, Progress(self.clock.monotonic(), "", 0)
        unseen = published.keys()
        try:
            async with aclosing(source.pages()) as pages:
                async for page in pages:
                    sightings = [published.read(raw) for raw in page.items or ()]
                    progress.advance(page.metadata.resource_version, len(sightings))
                    if unseen:
                        objects = [sighting.object for sighting in sightings]
                        unseen.difference_update(obj.key for obj in objects)
                        await publisher.send_missed(
                            [obj.key for obj in objects if published.replaced(obj)]
                        )
                    now = self.clock.now()
                    await self._send(publisher, [published.saw(each, now) for each in sightings])
                    task_health.beat()
        finally:
            if progress.version:  # A list that got no page cost the server next to nothing.
                self._relists.record()
        await publisher.send_missed(unseen)
        metrics.relists.labels(*self._labels).inc()
        return progress

    async def _relay(self, publisher: StreamPublisher[T], changes: Sequence[WatchEvent]) -> None:
        published = publisher.published
        async with publisher.lock:
            now, events = self.clock.now(), []
            for change in changes:
                sighting = published.read(change.object)
                if published.replaced(sighting.object):
                    raise UnavailableError(f"the watch skipped a delete of {sighting.object.key}")
                if change.type == "DELETED":
                    events.append(published.deleted(sighting.object, now))
                else:
                    events.append(published.saw(sighting, now))
            await self._send(publisher, events)

    async def _send(self, publisher: StreamPublisher[T], events: Sequence[Event[T] | None]) -> None:
        news = [event for event in events if event]
        if news:
            await publisher.send(news)
        metrics.events_seen.labels(*self._labels).inc(len(events))
        metrics.events_dropped.labels(*self._labels).inc(len(events) - len(news))

    def _time_of_day(self, monotonic: float) -> datetime:
        """Worked out anew each time, so that an age stays true if the wall clock is stepped."""
        return self.clock.now() - timedelta(seconds=self.clock.monotonic() - monotonic)
