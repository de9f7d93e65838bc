"""Steps that read the bus and the cache."""

import msgspec

from schedbus.kinds import POD
from schedbus.model.events import Event
from schedbus.model.pod import Pod
from schedbus.model.resources import PODS
from schedbus.store.reader import Cache
from schedbus.workloads import read_workload
from schedbus_cli.demo.tour import Story, Tour
from schedbus_cli.explain import explain
from schedbus_cli.output import amount, table
from schedbus_cli.verification import Verifier
from schedbus_sandbox import sample
from schedbus_sandbox.devices import uses
from schedbus_sandbox.errors import SandboxError
from schedbus_sandbox.manifests import Manifest, statefulset
from schedbus_sandbox.polling import until
from schedbus_sandbox.seeding import create
from schedbus_sandbox.storage import mounting


async def events(tour: Tour) -> Story:
    workloads = ", ".join(each["metadata"]["name"] for each in sample.workloads())
    yield f"Adding {len(sample.nodes())} nodes and the workloads {workloads}."
    await tour.box.populate()

    def life() -> list[tuple[str, str, str]] | None:
        rows = [
            (subject, each.object.status.phase, ",".join(each.entered))
            for subject, each in tour.heard
            if isinstance(each, Event)
            and isinstance(each.object, Pod)
            and each.name == "training-0"
        ]
        return rows if rows and rows[-1][1] == "Running" else None

    rows = await until("a pod's events", life)
    kinds = [each.kind for _, each in tour.heard if isinstance(each, Event)]
    yield f"{len(kinds)} events of {len(set(kinds))} kinds have come over NATS. Those of one pod:"
    prefix = tour.box.client.bus.subjects.live("")
    yield table(
        (f"SUBJECT, AFTER {prefix}", "PHASE", "ENTERED VIEWS"),
        [(subject.removeprefix(prefix), phase, views or "-") for subject, phase, views in rows],
    )


async def totals(tour: Tour) -> Story:
    box, resources = tour.box, ("cpu", "memory", "pods", sample.GPU)
    rows = [
        [node.name]
        + [
            f"{amount(name, node.requested.get(name, 0))}/{amount(name, node.allocatable[name])}"
            if name in node.allocatable
            else "-"
            for name in resources
        ]
        for node in (await box.client.nodes()).items
    ]
    yield "Requested, out of allocatable:"
    yield table(("NODE", "CPU", "MEMORY", "PODS", "GPU"), rows)
    cache = Cache(tour.store, box.settings.stale_after)
    count, differences = await Verifier(box.api, cache, box.settings.filters, 30).compare(POD)
    for each in differences:
        raise SandboxError(f"the cache is wrong about {each.key}: {each.problem}")
    yield f"A recount of the API server's {count} pods gives the same totals."


async def claims(tour: Tour) -> Story:
    yield (
        "Each numa node has two GPUs that pods claim by DRA. A pod of `infer` claims one, and "
        "mounts a volume that only the east zone can reach."
    )
    claimed = {"resourceClaims": uses(sample.one_gpu()), "volumes": [mounting("dataset")]}
    async for part in _estimate_and_check(tour, statefulset("infer", **claimed)):
        yield part


def estimate(tour: Tour) -> Story:
    return _estimate_and_check(tour, statefulset("render", cpu="3500m", memory="16Gi"))


async def _estimate_and_check(tour: Tour, workload: Manifest) -> Story:
    workload["spec"]["replicas"] = 0
    read, selector = read_workload(workload), f"app={workload['metadata']['name']}"
    answer = await tour.box.client.estimate(read.query())
    opening, *tables = explain(read, answer).split("\n\n")
    for line in opening.splitlines():
        yield line
    yield "\n\n".join(tables)

    workload["spec"]["replicas"] = asked = answer.replicas + 1
    await create(tour.box.api, workload)

    async def judged() -> list[Pod] | None:
        listed = await tour.box.api.list(PODS, "default", labelSelector=selector)
        pods = msgspec.convert(listed, list[Pod])
        return pods if sum(bool(pod.status.conditions) for pod in pods) == asked else None

    pods = await until("kube-scheduler to try each pod", judged)
    placed = sum(bool(pod.spec.node_name) for pod in pods)
    if placed != answer.replicas:
        raise SandboxError(f"the estimate was {answer.replicas}, but {placed} pods were placed")
    yield f"To check, {asked} were created: kube-scheduler placed {placed} and left one pending."
