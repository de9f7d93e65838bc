"""Every rule that an estimate applies. Where several keep a pod off a node, the first is named."""

from schedbus.scheduling.admission.limit_range import LimitRanger
from schedbus.scheduling.admission.namespace import Namespaces
from schedbus.scheduling.admission.priority import Priority
from schedbus.scheduling.admission.quota import ResourceQuotas
from schedbus.scheduling.admission.runtime_class import RuntimeClasses
from schedbus.scheduling.admission.tolerations import DefaultTolerations
from schedbus.scheduling.framework import Profile
from schedbus.scheduling.queues.kueue.plugin import Kueue
from schedbus.scheduling.queues.volcano.plugin import Volcano
from schedbus.scheduling.rules.affinity.rule import InterPodAffinity
from schedbus.scheduling.rules.devices.rule import DynamicResources
from schedbus.scheduling.rules.node_features import NodeDeclaredFeatures
from schedbus.scheduling.rules.node_selection import NodeSelection
from schedbus.scheduling.rules.numa.rule import NumaAlignment
from schedbus.scheduling.rules.one_per_node import OnePerNode
from schedbus.scheduling.rules.ports import NodePorts
from schedbus.scheduling.rules.resources import NodeResources
from schedbus.scheduling.rules.spread import PodTopologySpread
from schedbus.scheduling.rules.unmodelled import Unmodelled
from schedbus.scheduling.rules.volumes.admission import ClaimLimits, ClaimQuotas
from schedbus.scheduling.rules.volumes.binding import VolumeBinding
from schedbus.scheduling.rules.volumes.limits import NodeVolumeLimits
from schedbus.scheduling.rules.volumes.restrictions import AccessModes, InlineDisks

DEFAULT = Profile(
    admission=[
        LimitRanger,
        Namespaces,
        Priority,
        DefaultTolerations,
        RuntimeClasses,
        ResourceQuotas,
        ClaimLimits,
        ClaimQuotas,
        Kueue,
        Volcano,
    ],
    rules=[
        NodeSelection,
        NodeDeclaredFeatures,
        OnePerNode,
        NodePorts,
        NodeResources,
        NumaAlignment,
        InlineDisks,
        AccessModes,
        NodeVolumeLimits,
        VolumeBinding,
        InterPodAffinity,
        PodTopologySpread,
        DynamicResources,
        Unmodelled,
    ],
)
