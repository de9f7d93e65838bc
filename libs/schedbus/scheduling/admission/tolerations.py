"""The tolerations of DefaultTolerationSeconds, and of the optional ExtendedResourceToleration."""

from schedbus.model.pod import Toleration
from schedbus.model.qos import is_native
from schedbus.scheduling.framework import AdmissionPlugin
from schedbus.scheduling.pod_set import PodSet

EXTENDED_RESOURCES = (
    "more would fit if the admission plugin ExtendedResourceToleration is on, since nodes are "
    "tainted with a resource that the pod asks for: --server-dry-run would tell"
)

_OUTAGES = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")


class DefaultTolerations(AdmissionPlugin):
    def admit(self, pod_set: PodSet) -> PodSet:
        own, tainted = pod_set.spec.tolerations, self.cycle.index.taint_keys
        if not tainted:
            return pod_set
        added = [
            Toleration(key, "Exists", effect="NoExecute", toleration_seconds=300)
            for key in _OUTAGES
            if key in tainted
            and not any(each.key in ("", key) and each.effect in ("", "NoExecute") for each in own)
        ]
        extended = [name for name in pod_set.request if not is_native(name) and name in tainted]
        tolerated = {each.key for each in own if each.operator == "Exists" and not each.effect}
        if set(extended) - tolerated and self.cycle.suppose(EXTENDED_RESOURCES, False):
            added += [Toleration(name, "Exists", effect="NoSchedule") for name in extended]
        return pod_set.changed(tolerations=(*own, *added)) if added else pod_set
