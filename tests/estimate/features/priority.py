"""Pods that preempt, and pods that hold room since they have preempted."""

import msgspec

from schedbus.kube.watch import Collection
from schedbus.model.resources import PODS
from schedbus_sandbox.seeding import tolerating
from tests.support.clusters import apart, listening, priority_class, resident, term
from tests.support.objects import container, pod

SEEN = {"preemption"}

CLASSES = [
    priority_class("low", 10),
    priority_class("middle", 50),
    priority_class("high", 100),
    priority_class("patient", 100, preemptionPolicy="Never"),
    priority_class("most-patient", 101, preemptionPolicy="Never"),
]
PREEMPTED = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}


def extend(rng, case):
    case.before += CLASSES
    if rng.random() < 0.5:
        case.pod["spec"]["priorityClassName"] = rng.choice(["patient", "patient", "most-patient"])
        case.residents += preempted_and_nominated(rng, case)
        return
    case.preempts = True
    case.pod["spec"]["priorityClassName"] = "middle"
    for number in range(rng.randint(1, 3)):
        place = rng.choice(case.nodes)["metadata"]["name"]
        case.residents.append(resident(f"filler-{number}", place, namespace=case.name, cpu="1"))
    for each in case.residents:
        # The scheduler would wait for a pod that is terminating, and no kubelet ends it.
        each["metadata"].pop("deletionTimestamp", None)
        each["spec"]["priorityClassName"] = rng.choice(["", "low", "low", "middle", "high"])


def preempted_and_nominated(rng, case):
    """The victim never goes, and has the port that the other needs, so that one keeps waiting."""
    place = rng.choice(case.nodes)["metadata"]["name"]
    port = [listening(9999)]
    victim = resident("victim", place, namespace=case.name, deleted=True, containers=port)
    victim["status"]["conditions"] = [PREEMPTED]
    host = f"host-{case.seed}"
    waiting = pod(
        "nominated",
        namespace=case.name,
        labels={"app": rng.choice(["db", "other"])},
        containers=[*port, container("work", cpu=rng.choice(["500m", "1"]))],
        priorityClassName="high",
        nodeSelector={host: place},
        tolerations=[{"operator": "Exists"}],
        **({"affinity": apart(term(f"zone-{case.seed}"))} if rng.random() < 0.25 else {}),
    )
    unschedulable = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    waiting["status"] = {"nominatedNodeName": place, "conditions": [unschedulable]}
    return [victim, waiting]


def is_transient(pod):
    return bool(pod["status"].get("nominatedNodeName"))


async def agent(api, cases):
    """End the victims, as their kubelets would."""
    namespaces = {n for c in cases if c.preempts for n in (c.name, f"{c.name}-abroad")}
    pods = Collection(api, PODS.collection())
    version = await pods.version(timeout=30)
    while True:
        async for events in pods.watch(version, seconds=60, grace=60):
            for event in events:
                meta = msgspec.json.decode(event.object)["metadata"]
                version = meta["resourceVersion"]
                if meta.get("deletionGracePeriodSeconds") and meta["namespace"] in namespaces:
                    with tolerating(404):
                        key = f"{meta['namespace']}/{meta['name']}"
                        await api.delete(PODS, key, gracePeriodSeconds=0)
