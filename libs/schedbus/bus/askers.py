"""What a query's reply subject and headers tell about whoever asked it. No I/O."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from schedbus.bus.subjects import INBOX, may_reply_to

TIMEOUT_HEADER = "Schedbus-Timeout"
"""How many seconds the asker will wait. It is not a time, since clocks differ."""
PRESENCE_HEADER = "Schedbus-Presence"
"""An inbox that the asker subscribes to for as long as it waits."""

DEFAULT_SECONDS = 30.0
MAX_SECONDS = 300.0

_SECONDS = re.compile(r"[0-9]{1,9}(\.[0-9]{1,9})?")
_NATS_PY_REPLY = re.compile(r"_INBOX\.[0-9A-Za-z]{22}\.[0-9A-Za-z]{22}[0-9a-f]{4}")


@dataclass(frozen=True)
class Asker:
    name: str
    """The same for all the requests of one connection, with the usual NATS clients."""
    seconds: float
    presence: str | None
    """A subject that has no subscriber once the asker has left. None if we cannot tell."""

    @classmethod
    def of(cls, reply: str, headers: Mapping[str, str]) -> Self:
        parent = reply.rpartition(".")[0]
        name = parent if "." in parent else reply
        timeout = headers.get(TIMEOUT_HEADER, "")
        seconds = float(timeout) if _SECONDS.fullmatch(timeout) else DEFAULT_SECONDS
        presence: str | None = headers.get(PRESENCE_HEADER, "")
        # NATS rewrites a reply subject that crosses accounts, and we cannot see into the other.
        if not (presence and _is_inbox(presence) and _is_inbox(reply)):
            # nats-py has one wildcard for all its replies, and ignores those it did not ask for.
            presence = f"{parent}.presence" if _NATS_PY_REPLY.fullmatch(reply) else None
        return cls(name, min(seconds, MAX_SECONDS), presence)


def _is_inbox(subject: str) -> bool:
    return subject.startswith(f"{INBOX}.") and may_reply_to(subject)
