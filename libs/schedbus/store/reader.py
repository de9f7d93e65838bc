"""Reading the cache. A read fails unless the cache can vouch for what it would return."""

import builtins
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, TypeVar

import msgspec

from schedbus.kinds import POD, Kind
from schedbus.model.errors import NotReadyError
from schedbus.model.meta import Object
from schedbus.model.node import Totals
from schedbus.model.pod import Pod
from schedbus.store.checkpoints import dated
from schedbus.store.connection import Script, Store
from schedbus.store.layout import (
    FIND,
    IN_CHUNKS,
    KIND_KEYS,
    Checkpoint,
    Held,
    decode_totals,
    index_term,
    kind_keys,
    state_of,
)

T = TypeVar("T", bound=Object)

_CHECKPOINT = Script(KIND_KEYS, "return {checkpoint(), 0}")
_GET = Script(KIND_KEYS, "return {checkpoint(), redis.call('HGET', objects, args.key)}")
_GET_EACH = Script(
    KIND_KEYS, IN_CHUNKS, "return {checkpoint(), in_chunks('HMGET', objects, args.keys)}"
)
_KEYS = Script(KIND_KEYS, "return {checkpoint(), redis.call('HKEYS', objects)}")
_TOTALS = Script(KIND_KEYS, "return {checkpoint(), redis.call('HGET', totals, args.node)}")
_ALL_TOTALS = Script(KIND_KEYS, "return {checkpoint(), redis.call('HGETALL', totals)}")
_FIND = Script(
    KIND_KEYS,
    IN_CHUNKS,
    FIND,
    """
    local found = {}
    for at, term in ipairs(args.terms) do found[at] = find(objects, index, term) end
    return {checkpoint(), found}
    """,
)
_FRONT = Script(
    KIND_KEYS,
    IN_CHUNKS,
    FIND,
    r"""
    local stored, live = checkpoint(), args.line .. '/live'
    local first = redis.call('ZRANGEBYLEX', index, '[' .. live .. '/', '(' .. live .. '0',
                             'LIMIT', 0, 1)[1]
    if not (first and stored and cjson.decode(stored).linedUp) then
      return {stored, {false, find(objects, index, args.owner)}}
    end
    local oldest = redis.call('HGET', objects, first:match('%Z*$'))
    return {stored, {oldest, find(objects, index, args.line .. '/joining')}}
    """,
)
_TERMS_AT_ONCE = 50
_OBJECTS_AT_ONCE = 500


@cache
def object_decoder(kind: Kind[T]) -> Callable[[bytes], T]:
    """Reads the object out of a stored record."""
    decode = msgspec.json.Decoder(Held[kind.struct]).decode  # type: ignore[name-defined]
    return lambda record: decode(record).object


async def checkpoints(store: Store) -> dict[str, Checkpoint]:
    stored: Mapping[bytes, bytes] = await store.command("HGETALL", store.key("state"))
    clock = await store.clock()
    return {kind.decode(): dated(raw, clock) for kind, raw in stored.items()}


def not_ready(kind: str, checkpoint: Checkpoint | None, stale_after: float) -> str | None:
    """Why a kind cannot be relied on, unless it is synced."""
    match state_of(checkpoint, stale_after):
        case "syncing":
            return f"{kind} is syncing"
        case "stale" if checkpoint and checkpoint.confirmed_at:
            return f"{kind} is stale: last confirmed at {checkpoint.confirmed_at:%FT%TZ}"
        case "absent":
            return f"{kind} is absent: the API server has no such resource"
        case "forbidden":
            return f"{kind} is forbidden: the watcher may not list it"
    return None


