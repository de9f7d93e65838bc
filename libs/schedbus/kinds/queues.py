"""The kinds of the batch queue systems. Volcano's PodGroup is in `builtin`."""

from schedbus.kinds.kind import Kind
from schedbus.model import volcano, volcano_config
from schedbus.model.resources import CONFIGMAPS, Resource

VOLCANO_QUEUE = Kind(
    "volcanoqueue",
    Resource("scheduling.volcano.sh/v1beta1", "Queue", "queues", namespaced=False),
    volcano.Queue,
)
VOLCANO_CONFIG = Kind(
    "volcanoconfig",
    CONFIGMAPS,
    volcano_config.SchedulerConfigMap,
    trim=volcano_config.trim_config,
    namespace=volcano_config.CONFIG_NAMESPACE,
    field_selector=f"metadata.name={volcano_config.CONFIG_NAME}",
)
