"""Koordinator's NodeMetric, and the ConfigMap that turns colocation on."""

from datetime import datetime

from msgspec import field

from schedbus.model.meta import Fields, Object
from schedbus.model.quantity import ResourceList

CONFIG_NAMESPACE = "koordinator-system"
CONFIG_NAME = "slo-controller-config"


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
