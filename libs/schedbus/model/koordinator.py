"""Koordinator's NodeMetric, the ConfigMap that turns colocation on, and when we last wrote."""

from datetime import datetime

from msgspec import field

from schedbus.model.meta import Fields, Object
from schedbus.model.quantity import ResourceList

CONFIG_NAMESPACE = "koordinator-system"
CONFIG_NAME = "slo-controller-config"
CONFIG_KEY = f"{CONFIG_NAMESPACE}/{CONFIG_NAME}"
"""Where Koordinator keeps the ConfigMap unless it is told otherwise."""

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


class LastSync(Fields):
    """When a node's or an NRT's batch values were last written. It holds for that UID alone."""

    uid: str
    last_sync: datetime
