"""What a controller is: triggers that wake keys, and a function that reconciles one."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from schedbus.control.context import Context
from schedbus.control.triggers import Trigger
from schedbus.kinds import Kind, check_name
from schedbus.model.errors import SchedbusError


class TerminalError(SchedbusError):
    """Raise this when a retry cannot help. The key shows as failing until it is woken again."""


@dataclass(frozen=True)
class Controller:
    name: str
    triggers: Sequence[Trigger[Any, Any]]
    reconcile: Callable[[str, Context], Awaitable[timedelta | None]]
    """Bring one key up to date, and return when to look again, if ever. Errors are retried."""
    reads: Sequence[Kind[Any]] = ()
    """Kinds that it reads from the cache without being woken by them."""
    optional: Sequence[Kind[Any]] = ()
    """Kinds that it can work without. They read as empty when absent or left out of `--kinds`."""
    remembered_keys: Callable[[Context], Awaitable[Iterable[str]]] | None = None
    """Keys for each resync to wake although no object may stand for them any more."""

    def __post_init__(self) -> None:
        check_name("a controller's name", self.name)

    @property
    def kinds(self) -> list[Kind[Any]]:
        """Workers wait while any of these is syncing or stale."""
        kinds = [*(trigger.kind for trigger in self.triggers), *self.reads, *self.optional]
        return list({kind.name: kind for kind in kinds}.values())
