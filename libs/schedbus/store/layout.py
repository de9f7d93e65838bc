"""What the cache keeps in Redis, after `schedbus:v1:{<cluster>}:`.

state            hash    kind -> Checkpoint
<kind>:objects   hash    key -> Record
<kind>:index     zset    "<term>\\0<key>", in lexical order
<kind>:totals    hash    node name -> Totals (pods only)
<kind>:changes   stream  the names that each of the last batches touched
sizes            hash    kind -> the sizes of objects, index and totals, which expose a lost key;
                         and LAST_WRITE
changes          stream  the same log for four kinds at once, which replicas of 0.1 follow
"""

import secrets
from datetime import datetime
from typing import Generic, Literal, TypeVar

import msgspec

from schedbus.model.events import Message
from schedbus.model.freshness import SKEW_TOLERANCE
from schedbus.model.node import Totals
from schedbus.model.quantity import Amounts
from schedbus.model.status import KindState
from schedbus.runtime.clock import SYSTEM_CLOCK
from schedbus.store.connection import Store

T = TypeVar("T")


def new_token() -> str:
    """Never a counter: after a rollback, a counter would come round to the same value again."""
    return secrets.token_hex(8)


class Checkpoint(Message, kw_only=True):
    """How far the cache has got with one kind. It moves in the same script as the objects."""

    token: str
    """New with each write, so that a writer can tell that nothing came between."""
    epoch: str
    """New with each rebuild."""
    version: str
    """New whenever an object changes."""
    incarnation: str
    sequence: int = 0
    floor: int = 0
    """Where the stream ended when this epoch began. An earlier marker confirms nothing."""
    count: int = 0
    hash: str = "0"
    state: Literal["syncing", "synced", "absent", "forbidden"] = "syncing"
    confirmed_at: datetime | None = None
    confirmed_in_redis: datetime | None = None
    """The same moment on Redis's clock, which all readers share. A cache of 0.1 leaves it out."""
    confirmed_monotonic: float | msgspec.UnsetType = msgspec.UNSET
    """And on this process's monotonic clock. A reader works it out, and it is never stored."""
    clock_skew: float = 0.0
    """Seconds by which the watcher's clock was ahead of NATS's."""
    cluster_uid: str = ""
    informer_mode: str = ""
    audited: str = ""
    """The latest `version` that a marker has shown to be all that the watcher had."""
    lined_up: bool = False
    """Every record of this epoch is in the index `lineup`. A cache of 0.1 leaves it out."""
    stubs: dict[str, str] = msgspec.field(default_factory=dict)


def age_of(checkpoint: Checkpoint) -> float | None:
    """Seconds since the kind was confirmed."""
    if checkpoint.confirmed_monotonic is not msgspec.UNSET:
        return SYSTEM_CLOCK.monotonic() - checkpoint.confirmed_monotonic
    confirmed_at = checkpoint.confirmed_at
    return (SYSTEM_CLOCK.now() - confirmed_at).total_seconds() if confirmed_at else None


def state_of(checkpoint: Checkpoint | None, stale_after: float) -> KindState:
    if checkpoint is None or checkpoint.state == "syncing" or (age := age_of(checkpoint)) is None:
        return "syncing"
    # A confirmation from the future shows that a clock is wrong, and nothing else.
    return checkpoint.state if -SKEW_TOLERANCE <= age <= stale_after else "stale"


class Record(Message, Generic[T], kw_only=True, omit_defaults=True):
    """An object, with all that it adds to the cache, so that exactly this is taken back."""

    digest: int
    object: T
    views: tuple[str, ...] = ()
    terms: tuple[str, ...] = ()
    """What the index finds it by."""
    node: str = ""
    request: Amounts | None = None
    """What it adds to that node's totals. None for a finished pod."""
    repelling: bool = False
    stand_in: str = ""


class Held(msgspec.Struct, Generic[T], gc=False):
    """A Record, for a reader that wants the object alone."""

    object: T


def index_term(index: str, value: object) -> str:
    return f"{index}:{value}"


def index_entry(term: str, key: str) -> str:
    return f"{term}\0{key}"


def kind_keys(store: Store, kind: str) -> list[str]:
    """The KEYS of every script that begins with KIND_KEYS."""
    own = [store.key(kind, part) for part in ("objects", "index", "totals", "changes")]
    return [store.key("state"), store.key("sizes"), store.key("changes"), *own]


BUSY_KINDS = ("pod", "node")
LAST_WRITE = "last-write"
"""A field of `sizes`, with the token of the latest checkpoint of any kind but the busy ones."""

KIND_KEYS = """
local state, sizes, shared_changes, objects, index, totals, changes = unpack(KEYS)

local function measure()
  return table.concat(
    {redis.call('HLEN', objects), redis.call('ZCARD', index), redis.call('HLEN', totals)}, ' ')
end

-- A checkpoint vouches for nothing once one of its keys has been lost or tampered with.
local function checkpoint()
  return redis.call('HGET', sizes, args.kind) == measure() and redis.call('HGET', state, args.kind)
end
"""

IN_CHUNKS = """
-- unpack() has a limit. The chunk size is even, so that pairs stay together.
local function in_chunks(command, key, words)
  local replies = {}
  for first = 1, #words, 1000 do
    local reply = redis.call(command, key, unpack(words, first, math.min(first + 999, #words)))
    if type(reply) == 'table' then
      for i = 1, #reply do replies[#replies + 1] = reply[i] end
    end
  end
  return replies
end
"""

FIND = r"""
local function find(objects, index, term)
  local entries = redis.call('ZRANGEBYLEX', index, '[' .. term .. '\0', '(' .. term .. '\1')
  local keys = {}
  for _, entry in ipairs(entries) do
    -- A term can hold a NUL, as an owner's UID may. No key does, so that is a longer term's.
    if not entry:find('\0', #term + 2, true) then keys[#keys + 1] = entry:sub(#term + 2) end
  end
  return in_chunks('HMGET', objects, keys)
end
"""
"""The records that have a term in the index. It needs IN_CHUNKS."""

decode_checkpoint = msgspec.json.Decoder(Checkpoint).decode
decode_totals = msgspec.json.Decoder(Totals).decode
