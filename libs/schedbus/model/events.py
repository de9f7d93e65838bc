"""What travels on the bus."""

from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

import msgspec

from schedbus.model.devices import DeviceCounts
from schedbus.model.meta import object_key
from schedbus.model.quantity import Amounts

T = TypeVar("T")

EventType = Literal["added", "updated", "deleted", "filtered"]
Result = Literal["success", "requeue_after", "error", "terminal"]
Diff = dict[str, tuple[Any, Any]]
"""The value before and after, by field path. None stands for a field that is absent."""


class Message(msgspec.Struct, rename="camel", kw_only=True, gc=False):
    """JSON that we publish or answer with. Readers must ignore fields that they don't know."""


class Event(Message, Generic[T], kw_only=True, omit_defaults=True):
    """One change to one object."""

    v: Literal[1]
    type: EventType
    cluster: str
    kind: str
    namespace: str
    name: str
    uid: str
    resource_version: str
    time: datetime
    views: tuple[str, ...]
    entered: tuple[str, ...]
    left: tuple[str, ...]
    object: T
    follows: str = ""
    """The resourceVersion last published for this object: it tells a reader that it missed one."""
    missed: bool = False
    """A relist found this delete."""
    stub: str = ""
    """Why `object` is not all that it should be: too large, unreadable, or out of range."""

    @property
    def key(self) -> str:
        return object_key(self.namespace, self.name)

    @property
    def gone(self) -> bool:
        return self.type in ("deleted", "filtered")


class WatchPosition(Message, kw_only=True):
    """How far a watch has got, so that another watcher can go on from there with no list."""

    api_version: str
    resource_version: str
    objects: int
    """How many the API server had at that version, published or not."""
    recipe: str
    """A digest of what decides how an object is published. A successor must have the same."""


class Marker(Message, kw_only=True):
    """The watcher's word on what a state stream should add up to at this point."""

    v: Literal[1]
    cluster: str
    kind: str
    state: Literal["synced", "absent", "forbidden"]
    count: int
    hash: str
    time: datetime
    confirmed_at: datetime | None
    """When the API server last showed that the watch is alive and current."""
    cluster_uid: str
    informer_mode: str
    stubs: dict[str, str] = {}
    """The first few objects that went out as stubs, and why."""
    turn: str = ""
    """New whenever the watcher has started over. An object may have come and gone meanwhile."""
    stream_time: datetime | None = None
    """`time` as NATS's clock had it, so that a reader can tell an age without the watcher's."""
    watch: WatchPosition | None = None


class Capacity(Message, kw_only=True):
    """A node's totals. `allocatable` is empty while no node has that name."""

    v: Literal[1]
    cluster: str
    name: str
    allocatable: Amounts
    requested: Amounts
    time: datetime
    truncated: bool = False
    """It was too large for one NATS message, so entries of its lists and maps are left out."""
    devices: DeviceCounts | None = None
    """The node's own DRA devices, by class. Null while they are not watched, or not current."""


class Action(Message, kw_only=True):
    """Something that a reconcile did, or in a dry run would have done."""

    verb: str
    kind: str
    key: str
    diff: Diff = {}


class Outcome(Message, kw_only=True):
    """How one reconcile ended."""

    v: Literal[1]
    cluster: str
    controller: str
    key: str
    result: Result
    actions: list[Action]
    attempt: int
    error: str | None
    delay: float | None
    """Seconds until the key runs again, if it will."""
    dry_run: bool
    replica: str
    time: datetime
