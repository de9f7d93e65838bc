"""The kinds that admission and preemption read."""

from schedbus.kinds.kind import BY_NAMESPACE, Kind
from schedbus.model import admission
from schedbus.model.resources import NAMESPACES, Resource

NAMESPACE = Kind(
    "namespace", NAMESPACES, admission.Namespace, annotations=(admission.NODE_SELECTOR_ANNOTATION,)
)
LIMITRANGE = Kind(
    "limitrange",
    Resource("v1", "LimitRange", "limitranges"),
    admission.LimitRange,
    indexes=(BY_NAMESPACE,),
)
PRIORITYCLASS = Kind(
    "priorityclass",
    Resource("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", namespaced=False),
    admission.PriorityClass,
)
RUNTIMECLASS = Kind(
    "runtimeclass",
    Resource("node.k8s.io/v1", "RuntimeClass", "runtimeclasses", namespaced=False),
    admission.RuntimeClass,
)
PDB = Kind(
    "pdb",
    Resource("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets"),
    admission.PodDisruptionBudget,
    indexes=(BY_NAMESPACE,),
)
