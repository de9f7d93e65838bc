"""Seeded random clusters, each with a pod to ask about.

Cases can share one real cluster: each has its own nodes, namespaces and topology keys.
"""

import random
from dataclasses import dataclass, field

from tests.support.clusters import (
    GPU,
    apart,
    near,
    on_nodes,
    requirement,
    resident,
    spread,
    taint,
    term,
)
from tests.support.objects import container, node, pod

CORDON = "node.kubernetes.io/unschedulable"
APPS = ("web", "db")


@dataclass
class Case:
    seed: int
    nodes: list[dict]
    residents: list[dict]
    pod: dict
    before: list[dict] = field(default_factory=list)
    """Objects that are created before the nodes and the residents. Cases may share one."""
    after: list[dict] = field(default_factory=list)
    """And those that are created after them."""
    gates: bool = False
    """Whether DRA's optional features are on."""
    preempts: bool = False
    """The scheduler will evict for the pod, so it is `withPreemption` that must come true."""

    @property
    def name(self):
        """Its namespace, and the value of its nodes' label `case`."""
        return f"case-{self.seed}"

    def simplify(self):
        """Leave the pod no rule between pods, and the nodes no taint or cordon."""
        for key in ("affinity", "topologySpreadConstraints"):
            self.pod["spec"].pop(key, None)
        self.pod["spec"]["containers"][0].pop("ports", None)
        for each in self.nodes:
            each["spec"] = {}
        for each in self.residents:
            each["spec"].pop("affinity", None)


def generate(seed):
    return _Generator(seed).case()


