"""This replica's copy of what the rules read. Each query brings it up to date first."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterable, Sequence, Set
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NoReturn

from schedbus.kinds import NODE, NRT, POD, Kind
from schedbus.kinds.reservations import RESERVATION
from schedbus.model.errors import NotReadyError
from schedbus.model.pod import Pod
from schedbus.runtime.health import TaskHealth
from schedbus.scheduling.cycle import KindView
from schedbus.scheduling.framework import Profile
from schedbus.scheduling.holds import fulfilled_in
from schedbus.scheduling.state.cluster import PodsNotLoadedError
from schedbus.store.connection import Store
from schedbus.store.feed import Change, Feed
from schedbus.store.layout import Checkpoint, decode_totals, state_of
from schedbus.store.reader import Cache, not_ready, object_decoder

_REFRESH_SECONDS = 0.25
_KEEP_PODS_SECONDS = 600.0
_NODES_TO_LOAD_AT_ONCE = 50
_CHANGES_AT_ONCE = 200


@dataclass(frozen=True)
class Freshness:
    as_of: datetime | None
    stale: bool


class Snapshot:
    def __init__(
        self,
        store: Store,
        profile: Profile,
        stale_after: float,
        unwatched: Callable[[], Set[str]],
    ) -> None:
        self.profile = profile
        self.state = profile.new_state(lazy_pods=True)
        self.nodes, self.nrts = self.state.objects(NODE), self.state.objects(NRT)
        self.totals = self.state.totals
        self.checkpoints: dict[str, Checkpoint | None] = {}
        self.listeners: list[Callable[[set[str]], object]] = []
        """Each is told the names of the nodes that changed, with their pods or what describes them.
        """
        self._kinds = {kind.name: kind for kind in profile.kinds}
        self._dropped: Set[str] = set()
        """The kinds that nobody watches any more. What Redis has left of them must not count."""
        self._keep_pods_until = 0.0
        self._stale_after = stale_after
        self._unwatched = unwatched
        self._feed = Feed(store, list(self._kinds))
        self._cache = Cache(store, None)
        self._lock = asyncio.Lock()

    @property
    def informer_mode(self) -> str:
        """The watcher's, since it chose the views."""
        return self.state.informer_mode

    @asynccontextmanager
    async def current(
        self, needs: Sequence[Kind[Any]] = (), *, allow_stale: bool = False
    ) -> AsyncIterator[Freshness]:
        """Refresh, and hold still for the block. Raises NotReadyError unless `allow_stale`."""
        async with self._lock:
            self._follow_the_watchers()
            self._take_in(await self._feed.poll(all_pods=time.monotonic() < self._keep_pods_until))
            problems = [problem for kind in needs if (problem := self._problem(kind))]
            if problems and not allow_stale:
                raise NotReadyError(f"not ready: {'; '.join(problems)}")
            times = [at for kind in needs if (at := self._confirmed_at(kind))]
            as_of = min(times) if times and len(times) == len(needs) else None
            yield Freshness(as_of, bool(problems))

    def view_of(self, kind: Kind[Any]) -> KindView:
        """Call within `current`. The cluster may lack any kind but pods and nodes."""
        checkpoint = self.checkpoints.get(kind.name)
        state = state_of(checkpoint, self._stale_after)
        if kind not in (POD, NODE):
            if state == "forbidden" or kind.name in self._dropped:
                return KindView(watched=False)
            if state == "absent":
                return KindView(absent=True)
        problem = "" if state == "synced" else self._problem(kind)
        if checkpoint is None:
            return KindView(problem=problem)
        stub = min(checkpoint.stubs) if checkpoint.stubs else ""
        is_whole = checkpoint.audited == checkpoint.version
        return KindView(
            problem=problem, as_of=checkpoint.confirmed_at, stub=stub, is_whole=is_whole
        )

    async def settle(self, *, with_pods_of: Iterable[str] = ()) -> None:
        """Call within `current`. Brings the rules' tables up to date, and these nodes' pods."""
        await self._load(with_pods_of)
        while not self.state.settled:
            try:
                self.state.settle(_CHANGES_AT_ONCE)
            except PodsNotLoadedError as error:
                await self._load(error.nodes)
                continue
            if not self.state.settled:
                await asyncio.sleep(0)  # A rebuild changes everything, and others need the loop.

    async def pods_on(self, names: Iterable[str]) -> dict[str, list[Pod]]:
        """Call within `current`."""
        names = list(names)
        await self._load(names)
        return {name: sorted(self.state.pods_on(name), key=lambda pod: pod.key) for name in names}

    async def load_pods(self, names: Sequence[str]) -> None:
        """Call outside `current`. All pods take seconds, so other queries go in between."""
        for first in range(0, len(names), _NODES_TO_LOAD_AT_ONCE):
            async with self._lock:
                await self._load(names[first : first + _NODES_TO_LOAD_AT_ONCE])

    def keep_pods(self) -> None:
        """Pods are the bulk of a replica's memory, so they stay only while queries need them."""
        self._keep_pods_until = time.monotonic() + _KEEP_PODS_SECONDS

    async def keep_current(self, task_health: TaskHealth) -> NoReturn:
        """Keeps each query's own refresh small. While pods sync, that would be wasted work."""
        while True:
            if await self._pods_are_synced():
                async with self.current():
                    await self.settle()
                    if time.monotonic() > self._keep_pods_until:
                        self.state.unload_pods()
            task_health.ok()
            await asyncio.sleep(_REFRESH_SECONDS)

    async def _pods_are_synced(self) -> bool:
        checkpoint = self.checkpoints.get(POD.name)
        if state_of(checkpoint, self._stale_after) == "syncing":
            checkpoint = await self._cache.checkpoint(POD)
        return state_of(checkpoint, self._stale_after) != "syncing"

    async def _load(self, names: Iterable[str]) -> None:
        if missing := self.state.unloaded(names):
            # They are at least as new as the snapshot, unless a rebuild began meanwhile.
            checkpoint = self.checkpoints.get(POD.name)
            found = await self._cache.pods_in_epoch(missing, checkpoint.epoch if checkpoint else "")
            for name, pods in found.items():
                self.state.load_pods(name, pods)

    def _confirmed_at(self, kind: Kind[Any]) -> datetime | None:
        checkpoint = self.checkpoints.get(kind.name)
        return checkpoint.confirmed_at if checkpoint else None

    def _problem(self, kind: Kind[Any]) -> str:
        reason = not_ready(kind.name, self.checkpoints.get(kind.name), self._stale_after) or ""
        is_left_out = reason and kind.name in self._unwatched()
        return f"{reason}, and --kinds leaves it out" if is_left_out else reason

    def _follow_the_watchers(self) -> None:
        dropped = self._unwatched() - {POD.name, NODE.name}
        for name in dropped ^ self._dropped:
            self._take_in({name: Change(None, whole=True)})
            self._feed.forget(name)
        self._dropped = dropped

    def _take_in(self, changes: dict[str, Change]) -> None:
        changed: set[str] = set()
        for name, change in changes.items():
            self.checkpoints[name] = change.checkpoint
            if name == POD.name:
                changed |= self._take_in_totals(change)
            elif name not in self._dropped:
                changed |= self._take_in_objects(self._kinds[name], change)
        if changes and self.state.objects(RESERVATION):
            self.state.fulfilled = fulfilled_in(self.state, datetime.now(UTC))
        if changed:
            for listener in self.listeners:
                listener(changed)

    def _take_in_totals(self, change: Change) -> set[str]:
        values = (dict.fromkeys(self.totals) if change.whole else {}) | change.values
        if change.whole:
            self.state.unload_pods()
        for name, value in values.items():
            self.state.set_totals(name, decode_totals(value) if value else None)
        decode = object_decoder(POD)
        for name, records in change.pods.items():
            self.state.load_pods(name, list(map(decode, records)))
        self.state.set_nominated(list(map(decode, change.nominated)))
        if change.checkpoint and change.checkpoint.informer_mode:
            self.state.set_informer_mode(change.checkpoint.informer_mode)
        return set(values)

    def _take_in_objects(self, kind: Kind[Any], change: Change) -> set[str]:
        held, decode = self.state.objects(kind), object_decoder(kind)
        values = (dict.fromkeys(held) if change.whole else {}) | change.values
        changed: set[str] = set()
        for key, value in values.items():
            if (obj := decode(value) if value else None) != held.get(key):
                changed.update(self.state.put(kind, key, obj))
        return changed
