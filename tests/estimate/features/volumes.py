"""Claims of every sort, the volumes and classes that they draw on, and what CSI drivers publish."""

from schedbus.kinds import RESOURCEQUOTA
from schedbus.kinds.storage import PVC
from schedbus.model.resources import EVENTS, PODS
from schedbus.model.volumes import SELECTED_NODE
from schedbus.runtime.tasks import run_all
from tests.support.clusters import limit_range
from tests.support.objects import locate, resourcequota
from tests.support.provisioner import following, provision
from tests.support.storage import (
    STATIC,
    attachment,
    claim,
    csi_driver,
    csi_node,
    ephemeral,
    mounting,
    node_driver,
    only_in,
    storage_capacity,
    storage_class,
    volume,
)

SEEN = {"attach-limit", "no-volume"}
CONTROLLERS = ("persistentvolume-binder", "ephemeral-volume")

ZONE = "topology.kubernetes.io/zone"
EBS = "ebs.csi.aws.com"
SIZES = ("1Gi", "2Gi", "3Gi")
AVAILABLE = {"status": {"phase": "Available"}}
TO_BE_BOUND = {"test": "to-be-bound"}
REFUSED = "claim-refused"


def extend(rng, case):
    storage = Storage(rng, case)
    sources = rng.choices(list(SOURCES), list(SOURCES.values()), k=rng.choice([1, 1, 2]))
    case.pod["spec"]["volumes"] = [source(storage, f"v{at}") for at, source in enumerate(sources)]
    storage.install_driver()
    if rng.random() < 0.2:
        storage.limit_claims()


