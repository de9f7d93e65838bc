"""Checkpoints as a reader needs them: with an age that goes on growing while they are held."""

from collections.abc import Collection

from schedbus.model.freshness import ClockReading
from schedbus.store.connection import Script, Store
from schedbus.store.layout import Checkpoint, decode_checkpoint

_TOKENS = Script(
    """
    local tokens = {}
    for at, kind in ipairs(args.kinds) do
      local objects, index, totals = unpack(KEYS, 3 * at, 3 * at + 2)
      local size = table.concat(
        {redis.call('HLEN', objects), redis.call('ZCARD', index), redis.call('HLEN', totals)}, ' ')
      local stored = redis.call('HGET', KEYS[2], kind) == size and redis.call('HGET', KEYS[1], kind)
      tokens[at] = stored and cjson.decode(stored).token or ''
    end
    return tokens
    """
)


def dated(stored: bytes, redis: ClockReading) -> Checkpoint:
    checkpoint = decode_checkpoint(stored)
    if checkpoint.confirmed_in_redis:
        age = (redis.time - checkpoint.confirmed_in_redis).total_seconds()
        checkpoint.confirmed_monotonic = redis.asked - age
    return checkpoint


async def stored_tokens(store: Store, kinds: Collection[str]) -> dict[str, str]:
    """Of each kind's checkpoint, or "" where there is none or one of its keys has been lost."""
    own = [store.key(kind, part) for kind in kinds for part in ("objects", "index", "totals")]
    keys = [store.key("state"), store.key("sizes"), *own]
    tokens = await store.run(_TOKENS, keys, kinds=list(kinds))
    return dict(zip(kinds, map(bytes.decode, tokens), strict=True))
