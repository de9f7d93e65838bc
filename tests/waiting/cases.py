"""Seeded work that waits for one or more reasons, and how to remove a cause of each code.

A cure knows only the code and the pods that the answer names, not what was planted.
"""

import random
from dataclasses import dataclass, field

from schedbus.model.resources import NODES, PODS
from schedbus_sandbox import devices, storage
from tests.support.clusters import (
    apart,
    limit_range,
    listening,
    priority_class,
    resident,
    taint,
    term,
)
from tests.support.objects import (
    create,
    deployment,
    locate,
    manifest,
    node,
    pod,
    pod_spec,
    resourcequota,
    statefulset,
)

GPU = "nvidia.com/gpu"
SHARED = [priority_class("urgent", 100), devices.device_class()]
ON_NODES = ("nodes", "volumes", "devices", "room", "pod-rules")


@dataclass
class Case:
    name: str
    kind: str
    replicas: int
    nodes: list = field(default_factory=list)
    objects: list = field(default_factory=list)
    spec: dict = field(default_factory=dict)
    guard: dict | None = None
    """The LimitRange or quota that refuses its pods, while it does."""
    preempts: bool = False

    def work(self):
        options = {"namespace": self.name, **self.spec}
        if self.kind == "Pod":
            return pod("work", labels={"app": "work"}, **options)
        if self.kind == "Job":
            spec = pod_spec(restartPolicy="Never", **self.spec)
            template = {"metadata": {"labels": {"app": "work"}}, "spec": spec}
            job = {"parallelism": self.replicas, "template": template}
            return manifest("batch/v1", "Job", "work", self.name, spec=job)
        build = deployment if self.kind == "Deployment" else statefulset
        return build("work", replicas=self.replicas, **options)

    def on_each_node(self, app, **options):
        for name in self.node_names:
            labels = {"app": app}
            self.objects.append(
                resident(f"{app}-{name}", name, namespace=self.name, labels=labels, **options)
            )

    @property
    def node_names(self):
        return [each["metadata"]["name"] for each in self.nodes]


def generate(seed):
    rng, name = random.Random(f"waiting-{seed}"), f"waits-{seed}"
    kind = rng.choice(["Pod", "Pod", "Deployment", "StatefulSet", "Job"])
    case = Case(name, kind, 1 if kind == "Pod" else rng.randint(1, 2))
    size = {"cpu": "8", "extended": {GPU: "8"}, "labels": {"case": name}}
    case.nodes = [node(f"{name}-{at}", **size) for at in range(rng.randint(2, 3))]
    case.spec = {"nodeSelector": {"case": name}, "cpu": "6", "extended": {GPU: "6"}}
    if kind == "Pod" and rng.random() < 0.12:
        case.preempts, case.spec["priorityClassName"] = True, "urgent"
        case.on_each_node("filler", cpu="4", terminationGracePeriodSeconds=3600)
        return case
    first = ["gated"] if kind == "Pod" else [rng.choice(["admission", "quota"])]
    for obstacle in rng.sample([*first, *ON_NODES], rng.choice([1, 1, 2, 2, 3])):
        _plant(obstacle, case, rng)
    return case


def _plant(obstacle, case, rng):
    name = case.name
    match obstacle:
        case "gated":
            case.spec["schedulingGates"] = [{"name": "example.com/review"}]
        case "admission":
            case.guard = limit_range({"max": {"cpu": "2"}}, namespace=name)
        case "quota":
            case.guard = resourcequota("team", {f"requests.{GPU}": "4"}, namespace=name)
        case "nodes":
            for each in case.nodes:
                each["spec"] = rng.choice([{"unschedulable": True}, {"taints": [taint("pool")]}])
        case "volumes":
            case.spec["volumes"] = [storage.mounting("data")]
        case "devices":
            template = devices.claim_template("nic", devices.claim_spec(devices.demand()), name)
            case.objects.append(template)
            case.spec["resourceClaims"] = devices.uses(template)
        case "room":
            taken = rng.choice("345678")
            case.on_each_node("filler", **rng.choice([{"cpu": taken}, {"extended": {GPU: taken}}]))
        case "pod-rules":
            case.on_each_node("rival", containers=[listening(80)])
            case.spec["affinity"] = apart(term("kubernetes.io/hostname", "rival"))


async def cure(api, case, cause):
    match cause.code:
        case "gated":
            await api.patch(PODS, f"{case.name}/work", {"spec": {"schedulingGates": None}})
        case "admission" | "quota":
            assert (
                case.guard["kind"]
                == {"admission": "LimitRange", "quota": "ResourceQuota"}[cause.code]
            )
            await api.delete(*locate(case.guard))
            case.guard = None
        case "nodes":
            for name in case.node_names:
                await api.patch(NODES, name, {"spec": {"unschedulable": False, "taints": None}})
        case "volumes":
            modes = {"accessModes": ["ReadOnlyMany"]}
            claim = storage.claim("data", "1Gi", "", namespace=case.name, **modes)
            for each in storage.bound(claim, storage.volume(case.name, "1Gi", **modes)):
                await create(api, each)
        case "devices":
            for name in case.node_names:
                await create(api, devices.resource_slice(name, [devices.device("nic-0")]))
        case _:
            for key in _to_remove(case, cause):
                await api.delete(PODS, key, gracePeriodSeconds=0)


def _to_remove(case, cause):
    """A remedy that names pods makes room for one more pod."""
    if cause.in_the_way and case.replicas == 1:
        return cause.in_the_way
    app = "rival" if cause.code == "pod-rules" else "filler"
    return [f"{case.name}/{app}-{name}" for name in case.node_names]
