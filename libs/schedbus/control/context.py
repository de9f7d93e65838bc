"""All that one reconcile may touch."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Literal

from schedbus.control.writer import Writer
from schedbus.model.events import Action, Diff
from schedbus.runtime.settings import Settings
from schedbus.store.memory import Memory
from schedbus.store.reader import Cache


@dataclass(frozen=True)
class Context:
    cache: Cache
    api: Writer
    memory: Memory
    """The controller's own notes in Redis, shared by its replicas. They can vanish at any time."""
    settings: Settings
    deadlines: list[timedelta] = field(default_factory=list)
    remarks: set[Literal["gone", "skipped"]] = field(default_factory=set)

    def now(self) -> datetime:
        return datetime.now(UTC)

    def report(self, verb: str, kind: str, key: str, diff: Diff | None = None) -> None:
        """Add something that was not an API write to this reconcile's outcome."""
        self.api.actions.append(Action(verb=verb, kind=kind, key=key, diff=diff or {}))

    def wake_within(self, delay: timedelta) -> None:
        """Run this key again by then, even if this reconcile fails and its backoff is longer."""
        self.deadlines.append(delay)

    def gone(self) -> None:
        """No object stands for this key any more, so `schedbus shadow` should not count it."""
        self.remarks.add("gone")

    def skipped(self) -> None:
        """This reconcile compared nothing, so for `schedbus shadow` the last verdict stands."""
        self.remarks.add("skipped")
