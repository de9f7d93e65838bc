"""Keeps one kind's stream equal to the API server.

There is one way to start or recover: load the stream, list, publish the difference, watch. Only a
replica that takes over from another may leave out the list, and go on with that one's watch.
"""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, aclosing, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Generic, Literal, TypeVar

import structlog

from schedbus.bus.streams import Stream
from schedbus.kinds import Kind
from schedbus.kinds.sighting import Sighting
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
from schedbus_watcher.census import probe
from schedbus_watcher.pace import Pace
from schedbus_watcher.position import Position
from schedbus_watcher.progress import Progress, is_before
from schedbus_watcher.publisher import StreamPublisher, Streams
from schedbus_watcher.standby import Standby
from schedbus_watcher.watch_loop import WatchLoop
from schedbus_watcher.witness import Witness

log = structlog.get_logger()

T = TypeVar("T", bound=Object)

_FAREWELL_SECONDS = 1.0


@dataclass
class Reflector(Generic[T]):
    kind: Kind[T]
    api: Api
    stream: Stream
    open_publisher: Callable[..., AbstractAsyncContextManager[StreamPublisher[T]]]
    """Given the cluster's UID, and any `replay` of a standby, it begins a turn at the stream."""
    patrol: Patrol[Streams]
    stale_after: float
    recipe: str
    standby: Standby[T]
    witness: Witness | None = None
    clock: Clock = SYSTEM_CLOCK
    pace: Pace = field(default_factory=Pace)

    def __post_init__(self) -> None:
        self._labels = (self.stream.bus.cluster, self.kind.name)
        self._task_health: TaskHealth | None = None
        self._relists = Backoff(1, min(self.stale_after / 2, 60), self.clock)

    async def run(self, task_health: TaskHealth) -> None:
        """Ends with an error whenever it has to start over."""
        # Each taking of the duty has a TaskHealth of its own. After a failure, only a list will do.
        is_takeover, self._task_health = task_health is not self._task_health, task_health
        replay = await self.standby.stop()
        if not is_takeover:
            await self._relists.wait()
        async with self.open_publisher(await self.api.cluster_uid(), replay=replay) as publisher:
            found = is_takeover and await self._resume(publisher, task_health)
            source, position = found or await self._sync(publisher, task_health)
            publisher.position, publisher.anchor = position.mark, None
            objects = publisher.published.tally.count
            log.info("resumed" if found else "synced", kind=self.kind.name, objects=objects)
            await self._watch(publisher, source, position, task_health)
        raise UnavailableError("the cache found that the stream does not add up to its markers")

    async def _watch(
        self,
        publisher: StreamPublisher[T],
        source: Collection,
        position: Position,
        task_health: TaskHealth,
    ) -> None:
        """Returns when the cache asks for a list."""

        def confirmed_at() -> datetime:
            return self._time_of_day(position.progress.confirmed_at)

        async def mark() -> None:
            await publisher.mark("synced", confirmed_at())

        async def relay(changes: Sequence[WatchEvent]) -> None:
            await self._relay(publisher, position, changes)
            if self.kind.marks_each_batch:
                await mark()

        await mark()
        watch_loop = WatchLoop(
            source,
            position.progress,
            relay=relay,
            on_confirmed=mark,
            stale_after=self.stale_after,
            task_health=task_health,
            clock=self.clock,
            pace=self.pace,
        )
        bus, asked = self.stream.bus, asyncio.Event()
        relist = bus.subjects.control(f"relist.{self.kind.name}")
        try:
            async with bus.subscription(relist, lambda _subject, _data: asked.set()):
                upkeep = publisher.maintain(confirmed_at, self.patrol)
                await run_all(watch_loop.run(), upkeep, asked.wait())
        except asyncio.CancelledError:
            # A last marker, for whoever takes over.
            with suppress(UnavailableError, TimeoutError):
                async with asyncio.timeout(_FAREWELL_SECONDS):
                    if self.witness and bus.connected:
                        await mark()
            raise

    async def _resume(
        self, publisher: StreamPublisher[T], task_health: TaskHealth
    ) -> tuple[Collection, Position] | None:
        """None on any doubt. What is confirmed stays as the last marker has it."""
        anchor = publisher.anchor
        if not (self.witness and anchor and (marker := anchor.marker).confirmed_at):
            return None
        if (watch := marker.watch) is None or watch.recipe != self.recipe:
            return None
        source = self._source(
            replace(self.kind.resource, api_version=watch.api_version), task_health
        )
        try:
            census = await probe(source, watch.objects, self.clock)
        except ApiError:
            return None
        age = await publisher.age_of(marker)
        confirmed_at = (
            self.clock.monotonic() - age - (marker.time - marker.confirmed_at).total_seconds()
        )
        went_back = is_before(
            census.version, str(max([int(watch.resource_version), *anchor.ahead.values()]))
        )
        if went_back or not await self.witness.vouches_for(age):
            return None
        progress = Progress(confirmed_at, watch.resource_version, watch.objects)
        progress.expect(census)
        task_health.ok()
        return source, Position(progress, watch.api_version, self.recipe, anchor.ahead)

    async def _sync(
        self, publisher: StreamPublisher[T], task_health: TaskHealth
    ) -> tuple[Collection, Position]:
        """Return once the stream equals a list. Until the kind is served, markers say why not."""
        state: Literal["absent", "forbidden"]
        usual, expected, pause = self.kind.resource, True, 0.25
        while True:
            asked_at = self.clock.monotonic()
            try:
                if resource := usual if expected else await discover(self.api, usual):
                    source = self._source(resource, task_health)
                    progress = await self._list(source, publisher, task_health)
                    return source, Position(progress, resource.api_version, self.recipe)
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
                    items = page.items or ()
                    progress.advance(page.metadata.resource_version, len(items))
                    sightings: Iterable[Sighting[T]] = map(published.read, items)
                    if unseen:
                        sightings = list(sightings)
                        objects = [sighting.object for sighting in sightings]
                        unseen.difference_update(obj.key for obj in objects)
                        await publisher.send_missed(
                            [obj.key for obj in objects if published.replaced(obj)]
                        )
                    now = self.clock.now()
                    events = (published.saw(each, now) for each in sightings)
                    await self._send(publisher, events, len(items))
                    task_health.beat()
        finally:
            if progress.version:  # A list that got no page cost the server next to nothing.
                self._relists.record()
        await publisher.send_missed(unseen)
        metrics.relists.labels(*self._labels).inc()
        return progress

    async def _relay(
        self, publisher: StreamPublisher[T], position: Position, changes: Sequence[WatchEvent]
    ) -> None:
        published = publisher.published
        async with publisher.lock:
            now, events = self.clock.now(), []
            for change in changes:
                sighting = published.read(change.object)
                meta = sighting.object.metadata
                if position.ahead and position.is_published(
                    sighting.object.key, meta.resource_version
                ):
                    continue
                if published.replaced(sighting.object):
                    raise UnavailableError(f"the watch skipped a delete of {sighting.object.key}")
                if change.type == "DELETED":
                    events.append(published.deleted(sighting.object, now))
                else:
                    events.append(published.saw(sighting, now))
            position.advance(changes)
            await self._send(publisher, events, len(events))

    async def _send(
        self, publisher: StreamPublisher[T], events: Iterable[Event[T] | None], seen: int
    ) -> None:
        sent = await publisher.send(filter(None, events))
        metrics.events_seen.labels(*self._labels).inc(seen)
        metrics.events_dropped.labels(*self._labels).inc(seen - sent)

    def _time_of_day(self, monotonic: float) -> datetime:
        """Worked out anew each time, so that an age stays true if the wall clock is stepped."""
        return self.clock.now() - timedelta(seconds=self.clock.monotonic() - monotonic)
