"""The question "why does this wait?" and its answer."""

from datetime import datetime

from schedbus.model.events import Message

RULE_CAUSES = ("nodes", "volumes", "devices", "resources", "fragmentation", "pod-rules")
"""Those that come of looking at the nodes."""
CAUSE_CODES = ("gated", "gang", "admission", "quota", "queue", "preempting", *RULE_CAUSES, "none")
"""The main cause is the first of these that holds."""


class Cause(Message, kw_only=True):
    code: str
    """One of CAUSE_CODES."""
    message: str
    remedy: str = ""
    """What would lift it, if we can tell."""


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
