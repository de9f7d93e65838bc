"""A controller's work queue: client-go's contract, shared by all replicas and fair to namespaces.

- Namespaces take turns, and each is first in, first out. Adding a key that waits changes nothing.
- One worker holds a key from `take` until it is finished. Adds meanwhile merge into one rerun.
- A key has one timer, and the earliest wins. An add does not cancel it.
- A key whose lease runs out is added again, so a dead worker loses nothing.
- Fresh keys go before resyncs, but every tenth turn is theirs.
- Retries share one rate limit, and a part of it is kept for a key's first few.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

import msgspec

from schedbus.model.errors import UnavailableError
from schedbus.model.events import Message
from schedbus.model.status import FailingKey, QueueStatus
from schedbus.store import queue_scripts as scripts
from schedbus.store.connection import Script, Store
from schedbus.store.layout import new_token
from schedbus.store.memory import scope

_MICRO = 1_000_000
_RESYNC_SHARE = 10
# Once retries stand in line for over a second, the 10 a second are split: 8 for the line, and 2
# for keys that may leave it early because they have only begun to fail.
_EARLY_INTERVAL = _MICRO // 2
_LIMITER = {
    "base": 5000,
    "cap": 1000 * _MICRO,
    "interval": _MICRO // 10,
    "burst": 100,
    "long_line": _MICRO,
    "set_aside": _MICRO // 8 - _MICRO // 10,
    "first_retries": 3,
    "early_interval": _EARLY_INTERVAL,
}
_LONGEST_DELAY = 10 * 365 * 86400
_LONGEST_ERROR = 1000


@dataclass(frozen=True)
class Lease:
    key: str
    holder: str
    attempt: int
    """1, plus the failures since the last success."""
    waited: float

    @property
    def namespace(self) -> str:
        """What comes before the key's first slash. Keys with none count as one namespace."""
        return self.key[: max(self.key.find("/"), 0)]


class Taken(NamedTuple):
    leases: list[Lease]
    next_timer: float | None
    """Seconds until another `take` may find more, even if nothing is added."""


class Position(Message, kw_only=True):
    """How far a controller's triggers have read one kind's stream."""

    token: str
    incarnation: str
    sequence: int
    epoch: str = ""
    """Of the cache."""
    turn: str = ""
    """Of the watcher."""


class _Failure(msgspec.Struct):
    attempts: int
    error: str


