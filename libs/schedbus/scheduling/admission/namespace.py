"""What a pod's namespace does to it: NamespaceLifecycle, and the optional PodNodeSelector."""

from schedbus.kinds.admission import NAMESPACE
from schedbus.model.admission import NODE_SELECTOR_ANNOTATION
from schedbus.scheduling.framework import AdmissionPlugin
from schedbus.scheduling.pod_set import PodSet

NODE_SELECTOR = (
    "the namespace's node selector was applied, though that needs the admission plugin "
    "PodNodeSelector: --server-dry-run would tell"
)


class Namespaces(AdmissionPlugin):
    """A namespace that does not exist yet is taken to be created along with the workload."""

    kinds = (NAMESPACE,)

    def admit(self, pod_set: PodSet) -> PodSet:
        namespace = self.cycle.objects(NAMESPACE).get(pod_set.namespace)
        if namespace is None:
            return pod_set
        if namespace.status.phase == "Terminating":
            return pod_set.refused("Namespace", namespace.key, "it is being deleted")
        text = namespace.metadata.annotations.get(NODE_SELECTOR_ANNOTATION)
        if not text or not self.cycle.suppose(NODE_SELECTOR, True):
            return pod_set
        self.cycle.budget.spend(len(text))
        pairs = [pair.split("=") for pair in text.split(",")]
        if any(len(pair) != 2 for pair in pairs):
            return pod_set.refused("Namespace", namespace.key, "its node selector is not like a=b")
        labels = {key.strip(): value.strip() for key, value in pairs}
        return pod_set.selecting(labels, "Namespace", namespace.key)
