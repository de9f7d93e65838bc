"""Adds a RuntimeClass's overhead, node selector and tolerations."""

from schedbus.kinds.admission import RUNTIMECLASS
from schedbus.model.quantity import ResourceList, nanos
from schedbus.scheduling.framework import AdmissionPlugin
from schedbus.scheduling.pod_set import PodSet


class RuntimeClasses(AdmissionPlugin):
    kinds = (RUNTIMECLASS,)

    def admit(self, pod_set: PodSet) -> PodSet:
        spec, name = pod_set.spec, pod_set.spec.runtime_class_name
        if not name:
            complaint = "the pod states an overhead, which only a class may give it"
            return pod_set.refused("RuntimeClass", "", complaint) if spec.overhead else pod_set
        if not self.cycle.require(RUNTIMECLASS):
            return pod_set
        if (chosen := self.cycle.objects(RUNTIMECLASS).get(name)) is None:
            return pod_set.refused("RuntimeClass", name, "there is no such class")
        overhead = chosen.overhead.pod_fixed
        if spec.overhead and _exact(spec.overhead) != _exact(overhead):
            return pod_set.refused("RuntimeClass", name, "the pod states another overhead")
        tolerations = spec.tolerations + chosen.scheduling.tolerations
        pod_set = pod_set.changed(overhead=overhead, tolerations=tolerations)
        return pod_set.selecting(chosen.scheduling.node_selector, "RuntimeClass", name)


def _exact(resources: ResourceList) -> dict[str, int]:
    return {name: nanos(quantity) for name, quantity in resources.items()}
