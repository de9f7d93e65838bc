"""Seeded small clusters with workloads, and a change to try. Cases can share one real cluster."""

import copy
import random
from dataclasses import dataclass, field

from schedbus_sandbox import devices, storage
from schedbus_sandbox.manifests import manifest, statefulset, workload
from tests.support.clusters import GPU, HOST, apart, listening, near, spread, taint, term
from tests.support.objects import container, node, pod

SHARED = [devices.device_class()]


@dataclass
class Case:
    seed: int
    nodes: list[dict] = field(default_factory=list)
    objects: list[dict] = field(default_factory=list)
    """Created before the workloads."""
    workloads: list[dict] = field(default_factory=list)
    drain: list[str] = field(default_factory=list)
    add: dict[str, int] = field(default_factory=dict)
    newcomer: dict | None = None
    """A workload to ask `grow` about, in place of a what-if. `add` then names the node."""

    @property
    def name(self):
        return f"case-{self.seed}"

    def copy_of(self, name, number):
        """A new node like that one, with its devices. It is cordoned until its daemons are in."""
        [original] = [each for each in self.nodes if each["metadata"]["name"] == name]
        new, built = f"{name}-new-{number}", copy.deepcopy(original)
        built["metadata"]["name"] = built["metadata"]["labels"][HOST] = new
        built["spec"]["unschedulable"] = True
        slices = [
            devices.resource_slice(new, each["spec"]["devices"])
            for each in self.objects
            if each["kind"] == "ResourceSlice" and each["spec"]["nodeName"] == name
        ]
        return [*slices, built]


def generate(seed):
    return _Generator(seed).case()


class _Generator(random.Random):
    def __init__(self, seed):
        super().__init__(f"whatif-{seed}")
        self.made = Case(seed)
        self.name, self.zone = self.made.name, f"zone-{seed}"
        self.has_devices = seed % 5 == 1

    def case(self):
        case, names = self.made, [f"{self.name}-{n}" for n in range(self.randint(3, 5))]
        case.nodes = [self.node(name) for name in names]
        if self.has_devices:
            gpus = [devices.device(f"gpu-{n}") for n in range(2)]
            case.objects += [devices.resource_slice(name, gpus) for name in names[:3]]
        case.workloads = [self.workload(f"w{n}") for n in range(self.choice([1, 1, 2, 2, 3]))]
        if self.random() < 0.5:
            daemon = self.spec(cpu="500m") | {
                "tolerations": [{"key": "pool", "operator": "Exists"}]
            }
            case.workloads.insert(0, workload("DaemonSet", "agent", **daemon))
            del case.workloads[0]["spec"]["replicas"]
        if self.random() < 0.3:
            case.objects.append(pod("bare", node=names[0], namespace=self.name, cpu="500m"))
        self.choose_change(names)
        return case

    def choose_change(self, names):
        case, kind = self.made, self.made.seed % 4
        if kind == 3:
            case.add, case.newcomer = {names[0]: 0}, self.workload("new", plain=True)
            case.newcomer["spec"]["replicas"] = self.randint(4, 10)
            return
        if kind < 2 or self.random() < 0.4:
            zones = {n["metadata"]["name"]: n["metadata"]["labels"][self.zone] for n in case.nodes}
            whole_zone = [name for name in names if zones[name] == zones[names[0]]]
            case.drain = self.choice([names[:1], names[:1], names[:2], whole_zone])
        if kind == 2:
            case.add = {self.choice(names): self.randint(1, 2)}

    def node(self, name):
        return node(
            name,
            cpu=self.choice(["2", "4", "4", "6"]),
            extended={GPU: "2"} if self.random() < 0.5 else None,
            labels={"case": self.name, self.zone: self.choice("abc")},
            taints=[taint("pool", "x")] if self.random() < 0.1 else [],
        )

    def spec(self, **fields):
        return {"namespace": self.name, "nodeSelector": {"case": self.name}, **fields}

    def workload(self, name, plain=False):
        cpu = self.choice(["250m", "500m", "1", "1500m"])
        rules = [
            {},
            {},
            {"extended": {GPU: "1"}},
            {"affinity": apart(term(HOST, name))},
            {"affinity": apart(term(self.zone, name))},
            {"topologySpreadConstraints": [spread(self.zone, self.randint(1, 2), name)]},
            {"containers": [listening(80) | container(cpu=cpu)]},
        ]
        if name != "w0" and not plain:
            rules += [{"affinity": apart(term(HOST, "w0"))}, {"affinity": near(term(HOST, "w0"))}]
        spec = self.spec(cpu=cpu, replicas=self.randint(1, 7), **self.choice(rules))
        if self.has_devices and name in ("w0", "new"):
            asks = devices.claim_spec(devices.demand(1))
            self.made.objects.append(template := devices.claim_template(name, asks, self.name))
            spec["resourceClaims"] = devices.uses(template)
        if not plain and self.random() < 0.3:
            self.made.objects.append(self.budget(name))
        if not plain and self.random() < 0.15:
            return self.with_volumes(name, spec | {"replicas": 2})
        return workload("ReplicaSet", name, **spec)

    def budget(self, name):
        rule = self.choice([{"maxUnavailable": 1}, {"maxUnavailable": 2}, {"minAvailable": "100%"}])
        spec = {"selector": {"matchLabels": {"app": name}}, **rule}
        return manifest("policy/v1", "PodDisruptionBudget", name, self.name, spec=spec)

    def with_volumes(self, name, spec):
        for ordinal in range(spec["replicas"]):
            claim = storage.claim(f"data-{name}-{ordinal}", of="", namespace=self.name)
            home = self.choice(self.made.nodes)["metadata"]["labels"][self.zone]
            disk = storage.volume(f"{self.name}-{name}-{ordinal}", on={self.zone: [home]})
            self.made.objects += storage.bound(claim, disk)
        built = statefulset(name, **spec)
        template = {"metadata": {"name": "data"}, "spec": storage.claim_spec(of="")}
        built["spec"]["volumeClaimTemplates"] = [template]
        return built