class _Generator(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.number, self.name = seed, f"case-{seed}"
        self.abroad = f"{self.name}-abroad"
        self.host, self.zone, self.rack = (f"{key}-{seed}" for key in ("host", "zone", "rack"))
        self.names = [f"{self.name}-{index}" for index in range(self.randint(3, 6))]

    def case(self):
        nodes = [self.node(name) for name in self.names]
        residents = [self.resident(index) for index in range(self.randint(0, 6))]
        return Case(self.number, nodes, residents, self.probe())

    def chance(self, odds):
        return self.random() < odds

    def some(self, **choices):
        """Each keyword is (odds, value): keep those that come up."""
        return {name: value for name, (odds, value) in choices.items() if self.chance(odds)}

    def node(self, name):
        labels = {"case": self.name, self.host: name, "rank": str(self.randint(1, 9))}
        labels |= {key: self.choice("abc") for key in (self.zone, self.rack) if self.chance(0.9)}
        effect = self.choice(["NoSchedule", "NoExecute", "PreferNoSchedule"])
        plenty = {GPU: self.choice("248"), "ephemeral-storage": "4Gi", "hugepages-2Mi": "8Mi"}
        return node(
            name,
            cpu=self.choice(["1", "2", "2500m", "4"]),
            memory=self.choice(["2Gi", "3.5Gi", "8G"]),
            pods=self.randint(2, 5),
            extended={key: value for key, value in plenty.items() if self.chance(0.8)},
            labels=labels,
            **self.some(
                taints=(0.2, [taint("pool", self.choice("xy"), effect)]), unschedulable=(0.08, True)
            ),
        )

    def labels(self, app):
        return {"app": app, "version": self.choice("12")}

    def resident(self, index):
        phase = self.choice(["Running", "Running", "Running", "Pending", "Succeeded", "Failed"])
        built = resident(
            f"resident-{index}",
            self.choice(self.names),
            phase=phase,
            deleted=phase == "Running" and self.chance(0.2),
            namespace=self.abroad if self.chance(0.2) else self.name,
            labels=self.labels(self.choice(APPS)),
            containers=[self.container("main", ports=0.4)],
            **self.some(affinity=(0.15, apart(self.term()))),
        )
        if self.chance(0.2):
            built["status"] |= self.resize()
        return built

    def resize(self):
        status = {"name": "main", "image": "pause", "imageID": "", "ready": True, "restartCount": 0}
        status["resources"] = {"requests": {"cpu": self.choice(["100m", "1500m"])}}
        status["allocatedResources"] = {"cpu": self.choice(["100m", "1"])}
        reason = self.choice(["Deferred", "Infeasible"])
        pending = {"type": "PodResizePending", "status": "True", "reason": reason}
        return {"containerStatuses": [status], "conditions": [pending]}

    def container(self, name, *, ports=0.0, **fields):
        built = container(
            name,
            extended=self.some(**{GPU: (0.12, "2"), "ephemeral-storage": (0.08, "1.5Gi")}),
            guaranteed=self.chance(0.3),
            **self.some(
                cpu=(0.75, self.choice(["100m", "333m", "0.5", "1"])),
                memory=(0.5, self.choice(["0.1Gi", "700M", "1Gi"])),
                ports=(ports, [self.port()]),
            ),
            **fields,
        )
        resources = built["resources"]
        if resources.get("limits") == resources.get("requests") and self.chance(0.7):
            resources.pop("requests", None)
        return built

    def port(self):
        return {"containerPort": 80, "hostPort": self.choice([80, 80, 81])} | self.some(
            protocol=(0.15, "UDP"), hostIP=(0.4, self.choice(["10.0.0.1", "10.0.0.2"]))
        )

    def probe(self):
        main = self.container("main", ports=0.12)
        init = [
            self.container(f"init-{index}", **self.some(restartPolicy=(0.5, "Always")))
            for index in range(self.choice([0, 0, 0, 1, 2]))
        ]
        if main["resources"].get("requests", {}).get("cpu") and self.chance(0.1):
            for side in ("requests", "limits"):
                main["resources"].setdefault(side, {})["hugepages-2Mi"] = "4Mi"
        whole = {self.choice(["requests", "limits"]): {"cpu": "1", "memory": "1Gi"}}
        rules = self.some(
            nodes=(0.25, on_nodes(*(self.node_term() for _ in range(self.randint(1, 2))))),
            near=(0.2, near(*(self.term() for _ in range(self.choice([1, 1, 2]))))),
            apart=(0.3, apart(*(self.term() for _ in range(self.choice([1, 1, 2]))))),
        )
        keys = self.sample([self.host, self.zone, self.rack], self.choice([1, 1, 1, 2]))
        return pod(
            "probe",
            namespace=self.name,
            labels=self.labels("web"),
            containers=[main],
            initContainers=init,
            nodeSelector={"case": self.name} | self.some(**{self.zone: (0.1, "a")}),
            affinity={name: rule for each in rules.values() for name, rule in each.items()},
            tolerations=self.tolerations(),
            **self.some(
                topologySpreadConstraints=(0.4, [self.spread(key) for key in keys]),
                resources=(0 if init else 0.1, whole),
            ),
        )

    def tolerations(self):
        choices = [
            {"key": "pool", "value": "x"},
            {"key": "pool", "operator": "Exists", "effect": "NoSchedule"},
            {"key": CORDON, "operator": "Exists"},
            {"operator": "Exists"},
        ]
        return self.sample(choices, self.choice([0, 0, 1, 2]))

    def node_term(self):
        if self.chance(0.2):
            operator, name = self.choice(["In", "NotIn"]), self.choice(self.names)
            return {"matchFields": [requirement("metadata.name", operator, name)]}
        choices = [
            requirement(self.zone, "In", "a", "b"),
            requirement(self.rack, "NotIn", "a"),
            requirement(self.rack, self.choice(["Exists", "DoesNotExist"])),
            requirement("rank", self.choice(["Gt", "Lt"]), "5"),
        ]
        return {"matchExpressions": self.sample(choices, self.choice([1, 1, 2]))}

    def selection(self):
        selector = self.choice([{}, {"matchExpressions": [requirement("app", "NotIn", "db")]}])
        return self.some(labelSelector=(0.2, selector), matchLabelKeys=(0.15, ["version"]))

    def term(self):
        named = {"matchLabels": {"kubernetes.io/metadata.name": self.abroad}}
        fields = self.selection() | self.some(
            namespaces=(0.12, self.sample([self.name, self.abroad], self.randint(1, 2))),
            namespaceSelector=(0.15, self.choice([{}, named])),
        )
        if "matchLabelKeys" not in fields and self.chance(0.1):
            fields["mismatchLabelKeys"] = ["version"]
        return term(self.choice([self.host, self.zone, self.rack]), self.choice(APPS), **fields)

    def spread(self, key):
        fields = self.selection() | self.some(
            minDomains=(0.2, self.randint(2, 4)),
            nodeAffinityPolicy=(0.4, self.choice(["Honor", "Ignore"])),
            nodeTaintsPolicy=(0.4, self.choice(["Honor", "Ignore"])),
        )
        if "minDomains" not in fields and self.chance(0.1):
            fields["whenUnsatisfiable"] = "ScheduleAnyway"
        return spread(key, self.choice([1, 1, 2]), self.choice(["web", *APPS]), **fields)
