"""Keeps a copy in memory of nodes, their totals, NRTs and quotas up to date, in one round trip."""

from dataclasses import dataclass, field

from schedbus.kinds import POD
from schedbus.store.connection import Script, Store
from schedbus.store.layout import IN_CHUNKS, MIRRORED, Checkpoint, decode_checkpoint

_POLL = Script(
    IN_CHUNKS,
    """
    local state, sizes, changes = unpack(KEYS)
    local function keys_of(at) return KEYS[3 * at + 1], KEYS[3 * at + 2], KEYS[3 * at + 3] end

    local checkpoints = {}
    for at, kind in ipairs(args.kinds) do
      local objects, index, totals = keys_of(at)
      local size = table.concat(
        {redis.call('HLEN', objects), redis.call('ZCARD', index), redis.call('HLEN', totals)}, ' ')
      checkpoints[at] = redis.call('HGET', sizes, kind) == size and redis.call('HGET', state, kind)
    end

    -- Our last entry is still there only if this is the history that we have followed so far.
    local entries = redis.call('XRANGE', changes, args.id, '+')
    if #entries == 0 or entries[1][2][2] ~= args.token then
      local last = redis.call('XREVRANGE', changes, '+', '-', 'COUNT', 1)[1] or {'0-0', {'', ''}}
      return {checkpoints, last[1], last[2][2], false}
    end

    local names, seen, values = {}, {}, {}
    for _, kind in ipairs(args.kinds) do names[kind], seen[kind] = {}, {} end
    for i = 2, #entries do
      local kind = entries[i][2][4]
      for _, name in ipairs(cmsgpack.unpack(entries[i][2][6])) do
        if not seen[kind][name] then
          seen[kind][name] = true
          table.insert(names[kind], name)
        end
      end
    end
    for at, kind in ipairs(args.kinds) do
      local objects, _, totals = keys_of(at)
      local source = kind == 'pod' and totals or objects
      values[at] = {names[kind], in_chunks('HMGET', source, names[kind])}
    end
    return {checkpoints, entries[#entries][1], entries[#entries][2][2], values}
    """,
)


@dataclass
class Changes:
    checkpoints: dict[str, Checkpoint] = field(default_factory=dict)
    values: dict[str, dict[str, bytes | None]] = field(default_factory=dict)
    """By kind and name, the stored record, or None if it is gone. For pods: each node's totals."""
    whole: bool = False
    """These are all the values there are, so forget any others."""


class Feed:
    """Call `poll` from one task at a time, and take in all that it returns."""

    def __init__(self, store: Store) -> None:
        self._store = store
        own = [(kind, part) for kind in MIRRORED for part in ("objects", "index", "totals")]
        shared = [store.key(name) for name in ("state", "sizes", "changes")]
        self._keys = shared + [store.key(*parts) for parts in own]
        self._position = ("+", "")

    async def poll(self) -> Changes:
        changes, position = Changes(), self._position
        while True:
            stored, entry, token, found = await self._store.run(
                _POLL, self._keys, kinds=MIRRORED, id=position[0], token=position[1]
            )
            position = entry.decode(), token.decode()
            changes.checkpoints = {
                kind: decode_checkpoint(raw)
                for kind, raw in zip(MIRRORED, stored, strict=True)
                if raw
            }
            if found is not None:
                break
            # A scan is no snapshot, but the next round fetches whatever changed during it.
            changes.values = {kind: await self._scan(kind) for kind in MIRRORED}
            changes.whole = True
            if not token:
                break
        for kind, (names, values) in zip(MIRRORED, found or (), strict=False):
            changes.values.setdefault(kind, {}).update(
                zip(map(bytes.decode, names), values, strict=True)
            )
        self._position = position
        return changes

    async def _scan(self, kind: str) -> dict[str, bytes | None]:
        key = self._store.key(kind, "totals" if kind == POD.name else "objects")
        return {
            name.decode(): value
            async for fields in self._store.scan(key)
            for name, value in fields.items()
        }
