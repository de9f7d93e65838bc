"""The question "what if these nodes went, or more came?" and its answer."""

from datetime import datetime

from schedbus.model.events import Message
from schedbus.model.waiting import Cause

MAX_NEW_NODES = 5000


class WhatIfQuery(Message, kw_only=True, omit_defaults=True):
    drain: tuple[str, ...] = ()
    """The names of nodes to cordon and empty."""
    drain_selector: str = ""
    """And those with these labels, in the syntax of `kubectl get -l`."""
    add: dict[str, int] = {}
    """How many copies of each of these nodes to add."""
    allow_stale: bool = False


class LostPod(Message, kw_only=True):
    namespace: str
    name: str
    node: str
    """Where it runs now."""


class StrandedPod(LostPod, kw_only=True):
    """Of pods that are alike, any may be the one whose successor finds no room."""

    cause: Cause


class BlockingBudget(Message, kw_only=True):
    """A PodDisruptionBudget that would keep refusing an eviction."""

    namespace: str
    name: str
    pods: int
    """How many of its pods are on the drained nodes."""
    allowed: int
    """How many disruptions it allows now."""
    reason: str


class BrokenGang(Message, kw_only=True):
    """A PodGroup that would fall below its minimum."""

    namespace: str
    name: str
    minimum: int
    left: int
    """How many of its pods stay where they are."""
    recovers: bool
    """Whether enough of the others find room again."""


class UnblockedWork(Message, kw_only=True):
    """An item of `pending` that would get nodes."""

    kind: str
    namespace: str
    name: str
    pods: int
    """How many of its pods would get one."""
    waiting: int
    """How many would still wait."""


class WhatIf(Message, kw_only=True):
    drained: int = 0
    added: int = 0
    """These two count nodes."""
    displaced: int
    """The pods that would be evicted and made again. Those that are not placed are stranded."""
    placed: int
    stranded: list[StrandedPod]
    lost: list[LostPod]
    """Evicted, and no controller would make them again."""
    blocked_by: list[BlockingBudget]
    """The rest of the answer is as if these gave way."""
    broken_gangs: list[BrokenGang] = []
    unblocked: list[UnblockedWork]
    exact: bool
    """False if this is one valid outcome, and the scheduler's may differ."""
    inexact: list[str] = []
    ignored: list[str] = []
    """What may apply, and is not modelled."""
    truncated: bool = False
    """It was too large for one NATS message, so its lists are cut short. The counts are whole."""
    cluster: str = ""
    as_of: datetime | None = None
    stale: bool = False

    @property
    def is_clear(self) -> bool:
        """Whether nothing is stranded or blocked."""
        return self.placed == self.displaced and not self.blocked_by
