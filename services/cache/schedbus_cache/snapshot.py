"""This replica's copy of the nodes. Each query brings it up to date first."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NoReturn, TypeVar

import msgspec

from schedbus.kinds import NODE, NRT, POD, RESOURCEQUOTA, Kind
from schedbus.model.errors import NotReadyError
from schedbus.model.node import Node, Totals
from schedbus.model.pod import Pod
from schedbus.model.quota import ResourceQuota
from schedbus.model.topology import NodeResourceTopology
from schedbus.runtime.health import TaskHealth
from schedbus.store.connection import Store
from schedbus.store.feed import Changes, Feed
from schedbus.store.layout import Checkpoint, state_of
from schedbus.store.reader import Cache, checkpoints, not_ready, object_decoder

T = TypeVar("T")

_REFRESH_SECONDS = 0.25
_KEEP_PODS_SECONDS = 600.0
_NODES_AT_ONCE = 50
_decode_totals = msgspec.json.Decoder(Totals).decode


@dataclass(frozen=True)
class Freshness:
    as_of: datetime | None
    stale: bool


class Snapshot:
    def __init__(self, store: Store, stale_after: float, unwatched: Callable[[str], bool]) -> None:
        self.nodes: dict[str, Node] = {}
        self.totals: dict[str, Totals] = {}
        self.nrts: dict[str, NodeResourceTopology] = {}
        self.quotas: dict[str, ResourceQuota] = {}
        self.checkpoints: dict[str, Checkpoint] = {}
        self.listeners: list[Callable[[set[str]], object]] = []
        """Each is told the names of the nodes whose object, pods or NRT changed."""
        self.followers: list[Callable[[], Awaitable[object]]] = []
        """Each runs after every refresh in the background, while the snapshot holds still."""
        self._pods: dict[str, list[Pod]] = {}
        self._keep_pods_until = 0.0
        self._store = store
        self._stale_after = stale_after
        self._unwatched = unwatched
        self._feed = Feed(store)
        self._cache = Cache(store, None)
        self._lock = asyncio.Lock()

    @property
    def informer_mode(self) -> str:
        """The watcher's, since it chose the views."""
        checkpoint = self.checkpoints.get(POD.name)
        return (checkpoint and checkpoint.informer_mode) or "shared"

    def lacks(self, kind: Kind[Any]) -> bool:
        """Whether the cluster may have objects of a kind that nobody follows for us."""
        checkpoint = self.checkpoints.get(kind.name)
        forbidden = state_of(checkpoint, self._stale_after) == "forbidden"
        return forbidden or self._unwatched(kind.name)

    @asynccontextmanager
    async def current(
        self, needs: Sequence[Kind[Any]], optional: Sequence[Kind[Any]] = (), *, allow_stale: bool
    ) -> AsyncIterator[Freshness]:
        """Refresh, and hold still for the block. Raises NotReadyError unless `allow_stale`."""
        async with self._lock:
            self._take_in(await self._feed.poll())
            yield self._freshness(needs, optional, allow_stale)

    async def pods_on(self, names: Iterable[str]) -> dict[str, list[Pod]]:
        """Call within `current`. Pods are kept for a while, unless their node's pods change."""
        names = list(names)
        if missing := [name for name in names if name not in self._pods]:
            found = await self._cache.pods_on_each(missing)
            # They are at least as new as the snapshot, unless a rebuild began meanwhile.
            before, after = self.checkpoints.get(POD.name), await self._cache.checkpoint(POD)
            if before and not (after and after.epoch == before.epoch):
                raise NotReadyError("pod is syncing")
            self._pods |= found
        return {name: self._pods[name] for name in names}

    async def load_all_pods(self) -> None:
        """Call outside `current`. At first this takes seconds, so other queries go in between."""
        self._keep_pods_until = time.monotonic() + _KEEP_PODS_SECONDS
        missing = list(self.nodes.keys() - self._pods.keys())
        for first in range(0, len(missing), _NODES_AT_ONCE):
            async with self._lock:
                await self.pods_on(missing[first : first + _NODES_AT_ONCE])

    async def keep_current(self, task_health: TaskHealth) -> NoReturn:
        """Keeps each query's own refresh small. While pods sync, that would be wasted work."""
        while True:
            stored = await checkpoints(self._store)
            if state_of(stored.get(POD.name), self._stale_after) != "syncing":
                async with self.current((), allow_stale=True):
                    for follow in self.followers:
                        await follow()
                    if time.monotonic() > self._keep_pods_until:
                        self._pods.clear()  # They are the bulk of a replica's memory.
            task_health.ok()
            await asyncio.sleep(_REFRESH_SECONDS)

    def _freshness(
        self, needs: Sequence[Kind[Any]], optional: Sequence[Kind[Any]], allow_stale: bool
    ) -> Freshness:
        names = [kind.name for kind in needs]
        for kind in optional:
            state = state_of(self.checkpoints.get(kind.name), self._stale_after)
            if state != "absent" and not self.lacks(kind):
                names.append(kind.name)
        used = {name: self.checkpoints.get(name) for name in names}
        reasons = [self._not_ready(name) for name in names]
        if any(reasons) and not allow_stale:
            raise NotReadyError(f"not ready: {'; '.join(filter(None, reasons))}")
        times = [each.confirmed_at for each in used.values() if each and each.confirmed_at]
        as_of = min(times) if times and len(times) == len(used) else None
        return Freshness(as_of, any(reasons))

    def _not_ready(self, kind: str) -> str | None:
        reason = not_ready(kind, self.checkpoints.get(kind), self._stale_after)
        return (
            f"{reason}, and --kinds leaves it out" if reason and self._unwatched(kind) else reason
        )

    def _take_in(self, changes: Changes) -> None:
        self.checkpoints = changes.checkpoints
        values, whole = changes.values, changes.whole
        changed = _merge(self.totals, values[POD.name], _decode_totals, whole)
        if whole:
            self._pods.clear()
        for name in changed:
            self._pods.pop(name, None)
        changed |= _merge(self.nodes, values[NODE.name], object_decoder(NODE), whole)
        changed |= _merge(self.nrts, values[NRT.name], object_decoder(NRT), whole)
        _merge(self.quotas, values[RESOURCEQUOTA.name], object_decoder(RESOURCEQUOTA), whole)
        for name in changed - self.nodes.keys():
            self._pods.pop(name, None)
        if changed:
            for listener in self.listeners:
                listener(changed)


def _merge(
    held: dict[str, T],
    values: Mapping[str, bytes | None],
    decode: Callable[[bytes], T],
    whole: bool,
) -> set[str]:
    changed = set(values)
    if whole:
        changed.update(held)
        held.clear()
    for name, value in values.items():
        if value is None:
            held.pop(name, None)
        else:
            held[name] = decode(value)
    return changed
