"""Questions to the cache about nodes and their topology, and its answers."""

from datetime import datetime
from typing import Generic, TypeVar

from schedbus.model.devices import DeviceCounts
from schedbus.model.events import Message
from schedbus.model.node import Taint
from schedbus.model.quantity import Amounts

T = TypeVar("T")


class ListQuery(Message, kw_only=True, omit_defaults=True):
    name: str = ""
    """Only the node with this name. It is an error if there is none."""
    selector: str = ""
    """Only nodes with these labels, in the syntax of `kubectl get -l`."""
    pods: bool = False
    """List each node's pods too."""
    limit: int = 1000
    """A page also ends where the next item would not fit in one NATS message."""
    after: str = ""
    allow_stale: bool = False
    pods_after: str = ""
    """With `name` and `pods`: only the pods whose `namespace/name` follows this."""


class Listing(Message, Generic[T], kw_only=True):
    """Items in name order."""

    items: list[T]
    next: str | None = None
    """The `after` that lists more items, if there are more."""
    cluster: str
    as_of: datetime | None
    """Every change made before this time is included. None before the first sync."""
    stale: bool


class PodSummary(Message, kw_only=True):
    namespace: str
    name: str
    phase: str
    request: Amounts
    counted: bool
    """False for a finished pod, which takes no room."""


class NodeSummary(Message, kw_only=True):
    name: str
    allocatable: Amounts
    requested: Amounts
    labels: dict[str, str]
    ready: bool
    unschedulable: bool
    taints: tuple[Taint, ...]
    pods: list[PodSummary] | None = None
    truncated: bool = False
    """It was too large for one NATS message, so entries of its lists and maps are left out."""
    devices: DeviceCounts | None = None
    """The node's own DRA devices, by class. Null while they are not watched, or not current."""
    pods_next: str | None = None
    """The `podsAfter` that lists more of its pods, if they did not fit. It is `truncated` then."""


class Refusal(Message, kw_only=True):
    """The body of an error reply."""

    code: int
    """400 for a wrong query, 404 for an unknown name, 503 if not ready, 500 for our own fault."""
    error: str
