"""A controller's own notes, shared by its replicas."""

from collections.abc import Sequence
from typing import TypeVar

import msgspec

from schedbus.store.connection import Store

T = TypeVar("T")


def scope(controller: str, dry_run: bool) -> str:
    """A dry run has a queue and a memory of its own, so it can shadow the real one."""
    return f"{controller}:dry-run" if dry_run else controller


class Memory:
    """A note can vanish or go back in time at any moment, so nothing may depend on one alone."""

    def __init__(self, store: Store, controller: str, *, dry_run: bool = False) -> None:
        self._store = store
        self._key = store.key("memory", scope(controller, dry_run))

    async def get(self, field: str, shape: type[T]) -> T | None:
        return _decode(await self._store.command("HGET", self._key, field), shape)

    async def get_each(self, fields: Sequence[str], shape: type[T]) -> list[T | None]:
        notes = await self._store.command("HMGET", self._key, *fields) if fields else []
        return [_decode(note, shape) for note in notes]

    async def set(self, field: str, value: object) -> None:
        await self._store.command("HSET", self._key, field, msgspec.json.encode(value))

    async def delete(self, field: str) -> bool:
        """Whether there was such a note."""
        return bool(await self._store.command("HDEL", self._key, field))

    async def fields(self) -> list[str]:
        return sorted(field.decode() for field in await self._store.command("HKEYS", self._key))


def _decode(note: bytes | None, shape: type[T]) -> T | None:
    try:
        return None if note is None else msgspec.json.decode(note, type=shape)
    except ValueError:
        return None  # Another version of the controller wrote it.