class Queue:
    def __init__(
        self,
        store: Store,
        controller: str,
        *,
        dry_run: bool = False,
        lease: float = 10.0,
        clock: Callable[[], float] | None = None,
    ) -> None:
        """`clock` stands in for Redis's own, in seconds."""
        self.controller = controller
        self.dry_run = dry_run
        self.lease = lease
        self._store = store
        self._clock = clock
        self._scope = scope(controller, dry_run)
        self._parts = {part: store.key("queue", self._scope, part) for part in scripts.PARTS}
        self._keys = [*self._parts.values(), store.key("state")]
        self._last_ring = b"0"

    async def register(self) -> None:
        """Make this queue one of `all_queues`."""
        await self._store.command("SADD", self._store.key("queues"), self._scope)

    async def add(
        self, fresh: Collection[str] = (), resync: Collection[str] = (), *, after: float = 0
    ) -> None:
        await self._run(scripts.ADD, fresh=list(fresh), resync=list(resync), delay=_micros(after))

    async def position(self, kind: str) -> Position | None:
        stored = await self._store.command("HGET", self._parts["meta"], f"trigger:{kind}")
        return msgspec.json.decode(stored, type=Position) if stored else None

    async def ask_for_resync(self) -> None:
        """Have each of the controller's triggers wake all its keys."""
        await self._store.command("HSET", self._parts["meta"], "resync", new_token())

    async def resync_request(self) -> bytes | None:
        """A value that changes with each `ask_for_resync`."""
        request: bytes | None = await self._store.command("HGET", self._parts["meta"], "resync")
        return request

    async def advance(
        self,
        kind: str,
        step: tuple[Position | None, Position],
        cache: tuple[str, int],
        fresh: Collection[str],
        resync: Collection[str],
    ) -> None:
        """Add keys and move a position, if the cache has reached this epoch and sequence."""
        trigger = {
            "kind": kind,
            "follows": step[0].token if step[0] else "",
            "position": msgspec.json.encode(step[1]).decode(),
            "epoch": cache[0],
            "sequence": cache[1],
        }
        if not await self._run(scripts.ADD, trigger=trigger, fresh=[*fresh], resync=[*resync]):
            raise UnavailableError(
                f"the {kind} trigger's position moved: the cache was rebuilt, Redis lost writes, "
                "or another replica took over"
            )

    async def take(self, count: int, held: Iterable[Lease] = (), most: int | None = None) -> Taken:
        """Namespaces with the fewest of the caller's `held` go first, and none gets over `most`."""
        holder = new_token()
        taken, due = await self._run(
            scripts.TAKE,
            count=count,
            holder=holder,
            lease=_micros(self.lease),
            resync_share=_RESYNC_SHARE,
            early_interval=_EARLY_INTERVAL,
            held=dict(Counter(lease.namespace for lease in held)),
            most=most,
        )
        leases = [Lease(key.decode(), holder, n, waited / _MICRO) for key, n, waited in taken]
        return Taken(leases, None if due < 0 else due / _MICRO)

    async def rung(self) -> bool:
        """Wait up to a second for news: a namespace's first waiting key, or an earlier timer."""
        bell = self._parts["bell"]
        news = await self._store.command("XREAD", "BLOCK", 1000, "STREAMS", bell, self._last_ring)
        if news:
            self._last_ring = news[0][1][-1][0]
        return bool(news)

    async def renew(self, leases: Sequence[Lease]) -> list[Lease]:
        """Extend the leases, and return those that have been lost."""
        lost = await self._run(
            scripts.RENEW,
            keys=[lease.key for lease in leases],
            holders=[lease.holder for lease in leases],
            lease=_micros(self.lease),
        )
        return [leases[at] for at in lost]

    async def succeed(self, lease: Lease, again_after: float | None = None) -> float | None:
        """This and the next two return the seconds until the key's next run, if they set one."""
        return await self._finish(lease, again_after, forget=True)

    async def fail(
        self, lease: Lease, error: str, *, at_least: float = 0, at_most: float | None = None
    ) -> float | None:
        """Retry after the longer of 5 ms doubled for each failure, and a shared 10 a second.

        A key's first retries may come sooner than that, but never before its own backoff.
        """
        limiter = _LIMITER | {"at_least": _micros(at_least)}
        return await self._finish(lease, at_most, error=error[:_LONGEST_ERROR], limiter=limiter)

    async def give_up(self, lease: Lease, error: str) -> float | None:
        return await self._finish(lease, None, error=error[:_LONGEST_ERROR])

    async def put_back(self, lease: Lease, after: float = 0) -> None:
        """The work was not done, through no fault of the key."""
        await self._finish(lease, after)

    async def failing_keys(self) -> list[str]:
        keys = await self._store.command("HKEYS", self._parts["failures"])
        return sorted(key.decode() for key in keys)

    async def status(self, limit: int = 100) -> QueueStatus:
        (fresh, resync, running, delayed), count, found = await self._run(
            scripts.INSPECT, limit=limit
        )
        failing = []
        for key, stored, timer in sorted(found, key=lambda each: each[0]):
            failure = msgspec.json.decode(stored, type=_Failure)
            at = datetime.fromtimestamp(float(timer) / _MICRO, UTC) if timer else None
            failing.append(
                FailingKey(
                    key=key.decode(), attempts=failure.attempts, error=failure.error, retry_at=at
                )
            )
        return QueueStatus(
            controller=self.controller,
            dry_run=self.dry_run,
            ready=fresh + resync,
            resync=resync,
            running=running,
            delayed=delayed,
            failing=failing,
            failing_count=count,
        )

    async def _finish(self, lease: Lease, delay: float | None, **args: object) -> float | None:
        if delay is not None:
            args["delay"] = _micros(delay)
        chosen: int = await self._run(scripts.FINISH, key=lease.key, holder=lease.holder, **args)
        return None if chosen < 0 else chosen / _MICRO

    async def _run(self, script: Script, **args: object) -> Any:
        if self._clock:
            args["now"] = round(self._clock() * _MICRO)
        # A move that is made twice costs a key one more run, or its wait for a lease to end.
        return await self._store.run_often(script, self._keys, **args)


async def all_queues(store: Store) -> list[Queue]:
    scopes = sorted(name.decode() for name in await store.command("SMEMBERS", store.key("queues")))
    parts = (name.partition(":") for name in scopes)
    return [Queue(store, controller, dry_run=bool(dry)) for controller, _, dry in parts]


def _micros(seconds: float) -> int:
    return round(min(max(seconds, 0), _LONGEST_DELAY) * _MICRO)
