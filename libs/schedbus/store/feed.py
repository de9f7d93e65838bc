"""Keeps a copy in memory of some kinds up to date, as a rule in one round trip.

Each write of a kind logs the names that it touched, and the version that it followed. Wherever
that chain does not lead from our version to the stored one, the kind is read whole.

Naming every kind would cost more than the rest of a poll. So a brief poll names the busy ones, and
checks that no other has been written. The others' keys are sent only once one has changed.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from schedbus.kinds import NRT, POD
from schedbus.store.checkpoints import dated
from schedbus.store.connection import Script, Store
from schedbus.store.layout import BUSY_KINDS, FIND, IN_CHUNKS, LAST_WRITE, Checkpoint

_PARTS = ("objects", "index", "totals", "changes")
_START = ("", "-")
_BRIEF_SECONDS = 0.2
"""A cache of 0.1 does not set LAST_WRITE, so this is how long its writes can go unseen."""

_POLL = Script(
    IN_CHUNKS,
    FIND,
    f"local last_write = redis.call('HGET', KEYS[2], '{LAST_WRITE}')",
    """
    if args.last_write and args.last_write ~= last_write then return false end

    local function touched(changes, known, id, version)
      local names, seen = {}, {}
      for _, entry in ipairs(redis.call('XRANGE', changes, id, '+')) do
        if entry[1] ~= id then
          if entry[2][2] ~= known then return end
          known, id = entry[2][4], entry[1]
          for _, name in ipairs(cmsgpack.unpack(entry[2][6])) do
            if not seen[name] then seen[name], names[#names + 1] = true, name end
          end
        end
      end
      if known == version then return names, id end
    end

    local function nominated(objects, index)
      local keys = redis.call('ZRANGEBYLEX', index, '[nominated:', '(nominated;')
      for i, entry in ipairs(keys) do keys[i] = entry:sub(#'nominated:' + 2) end
      return in_chunks('HMGET', objects, keys)
    end

    local function pods_of(nodes, objects, index)
      local found = {}
      for _, node in ipairs(nodes and #nodes <= 4 and nodes or {}) do
        if args.all_pods or redis.call('HEXISTS', KEYS[3], node) == 1 then
          found[#found + 1] = {node, find(objects, index, 'node:' .. node)}
        end
      end
      return found
    end

    local stored = redis.call('HMGET', KEYS[1], unpack(args.kinds))
    local news = {}
    for at, kind in ipairs(args.kinds) do
      local token, known, id = unpack(args.known[at])
      -- A copy of an unchanged kind is right, even if Redis has since lost one of its keys.
      if (stored[at] and stored[at]:match('"token":"(%w+)"') or '') ~= token then
        if #KEYS < 4 * at + 3 then return false end
        local version = stored[at] and stored[at]:match('"version":"(%w+)"')
        local objects, index, totals, changes = unpack(KEYS, 4 * at, 4 * at + 3)
        local size = table.concat(
          {redis.call('HLEN', objects), redis.call('ZCARD', index), redis.call('HLEN', totals)},
          ' ')
        if not version or size ~= redis.call('HGET', KEYS[2], kind) then
          news[#news + 1] = {kind, false, '-', false, false}
        else
          local names, reached = touched(changes, known, id, version)
          if names then
            local source = kind == 'pod' and totals or objects
            news[#news + 1] = {kind, stored[at], reached, names, in_chunks('HMGET', source, names)}
          else
            local last = redis.call('XREVRANGE', changes, '+', '-', 'COUNT', 1)[1] or {'-'}
            news[#news + 1] = {kind, stored[at], last[1], false, false}
          end
          if kind == 'pod' then
            table.insert(news[#news], nominated(objects, index))
            table.insert(news[#news], pods_of(names, objects, index))
          end
        end
      end
    end
    return {news, last_write}
    """,
)


@dataclass
class Change:
    """What has happened to one kind."""

    checkpoint: Checkpoint | None
    values: dict[str, bytes | None] = field(default_factory=dict)
    """By name, the stored record, or None if it is gone. For pods: each node's totals."""
    whole: bool = False
    """These are all the values there are, so forget any others."""
    nominated: Sequence[bytes] = ()
    """For pods: the records of all that wait for a node on which they hold room."""
    pods: dict[str, Sequence[bytes]] = field(default_factory=dict)
    """For pods: the records of all on some of the nodes that changed, which may spare a read."""


class Feed:
    """Call `poll` from one task at a time, and take in all that it returns."""

    def __init__(self, store: Store, kinds: Sequence[str]) -> None:
        self._store = store
        self._busy = [kind for kind in kinds if kind in BUSY_KINDS]
        self._kinds = list(dict.fromkeys([*self._busy, *kinds]))
        self._keys = [store.key("state"), store.key("sizes"), store.key(NRT.name, "objects")]
        self._keys += [store.key(kind, part) for kind in self._kinds for part in _PARTS]
        self._busy_keys = self._keys[: 3 + len(self._busy) * len(_PARTS)]
        self._known = dict.fromkeys(kinds, ("", *_START))
        """By kind: the token and version of the last checkpoint, and our place in its log."""
        self._last_write: bytes | None = None
        self._brief_until = 0.0

    async def poll(self, *, all_pods: bool = False) -> dict[str, Change]:
        """The kinds whose checkpoint has moved.

        If few nodes have changed, it brings the pods of all of them, or else of those with an NRT.
        """
        changes: dict[str, Change] = {}
        known, now = dict(self._known), time.monotonic()
        unchanged = self._last_write if now < self._brief_until else None
        while True:
            news, last_write = await self._ask(known, unchanged, all_pods)
            # A scan is no snapshot, but the next round fetches whatever changed during it.
            if not any([await self._take(changes, known, *each) for each in news]):
                break
        if last_write != self._last_write:
            self._brief_until = 0  # More are likely to follow, and a brief poll would be in vain.
        elif not unchanged:
            self._brief_until = now + _BRIEF_SECONDS
        self._known, self._last_write = known, last_write
        return changes

    def forget(self, kind: str) -> None:
        """Have the next poll return the kind whole."""
        self._known[kind], self._brief_until = ("", *_START), 0

    async def _ask(
        self, known: dict[str, tuple[str, str, str]], unchanged: bytes | None, all_pods: bool
    ) -> Any:
        """Briefly, if it is given the LAST_WRITE that has to be there still."""

        def about(kinds: Sequence[str]) -> dict[str, object]:
            return {"kinds": kinds, "known": [known[each] for each in kinds], "all_pods": all_pods}

        if unchanged and self._busy:
            first = about(self._busy) | {"last_write": unchanged.decode()}
        else:
            first = about(self._kinds)
        reply = await self._store.run_often(_POLL, self._busy_keys, **first)
        return reply or await self._store.run(_POLL, self._keys, **about(self._kinds))

    async def _take(
        self,
        changes: dict[str, Change],
        known: dict[str, tuple[str, str, str]],
        name: bytes,
        stored: bytes | None,
        entry: bytes,
        names: list[bytes] | None,
        values: Any,
        nominated: Sequence[bytes] = (),
        pods: Sequence[tuple[bytes, Sequence[bytes]]] = (),
    ) -> bool:
        """Add one kind's news to `changes` and `known`. Returns whether that took a scan."""
        kind, earlier = name.decode(), changes.get(name.decode())
        if stored is None:
            changes[kind], known[kind] = Change(None, whole=True), ("", *_START)
            return False
        checkpoint = dated(stored, await self._store.clock())
        if names is None and earlier and earlier.whole and _moved_on(earlier, checkpoint):
            # Its writer keeps no log, as in 0.1, so no scan would ever end on a quiet moment.
            # What we have is at least as new as the checkpoint from before the scan.
            return False
        known[kind] = (checkpoint.token, checkpoint.version, entry.decode())
        if names is None:
            changes[kind] = Change(checkpoint, await self._scan(kind), True, nominated)
            return True
        change = changes[kind] = earlier or Change(checkpoint)
        change.checkpoint, change.nominated = checkpoint, nominated
        change.pods = {node.decode(): records for node, records in pods}
        change.values.update(zip(map(bytes.decode, names), values, strict=True))
        return False

    async def _scan(self, kind: str) -> dict[str, bytes | None]:
        key = self._store.key(kind, "totals" if kind == POD.name else "objects")
        return {
            name.decode(): value
            async for fields in self._store.scan(key)
            for name, value in fields.items()
        }


def _moved_on(earlier: Change, now: Checkpoint) -> bool:
    """Whether a kind has only gone forward, with no rebuild or rollback."""
    then = earlier.checkpoint
    return then is not None and then.epoch == now.epoch and then.sequence < now.sequence