class Cache:
    """Objects are as the watcher trimmed them, and their resourceVersions may be behind."""

    def __init__(
        self,
        store: Store,
        stale_after: float | None,
        *,
        optional: Iterable[Kind[Any]] = (),
        unwatched: Callable[[str], bool] = lambda kind: False,
    ) -> None:
        """With no `stale_after`, reads check nothing: the caller has to.

        An `optional` kind reads as empty while it is absent, forbidden or `unwatched`.
        """
        self._store = store
        self._stale_after = stale_after
        self._optional = {kind.name for kind in optional}
        self._unwatched = unwatched

    async def get(self, kind: Kind[T], key: str) -> T | None:
        record = await self._read(_GET, kind, key=key)
        return object_decoder(kind)(record) if record else None

    async def get_each(self, kind: Kind[T], keys: Sequence[str]) -> dict[str, T]:
        """Those that exist, by key."""
        decode, found = object_decoder(kind), []
        for first in range(0, len(keys), _OBJECTS_AT_ONCE):
            records = await self._read(_GET_EACH, kind, keys=keys[first : first + _OBJECTS_AT_ONCE])
            found += [decode(record) for record in records or () if record]
        return {obj.key: obj for obj in found}

    async def keys(self, kind: Kind[Any]) -> builtins.list[str]:
        return sorted(key.decode() for key in await self._read(_KEYS, kind) or ())

    async def list(self, kind: Kind[T]) -> builtins.list[T]:
        """Every object, in key order. Each is at least as new as the call."""
        found = {obj.key: obj async for obj in self.scan(kind)}
        return [found[key] for key in sorted(found)]

    async def scan(self, kind: Kind[T]) -> AsyncIterator[T]:
        """As `list`, a piece at a time and in no order. An object may come twice."""
        before = await self.checkpoint(kind)
        if not self.usable(kind, before):
            return
        decode = object_decoder(kind)
        async for records in self._store.scan(self._store.key(kind.name, "objects")):
            for record in records.values():
                yield decode(record)
        after = await self.checkpoint(kind)
        if before and not (after and after.epoch == before.epoch):
            raise NotReadyError(f"{kind.name} is syncing")

    async def totals(self) -> dict[str, Totals]:
        """By node name, whether or not there is such a node."""
        stored = await self._read(_ALL_TOTALS, POD) or []
        pairs = zip(stored[::2], stored[1::2], strict=True)
        return {name.decode(): decode_totals(totals) for name, totals in pairs}

    async def totals_of(self, node: str) -> Totals:
        return decode_totals(await self._read(_TOTALS, POD, node=node) or b"{}")

    async def pods_on(self, node: str) -> builtins.list[Pod]:
        """The pods bound to a node, finished ones included."""
        return (await self._find([index_term("node", node)]))[0]

    async def pods_on_each(self, nodes: Sequence[str]) -> dict[str, builtins.list[Pod]]:
        return await self._find_each(nodes, "node")

    async def pods_in_epoch(
        self, nodes: Sequence[str], epoch: str
    ) -> dict[str, builtins.list[Pod]]:
        """As `pods_on_each`. Raises NotReadyError if another rebuild has begun."""
        return await self._find_each(nodes, "node", epoch)

    async def pods_of(self, uid: str) -> builtins.list[Pod]:
        """The pods with this controller, or the bare pod with this UID.

        Only those in the `podgroup`, `broadcastjob` or `unschedulable` view are found.
        """
        return (await self._find([index_term("owner", uid)]))[0]

    async def front_of(self, uid: str) -> tuple[Pod | None, builtins.list[Pod]]:
        """A controller's oldest live pod in the `podgroup` view, and those there with no group.

        The cost does not grow with its other pods. Without such a pod, it gives all of `pods_of`.
        """
        terms = {"line": index_term("lineup", uid), "owner": index_term("owner", uid)}
        oldest, others = await self._read(_FRONT, POD, **terms) or (None, [])
        decode = object_decoder(POD)
        return decode(oldest) if oldest else None, [decode(each) for each in others]

    async def pods_of_each(self, uids: Sequence[str]) -> dict[str, builtins.list[Pod]]:
        return await self._find_each(uids, "owner")

    async def version(self, kind: Kind[Any]) -> str:
        """A value that changes whenever an object of the kind does, and never comes back."""
        checkpoint = await self.checkpoint(kind)
        return checkpoint.version if self.usable(kind, checkpoint) and checkpoint else ""

    async def checkpoint(self, kind: Kind[Any]) -> Checkpoint | None:
        keys = kind_keys(self._store, kind.name)
        stored, _ = await self._store.run_often(_CHECKPOINT, keys, kind=kind.name)
        return await self._dated(stored)

    def usable(self, kind: Kind[Any], checkpoint: Checkpoint | None) -> bool:
        """False if the kind counts as empty. Raises NotReadyError if we cannot tell what it has."""
        if self._stale_after is None:
            return True
        if kind.name in self._optional and (
            self._unwatched(kind.name)
            or state_of(checkpoint, self._stale_after) in ("absent", "forbidden")
        ):
            return False
        if reason := not_ready(kind.name, checkpoint, self._stale_after):
            hint = ", and no watcher has it in --kinds" if self._unwatched(kind.name) else ""
            raise NotReadyError(reason + hint)
        return True

    async def _find_each(
        self, names: Sequence[str], index: str, epoch: str = ""
    ) -> dict[str, builtins.list[Pod]]:
        found: dict[str, builtins.list[Pod]] = {}
        for first in range(0, len(names), _TERMS_AT_ONCE):
            some = names[first : first + _TERMS_AT_ONCE]
            terms = [index_term(index, name) for name in some]
            found.update(zip(some, await self._find(terms, epoch), strict=True))
        return found

    async def _find(
        self, terms: Sequence[str], epoch: str = ""
    ) -> builtins.list[builtins.list[Pod]]:
        found = await self._read(_FIND, POD, epoch, terms=terms) or [[] for _ in terms]
        decode = object_decoder(POD)
        return [[decode(record) for record in records] for records in found]

    async def _read(self, script: Script, kind: Kind[Any], epoch: str = "", **args: object) -> Any:
        keys = kind_keys(self._store, kind.name)
        stored, value = await self._store.run_often(script, keys, kind=kind.name, **args)
        checkpoint = await self._dated(stored)
        if epoch and not (checkpoint and checkpoint.epoch == epoch):
            raise NotReadyError(f"{kind.name} is syncing")
        return value if self.usable(kind, checkpoint) else None

    async def _dated(self, stored: bytes | None) -> Checkpoint | None:
        return dated(stored, await self._store.clock()) if stored else None
