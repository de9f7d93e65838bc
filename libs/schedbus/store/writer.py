"""The cache's writes. Each lands whole, and only on the checkpoint that it follows."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import msgspec

from schedbus.kinds import POD
from schedbus.model.errors import UnavailableError
from schedbus.model.node import Totals
from schedbus.store.connection import Script, Store
from schedbus.store.layout import (
    BUSY_KINDS,
    IN_CHUNKS,
    KIND_KEYS,
    LAST_WRITE,
    Checkpoint,
    Record,
    decode_checkpoint,
    decode_totals,
    kind_keys,
)

RawRecord = Record[msgspec.Raw]

# Replicas of 0.1 follow these kinds in one log, and fail on an entry for any other.
_IN_SHARED_LOG = ("pod", "node", "nrt", "resourcequota")

_decode_record = msgspec.json.Decoder(RawRecord).decode
_encode = msgspec.json.Encoder().encode

_READ = Script(
    KIND_KEYS,
    IN_CHUNKS,
    """
    return {
      checkpoint(), in_chunks('HMGET', objects, args.names), in_chunks('HMGET', totals, args.nodes)}
    """,
)

_WRITE = Script(
    KIND_KEYS,
    IN_CHUNKS,
    """
    local stored = checkpoint()
    if (stored and cjson.decode(stored).token or '') ~= args.follows then return 0 end
    for _, record in ipairs(in_chunks('HMGET', objects, args.absent)) do
      if record then return -1 end
    end

    if args.clear then
      -- Deleting comes first: a Redis at maxmemory allows it, and then lets the script finish.
      redis.call('UNLINK', objects, index, totals, changes)
      if args.shared then redis.call('UNLINK', shared_changes) end
    end
    redis.call('HSET', state, args.kind, args.checkpoint)
    in_chunks('HDEL', objects, args.objects.drop)
    in_chunks('HSET', objects, args.objects.put)
    in_chunks('ZREM', index, args.index.drop)
    in_chunks('ZADD', index, args.index.put)
    in_chunks('HDEL', totals, args.totals.drop)
    in_chunks('HSET', totals, args.totals.put)
    redis.call('HSET', sizes, args.kind, measure())
    if args.last_write then redis.call('HSET', sizes, args.last_write, args.token) end
    local names = cmsgpack.pack(args.touched)
    if args.before ~= args.after and not args.clear then
      redis.call('XADD', changes, 'MAXLEN', '~', 500, '*',
        'before', args.before, 'after', args.after, 'names', names)
    end
    if args.shared and (args.clear or #args.touched > 0) then
      redis.call('XADD', shared_changes, 'MAXLEN', '~', 500, '*',
        'token', args.token, 'kind', args.kind, 'names', names)
    end
    return 1
    """,
)


class OvertakenError(UnavailableError):
    """The checkpoint is not ours any more."""


class NotAbsentError(Exception):
    """Nothing was written, since a key that was taken to be new has a record."""


@dataclass
class Update:
    """None stands for something to delete."""

    records: Mapping[str, RawRecord | None] = field(default_factory=dict)
    indexed: Collection[str] = ()
    unindexed: Collection[str] = ()
    totals: Mapping[str, Totals | None] = field(default_factory=dict)
    """Of every node whose pods changed, even if they add up as before."""


class KindWriter:
    def __init__(self, store: Store, kind: str) -> None:
        self._store = store
        self._kind = kind
        self._keys = kind_keys(store, kind)

    async def checkpoint(self) -> Checkpoint | None:
        stored, _, _ = await self._store.run(_READ, self._keys, kind=self._kind, names=[], nodes=[])
        return decode_checkpoint(stored) if stored else None

    async def read(
        self, at: Checkpoint, keys: Collection[str], nodes: Collection[str]
    ) -> tuple[dict[str, RawRecord], dict[str, Totals]]:
        """The records that exist, and the totals of all those nodes."""
        stored, records, totals = await self._store.run_often(
            _READ, self._keys, kind=self._kind, names=list(keys), nodes=list(nodes)
        )
        if not stored or decode_checkpoint(stored).token != at.token:
            raise self._overtaken()
        return (
            {key: _decode_record(raw) for key, raw in zip(keys, records, strict=True) if raw},
            {node: decode_totals(raw or b"{}") for node, raw in zip(nodes, totals, strict=True)},
        )

    async def write(
        self,
        follows: Checkpoint | None,
        new: Checkpoint,
        update: Update,
        absent: Collection[str] = (),
    ) -> None:
        """A checkpoint of a new epoch first clears the kind."""
        written = await self._store.run_often(
            _WRITE,
            self._keys,
            kind=self._kind,
            follows=follows.token if follows else "",
            absent=list(absent),
            token=new.token,
            checkpoint=_encode(new).decode(),
            clear=follows is None or follows.epoch != new.epoch,
            objects=_puts_and_drops(update.records),
            totals=_puts_and_drops(update.totals),
            index={
                "put": [word for entry in update.indexed for word in ("0", entry)],
                "drop": list(update.unindexed),
            },
            before=follows.version if follows else "",
            after=new.version,
            last_write=None if self._kind in BUSY_KINDS else LAST_WRITE,
            shared=self._kind in _IN_SHARED_LOG,
            touched=list(update.totals if self._kind == POD.name else update.records),
        )
        if written < 0:
            raise NotAbsentError
        if not written:
            raise self._overtaken()

    def _overtaken(self) -> OvertakenError:
        return OvertakenError(
            f"the {self._kind} checkpoint moved: Redis lost writes, or another replica took over"
        )


def _puts_and_drops(values: Mapping[str, msgspec.Struct | None]) -> dict[str, list[str]]:
    put: list[str] = []
    drop = []
    for name, value in values.items():
        if value is None:
            drop.append(name)
        else:
            put += (name, _encode(value).decode())
    return {"put": put, "drop": drop}
