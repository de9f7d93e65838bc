"""Each key's latest verdict in a controller's dry run, after `shadow:<controller>:`.

agreeing  zset  keys, by when they last agreed
others    hash  key -> Verdict
awaited   set   keys that a first pass has woken, and that have had no verdict since
pulses    hash  "" or a kind -> the Pulse of the workers, or of that kind's triggers
"""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta

import msgspec

from schedbus.model.events import Action
from schedbus.model.shadow import Comparison, Verdict, compare, differences_in, next_look
from schedbus.store.connection import Script, Store

WORKERS = ""
_SILENT_SECONDS = 10

_PRELUDE = """
local agreeing, others, awaited, pulses = unpack(KEYS)
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
"""
_RECALL = Script(
    _PRELUDE,
    """
    local verdict = redis.call('HGET', others, args.key)
    return {now, verdict, redis.call('SISMEMBER', awaited, args.key)}
    """,
)
_RECORD = Script(
    _PRELUDE,
    """
    redis.call('ZREM', agreeing, args.key)
    redis.call('HDEL', others, args.key)
    redis.call('SREM', awaited, args.key)
    if args.verdict then redis.call('HSET', others, args.key, args.verdict)
    elseif args.exists then redis.call('ZADD', agreeing, now, args.key) end
    """,
)
_PULSE = Script(
    _PRELUDE,
    """
    redis.call('HSET', pulses, args.part, cjson.encode({now, args.problem, args.kinds}))
    if args.memory then redis.call('ZREMRANGEBYSCORE', agreeing, 0, now - args.memory) end
    """,
)
_SURVEY = Script(
    _PRELUDE,
    """
    return {now, redis.call('ZCARD', agreeing), redis.call('SCARD', awaited),
            redis.call('HGETALL', pulses), redis.call('HGETALL', others)}
    """,
)


class Pulse(msgspec.Struct, array_like=True):
    millis: float
    problem: str
    kinds: str
    """Those whose triggers the workers rely on, between commas."""


class Verdicts:
    def __init__(self, store: Store, controller: str) -> None:
        self._store, self._controller = store, controller
        parts = ("agreeing", "others", "awaited", "pulses")
        self._keys = [store.key("shadow", controller, part) for part in parts]
        _, self._others, self._awaited, self._pulses = self._keys

    async def record(
        self, key: str, writes: Sequence[Action], error: str | None, *, exists: bool
    ) -> float | None:
        """Only the worker that holds the key may. Returns when to look again, if it differs."""
        millis, stored, awaited = await self._store.run(_RECALL, self._keys, key=key)
        found = msgspec.json.decode(stored, type=Verdict).differences if stored else []
        if not error:  # A failure says nothing of them, so they keep their age.
            found = differences_in(writes, found, _time(millis), first_pass=bool(awaited))
        verdict = Verdict(differences=found, error=error or "")
        kept = msgspec.json.encode(verdict).decode() if found or error else None
        await self._store.run(_RECORD, self._keys, key=key, verdict=kept, exists=exists)
        return None if error else next_look(found)

    async def expect(self, keys: Collection[str]) -> None:
        if keys:
            await self._store.command("SADD", self._awaited, *keys)

    async def unsettled_keys(self) -> list[str]:
        """Their objects may have gone while nobody looked, and then nothing else wakes them."""
        others = await self._store.command("HKEYS", self._others)
        return [
            key.decode() for key in (*others, *await self._store.command("SMEMBERS", self._awaited))
        ]

    async def pulse(
        self, part: str, problem: str, kinds: Sequence[str] = (), memory: float | None = None
    ) -> None:
        """Show that a part is at work. Agreements older than `memory` seconds are forgotten."""
        millis = None if memory is None else round(memory * 1000)
        await self._store.run(
            _PULSE, self._keys, part=part, problem=problem, kinds=",".join(kinds), memory=millis
        )

    async def fall_silent(self, part: str) -> None:
        await self._store.command("HDEL", self._pulses, part)

    async def comparison(self, delay: float) -> Comparison:
        millis, agreeing, awaited, pulses, others = await self._store.run(_SURVEY, self._keys)
        alive = {
            part: pulse
            for part, data in _pairs(pulses).items()
            if (pulse := msgspec.json.decode(data, type=Pulse)).millis
            > millis - _SILENT_SECONDS * 1000
        }
        return compare(
            self._controller,
            agreeing=agreeing,
            verdicts={k: msgspec.json.decode(v, type=Verdict) for k, v in _pairs(others).items()},
            unfinished=_unfinished(alive, awaited),
            delay=timedelta(seconds=delay),
        )


def _unfinished(pulses: dict[str, Pulse], awaited: int) -> str | None:
    if (workers := pulses.get(WORKERS)) is None:
        return "no reconciler of 0.2 or later is running it with --dry-run"
    if workers.problem:
        return workers.problem
    for kind in filter(None, workers.kinds.split(",")):
        if kind not in pulses or pulses[kind].problem:
            return f"the first pass has yet to read every {kind}"
    return f"the first pass has {awaited} left to compare" if awaited else None


def _pairs(flat: Sequence[bytes]) -> dict[str, bytes]:
    return dict(zip(map(bytes.decode, flat[::2]), flat[1::2], strict=True))


def _time(millis: int) -> datetime:
    return datetime.fromtimestamp(millis / 1000, UTC)
