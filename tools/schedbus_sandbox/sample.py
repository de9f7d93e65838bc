"""The demo's small mixed cluster."""

from schedbus.kube import Api
from schedbus_sandbox import devices
from schedbus_sandbox.agents import NUMA_ZONES
from schedbus_sandbox.manifests import Manifest, colocation, deployment, node, pod, statefulset
from schedbus_sandbox.seeding import create, tolerating
from schedbus_sandbox.storage import bound, claim, volume

GPU = "nvidia.com/gpu"
POOL = "pool"
ZONE = "topology.kubernetes.io/zone"

_GPU_TOLERATION = {"key": GPU, "operator": "Exists"}


def cpu_node(name: str, zone: str) -> Manifest:
    return node(name, cpu="8", memory="32Gi", labels={POOL: "cpu", ZONE: zone})


def nodes() -> list[Manifest]:
    built = []
    for number, zone in enumerate(("east", "west"), start=1):
        built += [
            cpu_node(f"cpu-{number}", zone),
            node(
                f"gpu-{number}",
                cpu="32",
                memory="128Gi",
                extended={GPU: "4"},
                labels={POOL: "gpu", ZONE: zone},
                taints=[{"key": GPU, "effect": "NoSchedule"}],
            ),
            node(
                f"numa-{number}",
                cpu="16",
                memory="64Gi",
                labels={POOL: "numa", ZONE: zone, NUMA_ZONES: "2"},
            ),
        ]
    return built


def pool(name: str) -> list[str]:
    """The names of the nodes in one pool."""
    return [
        each["metadata"]["name"] for each in nodes() if each["metadata"]["labels"][POOL] == name
    ]


def notebook(namespace: str) -> Manifest:
    """A lone pod for Volcano, which fits beside the workloads."""
    return pod(
        "notebook",
        namespace=namespace,
        cpu="1",
        extended={GPU: "1"},
        schedulerName="volcano",
        tolerations=[_GPU_TOLERATION],
    )


def workloads() -> list[Manifest]:
    return [
        deployment("web", replicas=4, cpu="500m", memory="1Gi", nodeSelector={POOL: "cpu"}),
        statefulset(
            "database",
            replicas=2,
            cpu="6",
            memory="16Gi",
            guaranteed=True,
            nodeSelector={POOL: "numa"},
        ),
        statefulset(
            "training",
            replicas=3,
            cpu="8",
            memory="24Gi",
            extended={GPU: "2"},
            annotations={"scheduling.volcano.sh/group-min-member": "3"},
            schedulerName="volcano",
            tolerations=[_GPU_TOLERATION],
        ),
    ]


def waiting_gang() -> Manifest:
    """It needs more GPUs than the workloads leave."""
    return statefulset(
        "finetune",
        replicas=2,
        cpu="2",
        extended={GPU: "3"},
        annotations={"scheduling.volcano.sh/group-min-member": "2"},
        schedulerName="volcano",
        tolerations=[_GPU_TOLERATION],
    )


def dataset() -> list[Manifest]:
    """A claim whose volume can be reached from one zone."""
    modes = ["ReadOnlyMany"]
    disk = volume("dataset-east", "500Gi", on={ZONE: ["east"]}, accessModes=modes)
    return bound(claim("dataset", "500Gi", "", accessModes=modes), disk)


def one_gpu() -> Manifest:
    return devices.claim_template("one-gpu", devices.claim_spec(devices.demand(1)))


def claimable_gpus() -> list[Manifest]:
    """Two on each node of the numa pool, which pods get by a claim."""
    gpus = [devices.device(f"gpu-{n}", {"model": "l4"}, {"memory": "24Gi"}) for n in range(2)]
    slices = [devices.resource_slice(name, gpus) for name in pool("numa")]
    return [devices.device_class(), *slices, one_gpu()]


async def populate(api: Api) -> None:
    """Create whatever is missing of the sample. The cluster needs nothing of the sandbox's."""
    for manifest in (colocation(), *nodes(), *dataset(), *claimable_gpus(), *workloads()):
        with tolerating(409):
            await create(api, manifest)
