"""The state of schedbus itself: replicas, kinds and queues."""

from datetime import datetime
from typing import Any, Literal

from schedbus.model.events import Message

KindState = Literal["syncing", "synced", "stale", "absent", "forbidden"]


class Replica(Message, kw_only=True):
    """What a running service announces about itself, every second."""

    v: Literal[1]
    id: str
    service: str
    version: str = ""
    offers: tuple[str, ...] = ()
    """The duties that it could take, heaviest first."""
    holds: tuple[str, ...] = ()
    filters: dict[str, Any] = {}
    """The settings on which the replicas of a cluster have to agree."""
    problems: dict[str, str] = {}
    """By task, why it is failing."""
    leaving: bool = False
    kubernetes_version: str = ""
    """A watcher's: that of its API server."""


class KindStatus(Message, kw_only=True):
    kind: str
    state: KindState
    objects: int
    lag: int | None
    """How many stream positions the cache is behind."""
    confirmed_at: datetime | None
    watcher: str | None
    cache: str | None
    stubs: dict[str, str] = {}
    clock_skew: float = 0.0
    """Seconds by which the clock of its watcher is ahead of NATS's; negative if it is behind."""


class FailingKey(Message, kw_only=True):
    key: str
    attempts: int
    error: str
    retry_at: datetime | None
    """None after a terminal error, and while the key waits for a worker or runs."""


class QueueStatus(Message, kw_only=True):
    controller: str
    dry_run: bool = False
    ready: int
    resync: int = 0
    """How many of `ready` have low priority."""
    running: int
    delayed: int
    failing: list[FailingKey]
    failing_count: int = 0
    """`failing` stops at a limit; this does not."""


class Status(Message, kw_only=True):
    cluster: str
    ready: bool
    """Pods and nodes are synced, and no kind is syncing or stale."""
    kinds: list[KindStatus]
    replicas: list[Replica]
    queues: list[QueueStatus]
    problems: list[str]
    as_of: datetime | None
    stale: bool
    cluster_uid: str = ""
    """The UID of the cluster's kube-system namespace. Empty until something is stored."""
