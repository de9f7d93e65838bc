"""Work that waits, whether or not its pods exist yet."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from schedbus.model.estimates import Component
from schedbus.model.meta import Object
from schedbus.model.pod import Pod


@dataclass(frozen=True)
class Work:
    """A gang, the pods of one controller, or a bare pod."""

    kind: str
    namespace: str
    name: str
    since: datetime | None
    pods: Sequence[Pod] = ()
    """Those that exist and have no node."""
    to_come: Sequence[Component] = ()
    """Those that are yet to be made, as far as their shapes are known."""
    minimum: int = 1
    """How many must have a node for it to start."""
    placed: int = 0
    """How many count towards that already."""
    queue: str = ""
    scheduler_says: str = ""
    source: Object | None = None
    """The PodGroup, Workload or controller."""
