"""Extended resources, such as `nvidia.com/gpu`, that a DeviceClass backs.

A node that lists such a resource counts it as ever. On any other, the scheduler makes a claim.
"""

from collections.abc import Iterable, Mapping

from schedbus.kinds.devices import DEVICECLASS
from schedbus.model.devices import IMPLICIT, DeviceClass, DeviceClassSpec
from schedbus.model.pod import PodSpec
from schedbus.model.qos import is_native
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.pod_set import PodSet, scheduled_request
from schedbus.scheduling.state.nodes import Ints

IMPLICIT_NAME = "whether a class's own name counts as a resource depends on a feature gate"


def backed_resources(
    cycle: CycleState, pod_set: PodSet, allocatable: Mapping[str, Ints]
) -> dict[str, str]:
    """For each such resource that the pods ask for, its class."""
    if not (names := pod_set.derived(_extended_names)):
        return {}
    view = cycle.read.get(DEVICECLASS.name) or cycle.view_of(DEVICECLASS)
    # If nodes list them all, classes that cannot be seen are no cause to qualify the answer.
    if not view.watched and all(name in allocatable and allocatable[name].any() for name in names):
        return {}
    if not (cycle.objects(DEVICECLASS) or pod_set.component.devices):
        return {}
    backers = classes_by_resource(classes_for(cycle, pod_set))
    if any(name in backers and name.startswith(IMPLICIT) for name in names):
        cycle.doubts.add(IMPLICIT_NAME)
    return {name: backers[name] for name in names if name in backers}


def _extended_names(spec: PodSpec) -> list[str]:
    return [n for n in scheduled_request(spec) if not is_native(n) or n.startswith(IMPLICIT)]


def classes_for(cycle: CycleState, pod_set: PodSet) -> dict[str, DeviceClassSpec]:
    """The cluster's, and then those that come with the workload."""
    stored = cycle.state.objects(DEVICECLASS)
    cycle.budget.spend(3 * len(stored))
    brought = pod_set.component.devices
    return oldest_first(stored.values()) | (brought.classes if brought else {})


def oldest_first(classes: Iterable[DeviceClass]) -> dict[str, DeviceClassSpec]:
    """Of two with one age, the scheduler takes the first by name as the newer."""
    ordered = sorted(classes, key=lambda each: each.key, reverse=True)
    ordered.sort(key=lambda each: str(each.metadata.creation_timestamp))
    return {each.key: each.spec for each in ordered}


def classes_by_resource(classes: Mapping[str, DeviceClassSpec]) -> dict[str, str]:
    """Takes the classes oldest first: the newest wins a resource that several name."""
    named = {spec.extended_resource_name: name for name, spec in classes.items()}
    return {IMPLICIT + name: name for name in classes} | {r: c for r, c in named.items() if r}
