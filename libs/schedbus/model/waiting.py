"""The question "why does this wait?" and its answer."""

from datetime import datetime
from typing import Literal

from schedbus.model.answers import Listing
from schedbus.model.events import Message
from schedbus.model.quantity import Amounts

RULE_CAUSES = ("nodes", "volumes", "devices", "resources", "fragmentation", "pod-rules")
"""Those that come of looking at the nodes."""
CAUSE_CODES = ("gated", "gang", "admission", "quota", "queue", "preempting", *RULE_CAUSES, "none")
"""The main cause is the first of these that holds."""
ENDED = "ended"
"""In subjects, in place of a cause."""


class Cause(Message, kw_only=True):
    code: str
    """One of CAUSE_CODES."""
    message: str
    remedy: str = ""
    """What would lift it, if we can tell."""
    in_the_way: list[str] = []
    """The `namespace/name` of each pod that the remedy would take off its node."""


class WaitingItem(Message, kw_only=True):
    """One gang, workload or bare pod that waits."""

    kind: str
    namespace: str
    name: str
    pods: int
    """How many have no node, whether or not they exist yet."""
    minimum: int
    """How many must have a node for it to start."""
    queue: str
    since: datetime | None
    cause: Cause
    others: list[Cause]
    scheduler_says: str
    request: Amounts = {}
    """What the pods that wait ask for, added up."""
    ignored: list[str] = []
    """What may apply and is not modelled, and why a count may be off."""
    truncated: bool = False
    """It was too large for one NATS message, so entries of its lists and maps are left out."""


class PendingQuery(Message, kw_only=True, omit_defaults=True):
    namespace: str = ""
    """All of them unless given."""
    limit: int = 1000
    """A page also ends when it is full, or has taken some seconds of work."""
    after: str = ""
    allow_stale: bool = False


class Pending(Listing[WaitingItem], kw_only=True):
    """All waiting work, oldest first."""

    ignored: list[str] = []
    """What may hide work from this list, such as a kind that is not watched."""


class WhyQuery(Message, kw_only=True, omit_defaults=True):
    kind: str
    """As kubectl takes it: `pod`, `deploy`, `PodGroup`, `pytorchjobs.kubeflow.org`."""
    name: str
    namespace: str = "default"
    allow_stale: bool = False


class Explanation(WaitingItem, kw_only=True):
    """What was asked about, or the gang that it waits in. If nothing of it waits, `pods` is 0."""

    node: str = ""
    """Where a pod is, once it has been bound."""
    cluster: str = ""
    as_of: datetime | None = None
    stale: bool = False


class CauseChange(Message, kw_only=True):
    """Work has begun to wait, waits for another cause, or waits no more."""

    v: Literal[1]
    cluster: str
    kind: str
    namespace: str
    name: str
    queue: str
    cause: Cause | None
    """Null once it has its nodes, or is gone."""
    previous: str
    """The code that was announced before. Empty at first, and after a takeover."""
    time: datetime
    truncated: bool = False
    """It was too large for one NATS message, so entries of its lists and maps are left out."""

    @property
    def code(self) -> str:
        return self.cause.code if self.cause else ENDED
