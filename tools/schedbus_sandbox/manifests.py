"""Terse builders of Kubernetes objects, as plain dicts.

Keywords that a builder does not name go into the object's spec (a workload's pod spec) under
their Kubernetes names: `pod("a", schedulerName="volcano")`.
"""

import datetime
import json
from collections.abc import Mapping, Sequence
from typing import Any

Manifest = dict[str, Any]
Strings = Mapping[str, str]

# Nothing pulls it: there is no container runtime.
IMAGE = "pause"


def timestamp(ago: float = 0) -> str:
    """The time `ago` seconds back, as Kubernetes writes it."""
    then = datetime.datetime.now(datetime.UTC) - datetime.timedelta(seconds=ago)
    return then.strftime("%Y-%m-%dT%H:%M:%SZ")


def manifest(
    api_version: str,
    kind: str,
    name: str,
    namespace: str | None = None,
    labels: Strings | None = None,
    annotations: Strings | None = None,
    owner: Manifest | None = None,
    **fields: Any,
) -> Manifest:
    """Any object. `owner` is its controller, as the API server returned it."""
    metadata = _present(
        name=name,
        namespace=namespace,
        labels=dict(labels) if labels else None,
        annotations=dict(annotations) if annotations else None,
        ownerReferences=[owner_reference(owner)] if owner else None,
    )
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **_present(**fields)}


def owner_reference(owner: Manifest) -> Manifest:
    return {
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": owner["metadata"]["name"],
        "uid": owner["metadata"]["uid"],
        "controller": True,
    }


def namespace(name: str, labels: Strings | None = None) -> Manifest:
    return manifest("v1", "Namespace", name, labels=labels)


def node(
    name: str,
    *,
    cpu: str = "8",
    memory: str = "32Gi",
    pods: int = 110,
    extended: Strings | None = None,
    capacity: Strings | None = None,
    ready: bool = True,
    labels: Strings | None = None,
    annotations: Strings | None = None,
    **spec: Any,
) -> Manifest:
    """A node with that much allocatable. Its capacity is the same, but for `capacity`."""
    allocatable = {"cpu": cpu, "memory": memory, "pods": str(pods), **(extended or {})}
    status = {
        "allocatable": allocatable,
        "capacity": {**allocatable, **(capacity or {})},
        "conditions": [{"type": "Ready", "status": str(ready), "lastHeartbeatTime": timestamp()}],
    }
    labels = {"kubernetes.io/hostname": name[:63].rstrip(".-"), **(labels or {})}
    return manifest("v1", "Node", name, None, labels, annotations, spec=spec, status=status)


def container(
    name: str = "main",
    *,
    cpu: str | None = None,
    memory: str | None = None,
    extended: Strings | None = None,
    guaranteed: bool = False,
    **fields: Any,
) -> Manifest:
    """A container with these requests. `guaranteed` sets its limits to the same."""
    requests = {**_present(cpu=cpu, memory=memory), **(extended or {})}
    limits = dict(requests if guaranteed else extended or {})
    resources = _present(requests=requests or None, limits=limits or None)
    return {"name": name, "image": IMAGE, "resources": resources, **fields}


def pod_spec(
    *,
    node: str | None = None,
    cpu: str | None = None,
    memory: str | None = None,
    extended: Strings | None = None,
    guaranteed: bool = False,
    **spec: Any,
) -> Manifest:
    main = container(cpu=cpu, memory=memory, extended=extended, guaranteed=guaranteed)
    return {"containers": [main], **_present(nodeName=node), **spec}


def pod(
    name: str,
    *,
    namespace: str = "default",
    labels: Strings | None = None,
    annotations: Strings | None = None,
    owner: Manifest | None = None,
    **spec: Any,
) -> Manifest:
    """A pod; takes the keywords of `pod_spec`."""
    return manifest("v1", "Pod", name, namespace, labels, annotations, owner, spec=pod_spec(**spec))


def workload(
    kind: str,
    name: str,
    *,
    replicas: int = 1,
    namespace: str = "default",
    labels: Strings | None = None,
    annotations: Strings | None = None,
    pod_annotations: Strings | None = None,
    owner: Manifest | None = None,
    **spec: Any,
) -> Manifest:
    """An `apps/v1` workload whose pods are labelled `app: NAME` and `labels`."""
    selector = {"app": name[:63].rstrip(".-")}
    metadata = {
        "labels": {**selector, **(labels or {})},
        "annotations": {**(pod_annotations or {})},
    }
    wanted = {
        "replicas": replicas,
        "selector": {"matchLabels": selector},
        "template": {"metadata": metadata, "spec": pod_spec(**spec)},
    }
    return manifest("apps/v1", kind, name, namespace, labels, annotations, owner, spec=wanted)


