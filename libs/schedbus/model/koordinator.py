"""Koordinator's NodeMetric, the ConfigMap that turns colocation on, and our sync contexts."""

from datetime import datetime

from msgspec import field

from schedbus.model.meta import Fields, Object
from schedbus.model.quantity import ResourceList

CONFIG_NAMESPACE = "koordinator-system"
CONFIG_NAME = "slo-controller-config"
CONFIG_KEY = f"{CONFIG_NAMESPACE}/{CONFIG_NAME}"

BATCH_CPU = "kubernetes.io/batch-cpu"
BATCH_MEMORY = "kubernetes.io/batch-memory"

BATCH_CONTROLLER = "batchresource"
WRITTEN_ANNOTATION = "schedbus.io/batch-resources"
"""On a node or an NRT: the batch values that we last gave it, to tell them from another's."""


class Usage(Fields):
    resources: ResourceList = {}


class NodeUsage(Fields):
    system_usage: Usage = field(default_factory=Usage)


class PodMetric(Fields):
    namespace: str = ""
    name: str = ""
    priority: str = ""
    pod_usage: Usage = field(default_factory=Usage)


class HostApplicationMetric(Fields):
    name: str = ""
    priority: str = ""
    usage: Usage = field(default_factory=Usage)


class NodeMetricStatus(Fields):
    update_time: datetime | None = None
    node_metric: NodeUsage | None = None
    pods_metric: tuple[PodMetric, ...] = ()
    host_application_metric: tuple[HostApplicationMetric, ...] = ()


class NodeMetric(Object):
    status: NodeMetricStatus = field(default_factory=NodeMetricStatus)


class ColocationData(Fields):
    config: str | None = field(default=None, name="colocation-config")


class ColocationConfigMap(Object):
    data: ColocationData = field(default_factory=ColocationData)

    @property
    def text(self) -> str:
        return self.data.config or ""


class SyncContext(Fields):
    """When a node's or an NRT's batch values were last written. It holds for that UID alone."""

    uid: str
    last_sync: datetime
    values: dict[str, int] | None = None
    """What the write left, by field path. None in a dry run, which leaves nothing."""
    source_uid: str = ""
    """It also ends with this object: an NRT's Node, or a Node's NodeMetric."""


def nrt_context_field(name: str) -> str:
    """Where `BATCH_CONTROLLER`'s memory holds an NRT's `SyncContext`."""
    return f"nrt/{name}"


def node_context_field(name: str) -> str:
    return f"node/{name}"
