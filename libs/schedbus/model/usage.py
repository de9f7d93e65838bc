"""The question "who holds what, and who waits for it?" and its answer."""

from schedbus.model.answers import Listing
from schedbus.model.events import Message
from schedbus.model.quantity import Amounts

NOBODY = "<none>"
"""The name of the pods that lack the label, or are in no queue."""


class UsageQuery(Message, kw_only=True, omit_defaults=True):
    by: str = "namespace"
    """`namespace`, `queue`, `priority` or `label:KEY`."""
    namespace: str = ""
    """Only its pods. `gpus` is always of the whole cluster."""
    after: str = ""
    allow_stale: bool = False


class UsageItem(Message, kw_only=True):
    """DRA devices are under `deviceclass.resource.kubernetes.io/CLASS`."""

    name: str
    requested: Amounts
    """By the pods that have a node."""
    waiting: Amounts
    """By those that have none, whether or not they exist yet."""
    system: str = ""
    """For a queue: `volcano` or `kueue`."""
    limit: Amounts | None = None
    deserved: Amounts | None = None
    """For a queue. A resource that is left out has no limit, or no share."""
    truncated: bool = False
    """It was too large for one NATS message, so entries of its lists and maps are left out."""


class GpuSupply(Message, kw_only=True):
    """One sort of GPU. `total` is the sum of the four that follow."""

    resource: str
    total: int
    held: int
    free: int
    stranded: int
    """Unused, on nodes that have no cpu, memory or pod slot left."""
    unavailable: int
    """Unused, and tainted or on nodes that are cordoned or not ready."""
    fits: dict[int, int]
    """By the GPUs of one pod, how many such pods the free ones have room for."""


class UsageReport(Listing[UsageItem], kw_only=True):
    """Items in name order."""

    gpus: list[GpuSupply] = []
    ignored: list[str] = []
    """What the figures may lack, such as a kind that is not watched."""
