"""Room that is held for a workload: the Lease that records it, and the questions about it."""

import re
from datetime import datetime, timedelta
from typing import Literal

import msgspec
from msgspec import field

from schedbus.model.answers import Listing
from schedbus.model.errors import InputError
from schedbus.model.estimates import Component, Estimate
from schedbus.model.events import Message
from schedbus.model.meta import Fields, Object, object_key
from schedbus.model.pod import Pod
from schedbus.model.quantity import Amounts
from schedbus.model.requests import spec_request
from schedbus.model.resources import Resource

LEASES = Resource("coordination.k8s.io/v1", "Lease", "leases")
LABEL = "schedbus.io/reservation"
"""On the Lease, and on the pods that take its place. Its value is the ID."""
WORKLOAD_ANNOTATION = "schedbus.io/workload"
MAX_WORKLOAD_BYTES = 64 * 1024
MAX_SECONDS = 3600
DECIDE_SECONDS = 30
"""A Lease that has not been granted by then lapses, so that a dead caller holds nobody up."""


class LeaseSpec(Fields):
    holder_identity: str = ""
    """Empty until the room has been granted."""
    lease_duration_seconds: int = 0


class Lease(Object):
    """A reservation. Its time runs from its creation."""

    spec: LeaseSpec = field(default_factory=LeaseSpec)

    @property
    def id(self) -> str:
        return self.metadata.labels.get(LABEL, "")

    @property
    def reservation_key(self) -> str:
        return object_key(self.metadata.namespace, self.id)

    @property
    def is_granted(self) -> bool:
        return bool(self.spec.holder_identity)

    @property
    def ends(self) -> datetime | None:
        """None for one that is not ours. A creation time is rounded down, hence the second more."""
        seconds = min(self.spec.lease_duration_seconds + 1, MAX_SECONDS)
        seconds = seconds if self.is_granted else min(seconds, DECIDE_SECONDS)
        created = self.metadata.creation_timestamp
        is_ours = self.metadata.name == lease_name(self.id)
        return created + timedelta(seconds=seconds) if created and is_ours else None


class ReservedWorkload(Message, kw_only=True, omit_defaults=True):
    """What a Lease's annotation holds. All the replicas of each component are held."""

    components: tuple[Component, ...]
    selector: str = ""


class Reservation(Message, kw_only=True):
    namespace: str
    id: str
    state: Literal["deciding", "held", "bound", "unreadable"]
    """It holds nothing once it is `bound`: all its pods have had a node."""
    pods: int
    bound: int
    """How many of its pods have taken their place."""
    short: int
    """How many of the others have no room any more, since pods that did not ask have taken it."""
    request: Amounts
    """What the pods that have yet to be bound ask for, added up."""
    expires: datetime
    truncated: bool = False
    """It was too large for one NATS message, so entries of its lists and maps are left out."""


class ReservationsQuery(Message, kw_only=True, omit_defaults=True):
    namespace: str = ""
    """All of them unless given."""
    after: str = ""
    allow_stale: bool = False


class Reservations(Listing[Reservation], kw_only=True):
    """Those whose time is not up."""


class ReservableQuery(Message, kw_only=True, omit_defaults=True):
    """Asks whether a Lease that has been created may be granted. Asking holds nothing."""

    namespace: str
    id: str
    uid: str

    @property
    def allow_stale(self) -> bool:
        return False


class Reservable(Message, kw_only=True):
    verdict: Literal["unseen", "undecided", "fits", "refused", "held", "expired"]
    """Ask again after the first two."""
    seconds_left: float = 0.0
    """Until the Lease lapses."""
    reason: str = ""
    estimate: Estimate | None = None
    """Beside all the reservations that come before it."""
    expired: dict[str, str] = {}
    """By name, the UIDs of a few Leases in that namespace that can be deleted."""


class Reserved(Message, kw_only=True):
    """How `reserve` ended."""

    namespace: str
    id: str
    held: bool
    expires: datetime | None = None
    reason: str = ""
    """Why it is not held."""
    estimate: Estimate | None = None
    """What decided it. Null if the ID was held already."""


def check_id(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", text):
        raise InputError(
            f"{text[:80]!r} cannot be a reservation's ID: use up to 63 lower-case letters, digits "
            "and inner dashes"
        )
    return text


def lease_name(reservation_id: str) -> str:
    return f"schedbus-reservation-{reservation_id}"


def stand_in(pod: Pod) -> str:
    """For `Totals.reserved`: whose place a pod takes, and its request. Empty for most pods."""
    if not (name := pod.metadata.labels.get(LABEL)):
        return ""
    request = msgspec.json.encode(spec_request(pod.spec), order="sorted").decode()
    return f"{object_key(pod.metadata.namespace, name)} {request}"


def split_stand_in(text: str) -> tuple[str, Amounts]:
    key, _, request = text.partition(" ")
    return key, msgspec.json.decode(request, type=Amounts)
