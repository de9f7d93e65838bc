"""Devices that drivers publish, the claims that hold some, and the claims of the pod itself."""

from schedbus.kinds import RESOURCEQUOTA
from schedbus.model.resources import EVENTS, PODS
from schedbus_sandbox.devices import (
    claim_spec,
    claim_template,
    counters,
    demand,
    device,
    device_class,
    holding,
    resource_claim,
    resource_slice,
    uses,
)
from tests.support.clusters import requirement, taint
from tests.support.objects import locate, manifest, resourcequota
from tests.support.provisioner import following

SEEN = {"insufficient-devices", "no-matching-device"}
CONTROLLERS = ("resourceclaim-controller",)

SOME_CONTROLLER = {"apiGroup": "example.com", "resource": "widgets", "name": "w", "uid": "w"}
"""A consumer that Kubernetes does not check on, so that the claim stays allocated."""


def extend(rng, case):
    driver = Driver(rng, case)
    choices = PLAIN | (GATED if case.gates else {})
    [publish] = rng.choices(list(choices), list(choices.values()))
    case.pod["spec"]["resourceClaims"] = uses(*publish(driver))
    if case.pod["spec"]["resourceClaims"] and rng.random() < 0.15:
        driver.limit_claims()


class Driver:
    """Adds to one case. Each way of publishing returns the claims and templates of its pod."""

    def __init__(self, rng, case):
        self.rng, self.case, self.add = rng, case, case.before.append
        self.name = f"{case.name}.example.com"
        self.nodes = [each["metadata"]["name"] for each in case.nodes]
        self.device_class = device_class(self.name)
        self.add(self.device_class)

    def chance(self, odds):
        return self.rng.random() < odds

    def gpu(self, number, **fields):
        attributes = {
            "model": self.rng.choice(["a100", "a100", "h100"]),
            "root": self.rng.randrange(2),
            "driverVersion": {"version": self.rng.choice(["1.9.0", "1.10.0"])},
        }
        attributes |= {"nvlink": True} if self.chance(0.6) else {}
        memory = {"memory": self.rng.choice(["40Gi", "80Gi", "81920Mi"])}
        return device(f"gpu-{number}", attributes, memory, **fields)

    def publish(self, pool, devices, *, busy=0.2, **spec):
        piece = resource_slice(pool, devices, driver=self.name, **spec)
        self.add(piece)
        if held := [each["name"] for each in devices if self.chance(busy)]:
            self.add(holding(f"on-{piece['metadata']['name']}", piece, held, namespace="held"))
        return piece

    def on_each_node(self, build=None, most=6):
        return [
            self.publish(name, [(build or self.gpu)(n) for n in range(self.rng.randint(1, most))])
            for name in self.nodes
            if name == self.nodes[0] or self.chance(0.8)
        ]

    def demand(self, counts=(1, 1, 2, 3), **fields):
        own = f"device.attributes['{self.name}']"
        selectors = [
            f"{own}.model == 'h100'",
            f"{own}.model.startsWith('a') || {own}.root == 1",
            f"{own}.?nvlink.orValue(false)",
            f"'nvlink' in {own} && {own}.nvlink",
            f"{own}.driverVersion.isGreaterThan(semver('1.9.0'))",
            f"device.capacity['{self.name}'].memory.compareTo(quantity('80Gi')) >= 0",
            f"cel.bind(gpu, {own}, gpu.model in ['a100', 'l4'])",
        ]
        where = self.rng.choice(selectors) if self.chance(0.5) else ""
        return demand(self.rng.choice(counts), where, self.name, **fields)

    def template(self, *requests, name="own", **options):
        made = claim_template(name, claim_spec(*requests, **options), self.case.name)
        self.add(made)
        return made

    def counted(self):
        self.on_each_node()
        return [self.template(self.demand())]

    def every(self):
        self.on_each_node(most=3)
        return [self.template(self.demand([None]))]

    def several(self):
        self.on_each_node(most=8)
        first, second = self.demand([1, 2]), self.demand([1, 2])
        if self.chance(0.5):
            return [self.template(first, second)]
        return [self.template(first), self.template(second, name="other")]

    def alternatives(self):
        self.on_each_node(most=8)
        return [self.template([self.demand([2, 3, 4]), self.demand([1, 2])])]

    def matched(self):
        self.on_each_node(most=8)
        requests = [self.demand([1, 2]) for _ in range(self.rng.randint(1, 2))]
        attribute = f"{self.name}/{self.rng.choice(['root', 'root', 'nvlink'])}"
        return [self.template(*requests, constraints=[{"matchAttribute": attribute}])]

    def zonal(self):
        """Devices on the network, which every node of a zone can reach."""
        for zone in self.rng.sample("abc", 2):
            within = [requirement(f"zone-{self.case.seed}", "In", zone)]
            where = {"nodeSelectorTerms": [{"matchExpressions": within}]}
            devices = [self.gpu(n) for n in range(self.rng.randint(2, 6))]
            self.publish(f"zone-{zone}", devices, nodeSelector=where)
        return [self.template(self.demand([1, 2]))]

    def shared(self):
        self.on_each_node()
        if self.chance(0.3):
            claim = resource_claim("shared", claim_spec(self.demand()), self.case.name)
        else:
            place = self.rng.choice(self.nodes)
            piece = self.publish("extra", [self.gpu(0)], busy=0, nodeName=place)
            claim = holding("shared", piece, ["gpu-0"], namespace=self.case.name)
            claim["status"]["reservedFor"] = [SOME_CONTROLLER]
        self.add(claim)
        return [claim, self.template(self.demand([1]))] if self.chance(0.4) else [claim]

    def tainted(self):
        def gpu(number):
            effect = self.rng.choice(["NoSchedule", "NoExecute"])
            taints = [taint("xid", self.rng.choice("xy"), effect)] if self.chance(0.4) else []
            return self.gpu(number, taints=taints)

        self.on_each_node(gpu)
        if self.chance(0.5):
            chosen = self.rng.choice([{"pool": self.nodes[0]}, {"device": "gpu-0"}])
            spec = {"deviceSelector": chosen | {"driver": self.name}, "taint": taint("xid", "x")}
            self.add(manifest("resource.k8s.io/v1alpha3", "DeviceTaintRule", self.name, spec=spec))
        tolerations = [{"key": "xid", "value": "x"}, {"operator": "Exists", "effect": "NoExecute"}]
        tolerated = self.rng.sample(tolerations, self.rng.randint(0, 2))
        return [self.template(self.demand([1, 2], tolerations=tolerated))]

    def partitioned(self):
        """A whole GPU, its halves and its quarters, which draw on the same four slices."""
        devices = [
            device(
                f"part-{size}-{first}",
                {"size": size},
                consumesCounters=[
                    counters({f"slice-{first + n}": "1" for n in range(size)}, counterSet="gpu")
                ],
            )
            for size in (4, 2, 1)
            for first in range(0, 4, size)
        ]
        slices = counters({f"slice-{n}": "1" for n in range(4)}, name="gpu")
        for name in self.nodes:
            piece = self.publish(name, devices, busy=0, sharedCounters=[slices])
            if self.chance(0.6):
                held = [self.rng.choice(devices[1:])["name"]]
                self.add(holding(f"on-{name}", piece, held, namespace="held"))
        where = f"device.attributes['{self.name}'].size == {self.rng.choice([1, 2, 4])}"
        return [self.template(demand(1, where, self.name))]

    def consumable(self):
        """One device in a slice, since Kubernetes 1.34 lets a full one block the next."""
        policy = self.rng.choice(
            [
                {"default": "20Gi", "validRange": {"min": "10Gi", "step": "10Gi"}},
                {"default": "40Gi", "validValues": ["20Gi", "40Gi"]},
                None,
            ]
        )
        for name in self.nodes:
            memory = {"value": self.rng.choice(["40Gi", "80Gi"]), "requestPolicy": policy}
            gpu = device("gpu-0", capacity={"memory": memory}, allowMultipleAllocations=True)
            self.publish(name, [gpu], busy=0)
        amount = self.rng.choice([None, "15Gi", "25Gi", "45Gi"])
        asked = {"capacity": {"requests": {"memory": amount}}} if amount else {}
        return [self.template(demand(1, "", self.name, **asked))]

    def extended(self):
        resource = self.device_class["spec"]["extendedResourceName"] = f"{self.name}/gpu"
        self.on_each_node()
        if self.chance(0.5):
            for side in ("allocatable", "capacity"):
                self.case.nodes[-1]["status"][side][resource] = "3"
        resources, count = (
            self.case.pod["spec"]["containers"][0]["resources"],
            self.rng.choice("12"),
        )
        for side in ("requests", "limits"):
            resources[side] = resources.get(side, {}) | {resource: count}
        return []

    def limit_claims(self):
        lines = ["count/resourceclaims.resource.k8s.io"]
        lines += [f"{self.name}.deviceclass.resource.k8s.io/devices"]
        hard = {self.rng.choice(lines): self.rng.choice("345")}
        self.case.after.append(resourcequota("devices", hard, namespace=self.case.name))


PLAIN = {
    Driver.counted: 3,
    Driver.every: 1,
    Driver.several: 2,
    Driver.alternatives: 2,
    Driver.matched: 2,
    Driver.zonal: 1,
    Driver.shared: 2,
}
GATED = {Driver.tainted: 5, Driver.partitioned: 5, Driver.consumable: 5, Driver.extended: 5}


async def settled(api, case):
    for each in case.after:
        if each["kind"] == RESOURCEQUOTA.resource.kind:
            used = (await api.get(*locate(each)))["status"].get("used", {})
            assert used.keys() == each["spec"]["hard"].keys()


async def agent(api, cases):
    """The scheduler never looks at a pod whose claim is refused, and only an event says why."""
    refused = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    async for event in following(api, EVENTS):
        if event["reason"] == "FailedResourceClaimCreation" and "exceeded" in event["message"]:
            key = "{namespace}/{name}".format(**event["involvedObject"])
            await api.patch(PODS, key, {"status": {"conditions": [refused]}}, "status")
