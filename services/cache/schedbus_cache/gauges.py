"""The metrics that describe a cluster's state. They cost a little, so they need `--http`."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NoReturn, get_args

from schedbus.bus.connection import Bus
from schedbus.bus.streams import StreamInfo, streams_of
from schedbus.kinds import NRT, POD
from schedbus.model.errors import NotReadyError, UnavailableError
from schedbus.model.status import KindState
from schedbus.model.zones import FingerprintState
from schedbus.runtime import metrics
from schedbus.runtime.health import TaskHealth
from schedbus.runtime.metrics import Readings
from schedbus.scheduling.rules.numa import freshness
from schedbus.store.connection import Store
from schedbus.store.layout import Checkpoint, age_of, state_of
from schedbus.store.reader import Cache, checkpoints
from schedbus_cache.snapshot import Snapshot

_NODES_AT_ONCE = 20


class KindGauges:
    """Every replica reports every kind, and goes on from what it last knew if a server is away."""

    def __init__(
        self,
        bus: Bus,
        store: Store,
        kinds: Callable[[], Iterable[str]],
        stale_after: float,
        interval: float,
    ) -> None:
        self._bus = bus
        self._store = store
        self._stale_after = stale_after
        self._interval = interval
        self._kinds = kinds
        self._stored: dict[str, Checkpoint] = {}
        self._lags: dict[str, int] = {}

    async def run(self, task_health: TaskHealth) -> NoReturn:
        with (
            metrics.kind_state.read_from(self._states),
            metrics.kind_objects.read_from(lambda: self._each(lambda each: each.count)),
            metrics.kind_unconfirmed.read_from(lambda: self._each(age_of)),
            metrics.kind_lag.read_from(self._lag),
        ):
            while True:
                self._lags = await self._read()
                task_health.ok()
                await asyncio.sleep(self._interval)

    async def _read(self) -> dict[str, int]:
        with suppress(UnavailableError):  # The tasks that do the work say why.
            self._stored = await checkpoints(self._store)
            streams = await streams_of(self._bus)
            return {kind: _behind(self._stored.get(kind), each) for kind, each in streams.items()}
        return {}

    def _states(self) -> Readings:
        cluster, limit = self._bus.cluster, self._stale_after
        states = {kind: state_of(self._stored.get(kind), limit) for kind in self._kinds()}
        return {
            (cluster, kind, state): state == current
            for kind, current in states.items()
            for state in get_args(KindState)
        }

    def _lag(self) -> Readings:
        known = (kind for kind in self._kinds() if kind in self._lags)
        return {(self._bus.cluster, kind): self._lags[kind] for kind in known}

    def _each(self, read: Callable[[Checkpoint], float | None]) -> Readings:
        return {
            (self._bus.cluster, kind): value
            for kind in self._kinds()
            if kind in self._stored and (value := read(self._stored[kind])) is not None
        }


def _behind(checkpoint: Checkpoint | None, stream: StreamInfo) -> int:
    if checkpoint and checkpoint.incarnation == stream.identity.incarnation:
        return max(stream.state.last_seq - checkpoint.sequence, 0)
    return stream.state.last_seq


class FingerprintGauge:
    """One replica's duty. It hashes a node again only when something on it has changed."""

    def __init__(self, snapshot: Snapshot, cache: Cache, cluster: str, interval: float) -> None:
        self._snapshot = snapshot
        # Not through the snapshot, which would keep every pod of the cluster in memory.
        self._cache = cache
        self._cluster = cluster
        self._interval = interval
        self._states: dict[str, FingerprintState] = {}
        self._known = False

    async def run(self, task_health: TaskHealth) -> NoReturn:
        self._states, self._known = {}, False
        changed = set(self._snapshot.nrts)
        self._snapshot.listeners.append(changed.update)
        try:
            with metrics.fingerprints.read_from(self._counts):
                while True:
                    try:
                        await self._update(changed, task_health)
                        self._known = True
                    except NotReadyError:
                        self._known = False
                    task_health.ok()
                    await asyncio.sleep(self._interval)
        finally:
            self._snapshot.listeners.remove(changed.update)

    async def _update(self, changed: set[str], task_health: TaskHealth) -> None:
        snapshot = self._snapshot
        async with snapshot.current((POD, NRT), allow_stale=False):
            names = sorted(changed)
        for first in range(0, len(names), _NODES_AT_ONCE):
            part = names[first : first + _NODES_AT_ONCE]
            changed.difference_update(part)
            nrts = {name: snapshot.nrts[name] for name in part if name in snapshot.nrts}
            try:
                pods = await self._cache.pods_on_each(list(nrts)) if nrts else {}
            except NotReadyError:
                changed.update(part)
                raise
            for name in part:
                self._states.pop(name, None)
            for name, nrt in nrts.items():
                described = freshness.describe(nrt, pods[name], snapshot.informer_mode)
                self._states[name] = described.fingerprint.state
            task_health.beat()

    def _counts(self) -> Readings:
        counts, cluster = Counter(self._states.values()), self._cluster
        states = get_args(FingerprintState) if self._known else ()
        return {(cluster, state): counts[state] for state in states}
