"""What the cache says about a node's NUMA zones."""

from datetime import datetime
from typing import Literal

from schedbus.model.events import Message
from schedbus.model.quantity import Amounts

FingerprintState = Literal["match", "mismatch", "missing", "malformed", "incompatible"]


class ZoneAmounts(Message, kw_only=True):
    name: str
    type: str
    capacity: Amounts
    allocatable: Amounts
    available: Amounts


class Fingerprint(Message, kw_only=True):
    """Whether the node's agent has seen the same pods as we have."""

    state: FingerprintState
    reported: str | None
    computed: str
    method: str
    informer_mode: str
    pods: list[str] = []
    """On a mismatch, the `namespace/name` of each pod that we hashed."""
    other_mode_matches: bool = False
    """On a mismatch, whether the other informer mode would match."""


class NodeTopology(Message, kw_only=True):
    name: str
    policy: str
    scope: str
    zones: list[ZoneAmounts]
    fingerprint: Fingerprint
    last_sync: datetime | None = None
    """When the batchresource controller last wrote to this NRT, if it has."""
    truncated: bool = False
    """It was too large for one NATS message, so entries of its lists and maps are left out."""