class Storage:
    """Adds to one case. Each source returns a volume for its pod."""

    def __init__(self, rng, case):
        self.rng, self.case, self.add = rng, case, case.before.append
        self.host, self.zone = f"host-{case.seed}", f"zone-{case.seed}"
        self.nodes = [each["metadata"]["name"] for each in case.nodes]
        self.driver = EBS if self.chance(0.15) else f"{case.name}.example.com"
        self.tracked = self.driver != EBS and self.chance(0.3)
        for each in case.nodes:
            if zone := each["metadata"]["labels"].get(self.zone):
                each["metadata"]["labels"][ZONE] = zone

    def chance(self, odds):
        return self.rng.random() < odds

    def somewhere(self):
        """The label of one node, or of one zone."""
        key, values = self.rng.choice([(self.host, self.nodes), (self.zone, "abc")])
        return key, self.rng.choice(values)

    def volume(self, name, *args, **options):
        self.add(
            volume(f"{self.case.name}-{name}", *args, driver=self.driver, **options) | AVAILABLE
        )
        return f"{self.case.name}-{name}"

    def claim(self, name, *args, namespace=None, to_be_bound=False, **options):
        built = claim(name, *args, namespace=namespace or self.case.name, **options)
        built["metadata"]["labels"] = TO_BE_BOUND if to_be_bound else {}
        self.add(built)
        return mounting(name)

    def mount_in_resident(self, source):
        neighbours = [
            r for r in self.case.residents if r["metadata"]["namespace"] == self.case.name
        ]
        for each in self.rng.sample(neighbours, min(1, len(neighbours))):
            each["spec"].setdefault("volumes", []).append(source)

    def static_class(self, name):
        of = f"{self.case.name}-{name}"
        self.add(storage_class(of, STATIC))
        key, values = self.rng.choice([(self.host, self.nodes), (self.zone, "abc")])
        for at in range(self.rng.randint(2, 7)):
            odd = self.rng.choice([{"volumeMode": "Block"}, {"accessModes": ["ReadOnlyMany"]}])
            options = {"on": {key: [self.rng.choice(values)]}} | (odd if self.chance(0.15) else {})
            self.volume(f"{name}-{at}", self.rng.choice(SIZES), of, **options)
        return of

    def dynamic_class(self, name, **fields):
        of = f"{self.case.name}-{name}"
        if self.chance(0.4):
            fields["allowedTopologies"] = only_in(self.zone, *self.rng.sample("abc", 2))
        self.add(storage_class(of, self.driver, **fields))
        for zone in "abc" if self.tracked else "":
            sizes = {"capacity": self.rng.choice(["1Ti", "1Ti", "1Ti", "500Mi"])}
            sizes |= {"maximumVolumeSize": "1Gi"} if self.chance(0.2) else {}
            self.add(storage_capacity(f"{of}-{zone}", of, {self.zone: zone}, **sizes))
        return of

    def bound(self, name, modes=("ReadWriteOnce",)):
        key, value = self.somewhere()
        zones = {ZONE: "__".join(self.rng.sample("abc", self.rng.randint(1, 2)))}
        place = self.rng.choice([{}, {"on": {key: [value]}}, {"labels": zones}])
        held = self.volume(name, accessModes=modes, **place)
        source = self.claim(name, of="", accessModes=modes, volumeName=held, to_be_bound=True)
        if self.chance(0.4):
            self.mount_in_resident(source)
        if self.chance(0.3):
            self.add(attachment(held, self.rng.choice(self.nodes), self.driver))
        return source

    def exclusive(self, name):
        return self.bound(name, ["ReadWriteOncePod"])

    def immediate(self, name):
        """No provisioner serves it, so it is bound only if a volume is there for it."""
        of, is_served = self.dynamic_class(name, volumeBindingMode="Immediate"), self.chance(0.6)
        if is_served:
            self.volume(name, of=of, on={self.zone: ["a", "b"]})
        return (
            self.claim(name, of=of, to_be_bound=is_served) if self.chance(0.9) else mounting(name)
        )

    def waiting(self, name):
        if self.chance(0.5):
            return self.claim(name, self.rng.choice(SIZES), self.static_class(name))
        chosen = {SELECTED_NODE: self.rng.choice(self.nodes)} if self.chance(0.2) else None
        return self.claim(name, of=self.dynamic_class(name), annotations=chosen)

    def own_static(self, name):
        return ephemeral(name, self.rng.choice(SIZES), self.static_class(name))

    def own_dynamic(self, name):
        return ephemeral(name, self.rng.choice(SIZES), self.dynamic_class(name))

    def inline(self, name):
        disk = {"awsElasticBlockStore": {"volumeID": f"vol-{self.case.seed}{name[1:]}"}}
        if self.driver != EBS:
            target = {"targetPortal": "127.0.0.1", "iqn": f"iqn.2001-04.com.example:{name}"}
            disk = {"iscsi": target | {"lun": 0, "readOnly": self.chance(0.5)}}
        self.mount_in_resident({"name": name} | disk)
        return {"name": name} | disk

    def install_driver(self):
        if self.tracked:
            self.add(csi_driver(self.driver, storageCapacity=True))
        keys = self.rng.choice([[], [], [self.zone], [self.host]])
        limits = self.rng.choice([[None], [None, 1, 2, 3], [1, 2, 3]])
        for name in self.nodes:
            self.add(csi_node(name, node_driver(self.driver, self.rng.choice(limits), keys)))
        for at in range(self.rng.randint(0, 3) if any(limits) else 0):
            held = self.volume(f"other-{at}")
            if self.chance(0.5):
                self.add(attachment(held, self.rng.choice(self.nodes), self.driver))
            if self.chance(0.7):
                other = self.claim(f"other-{at}", of="", volumeName=held, to_be_bound=True)
                self.mount_in_resident(other)

    def limit_claims(self):
        name = self.case.name
        if self.chance(0.2):
            item = {"type": "PersistentVolumeClaim", "max": {"storage": "2Gi"}}
            self.case.after.append(limit_range(item, name="claims", namespace=name))
            return
        lines = {"persistentvolumeclaims": "3", "requests.storage": "5Gi"}
        lines |= {f"{name}-v0.storageclass.storage.k8s.io/{k}": v for k, v in lines.items()}
        lines["count/persistentvolumeclaims"] = "2"
        hard = dict(self.rng.sample(sorted(lines.items()), 2))
        self.case.after.append(resourcequota("claims", hard, namespace=name))


SOURCES = {
    Storage.bound: 3,
    Storage.exclusive: 1,
    Storage.immediate: 1,
    Storage.waiting: 2,
    Storage.own_static: 3,
    Storage.own_dynamic: 4,
    Storage.inline: 1,
}


async def settled(api, case):
    for each in case.before + case.after:
        if each["metadata"].get("labels") == TO_BE_BOUND:
            assert (await api.get(PVC.resource, locate(each)[1]))["status"]["phase"] == "Bound"
        elif each["kind"] == RESOURCEQUOTA.resource.kind:
            used = (await api.get(*locate(each)))["status"].get("used", {})
            assert used.keys() == each["spec"]["hard"].keys()


def is_transient(pod):
    if REFUSED in pod["metadata"].get("annotations", {}):
        return False
    messages = (each.get("message", "") for each in pod["status"].get("conditions", ()))
    return any("waiting for ephemeral volume controller" in each for each in messages)


async def agent(api, cases):
    await run_all(provision(api), mark_refused(api))


async def mark_refused(api):
    """A pod whose claim is refused waits for ever, and only an event says why."""
    async for event in following(api, EVENTS):
        if event["reason"] == "FailedBinding" and "is forbidden" in event["message"]:
            key = "{namespace}/{name}".format(**event["involvedObject"])
            await api.patch(PODS, key, {"metadata": {"annotations": {REFUSED: "true"}}})
