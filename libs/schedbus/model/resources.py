"""Where each type of object lives on the API server."""

from dataclasses import dataclass
from urllib.parse import quote

from schedbus.model.meta import split_key


@dataclass(frozen=True)
class Resource:
    api_version: str
    kind: str
    plural: str
    namespaced: bool = True
    other_versions: tuple[str, ...] = ()
    """Versions with the same fields, such as `v1beta2`, for a cluster that lacks `api_version`."""

    @property
    def group(self) -> str:
        """Empty for the core group."""
        return self.api_version.rpartition("/")[0]

    def collection(self, namespace: str = "") -> str:
        """The path of all its objects, or of those in one namespace."""
        root = "apis" if "/" in self.api_version else "api"
        scope = f"/namespaces/{quote(namespace, safe='')}" if namespace else ""
        return f"/{root}/{self.api_version}{scope}/{self.plural}"

    def path(self, key: str, subresource: str = "") -> str:
        namespace, name = split_key(key)
        path = f"{self.collection(namespace)}/{quote(name, safe='')}"
        return f"{path}/{subresource}" if subresource else path


PODS = Resource("v1", "Pod", "pods")
NODES = Resource("v1", "Node", "nodes", namespaced=False)
NAMESPACES = Resource("v1", "Namespace", "namespaces", namespaced=False)
EVENTS = Resource("v1", "Event", "events")
CONFIGMAPS = Resource("v1", "ConfigMap", "configmaps")
RESOURCEQUOTAS = Resource("v1", "ResourceQuota", "resourcequotas")
DEPLOYMENTS = Resource("apps/v1", "Deployment", "deployments")
REPLICASETS = Resource("apps/v1", "ReplicaSet", "replicasets")
STATEFULSETS = Resource("apps/v1", "StatefulSet", "statefulsets")
DAEMONSETS = Resource("apps/v1", "DaemonSet", "daemonsets")
JOBS = Resource("batch/v1", "Job", "jobs")
CRDS = Resource(
    "apiextensions.k8s.io/v1",
    "CustomResourceDefinition",
    "customresourcedefinitions",
    namespaced=False,
)
PODGROUPS = Resource("scheduling.volcano.sh/v1beta1", "PodGroup", "podgroups")
BROADCASTJOBS = Resource("apps.kruise.io/v1beta1", "BroadcastJob", "broadcastjobs")
NODEMETRICS = Resource("slo.koordinator.sh/v1alpha1", "NodeMetric", "nodemetrics", namespaced=False)
NRTS = Resource(
    "topology.node.k8s.io/v1alpha2",
    "NodeResourceTopology",
    "noderesourcetopologies",
    namespaced=False,
)