def deployment(name: str, **options: Any) -> Manifest:
    return workload("Deployment", name, **options)


def replicaset(name: str, **options: Any) -> Manifest:
    return workload("ReplicaSet", name, **options)


def statefulset(name: str, **options: Any) -> Manifest:
    built = workload("StatefulSet", name, **options)
    built["spec"] |= {"serviceName": name, "podManagementPolicy": "Parallel"}
    return built


def resourcequota(
    name: str,
    hard: Strings,
    *,
    used: Strings | None = None,
    namespace: str = "default",
    **spec: Any,
) -> Manifest:
    status = None if used is None else {"hard": dict(hard), "used": dict(used)}
    spec["hard"] = dict(hard)
    return manifest("v1", "ResourceQuota", name, namespace, spec=spec, status=status)


def podgroup(
    name: str,
    *,
    namespace: str = "default",
    labels: Strings | None = None,
    annotations: Strings | None = None,
    owner: Manifest | None = None,
    **spec: Any,
) -> Manifest:
    version, spec = "scheduling.volcano.sh/v1beta1", {"minMember": 1, **spec}
    return manifest(version, "PodGroup", name, namespace, labels, annotations, owner, spec=spec)


def broadcastjob(
    name: str, *, namespace: str = "default", template: Manifest | None = None, **spec: Any
) -> Manifest:
    """A BroadcastJob. `template` is its pod spec, as `pod_spec` builds it."""
    spec["template"] = {"spec": {"restartPolicy": "Never", **(template or pod_spec())}}
    return manifest("apps.kruise.io/v1beta1", "BroadcastJob", name, namespace, spec=spec)


def zone(index: int, allocatable: Strings, available: Strings | None = None) -> Manifest:
    """A NUMA zone, all of it free but for what `available` says."""
    free = {**allocatable, **(available or {})}
    resources = [
        {"name": name, "capacity": amount, "allocatable": amount, "available": free[name]}
        for name, amount in sorted(allocatable.items())
    ]
    return {"name": f"node-{index}", "type": "Node", "resources": resources}


def nrt(
    name: str,
    zones: Sequence[Manifest] | None = None,
    *,
    fingerprint: str | None = None,
    policy: str | None = None,
    scope: str | None = None,
    attributes: Strings | None = None,
    annotations: Strings | None = None,
) -> Manifest:
    """A NodeResourceTopology. By default it has two zones that split a default `node`."""
    if zones is None:
        zones = [zone(index, {"cpu": "4", "memory": "16Gi"}) for index in range(2)]
    named = _present(
        nodeTopologyPodsFingerprint=fingerprint,
        topologyManagerPolicy=policy,
        topologyManagerScope=scope,
    ) | dict(attributes or {})
    return manifest(
        "topology.node.k8s.io/v1alpha2",
        "NodeResourceTopology",
        name,
        annotations=annotations,
        zones=list(zones),
        attributes=[{"name": key, "value": value} for key, value in named.items()] or None,
    )


def nodemetric(
    name: str,
    *,
    system: Strings | None = None,
    pods: Mapping[str, Strings] | None = None,
    age: float = 0,
) -> Manifest:
    """A NodeMetric reported `age` seconds ago. `pods` maps `namespace/name` to its usage."""
    status = {
        "updateTime": timestamp(age),
        "nodeMetric": {"systemUsage": {"resources": dict(system or {"cpu": "0", "memory": "0"})}},
        "podsMetric": [
            dict(zip(("namespace", "name"), key.split("/"), strict=True))
            | {"podUsage": {"resources": dict(usage)}}
            for key, usage in (pods or {}).items()
        ],
    }
    return manifest("slo.koordinator.sh/v1alpha1", "NodeMetric", name, spec={}, status=status)


def colocation(*, enable: bool = True, **config: Any) -> Manifest:
    """Koordinator's ConfigMap, with these fields in its colocation settings."""
    data = {"colocation-config": json.dumps({"enable": enable, **config})}
    return manifest("v1", "ConfigMap", "slo-controller-config", "koordinator-system", data=data)


def _present(**fields: Any) -> Manifest:
    return {name: value for name, value in fields.items() if value is not None}
