"""What answers say of batch queues, whichever system keeps them."""

from schedbus.model.events import Message
from schedbus.model.quantity import Amounts


class QueueLimit(Message, kw_only=True):
    """The tightest line of the queue that a workload would join."""

    system: str
    """`volcano` or `kueue`."""
    name: str
    resource: str
    """Empty if no amount is the limit, as when the queue is closed."""
    replicas: int
    reason: str
    assumed: str = ""
    """What was taken for granted, such as the scheduler's default configuration."""


class QueueShare(Message, kw_only=True):
    """What a queue may have. A resource that is left out is unlimited."""

    system: str
    name: str
    limit: Amounts
    deserved: Amounts
