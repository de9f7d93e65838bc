"""How a cluster's streams share what NATS lets them store. No I/O."""

import asyncio
from collections.abc import Collection, Iterable

from schedbus.kinds import BUILTIN, NODE, POD
from schedbus.model.errors import InputError


class Storage:
    """One for all the streams that a watcher makes."""

    def __init__(
        self, kinds: Collection[str] = (), max_bytes: Iterable[tuple[str, int]] = ()
    ) -> None:
        """`max_bytes` is by kind. The empty name stands for every kind that is not listed."""
        self._essential = [name for name in (POD.name, NODE.name) if name in kinds]
        self._max_bytes = dict(max_bytes)
        if unknown := sorted(self._max_bytes.keys() - {"", *BUILTIN, *kinds}):
            raise InputError(f"--stream-max-bytes: {unknown[0][:80]!r} is not a kind")
        self.creating = asyncio.Lock()
        """Held to create a stream, since many kinds may find the same one missing at once."""

    def max_bytes(self, kind: str) -> int | None:
        return self._max_bytes.get(kind, self._max_bytes.get(""))

    def ahead_of(self, kind: str) -> list[str]:
        """The kinds that get their streams first, in case the account has too few for all.

        Nothing can be answered without pods and nodes.
        """
        essential = self._essential
        return essential[: essential.index(kind)] if kind in essential else essential
