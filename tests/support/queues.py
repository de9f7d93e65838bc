"""Builders of the objects of batch queue systems, and ways to ask their plugins."""

import msgspec
import yaml

from schedbus.kinds import PENDINGPOD, Filters
from schedbus.model.volcano import GROUP_ANNOTATION
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.solve.estimate import estimate
from schedbus.workloads import read_workload
from tests.support.clusters import cluster_of, resident
from tests.support.objects import manifest, pod, podgroup

GPU = "nvidia.com/gpu"


def asking(requests):
    """The keywords of `pod` for these requests."""
    extended = {name: amount for name, amount in requests.items() if name != "cpu"}
    return {"cpu": requests.get("cpu"), "extended": extended}


def volcano_queue(name, state="Open", **spec):
    version = "scheduling.volcano.sh/v1beta1"
    return manifest(version, "Queue", name, spec=spec, status={"state": state})


def volcano_config(*plugins, actions="enqueue, allocate, backfill", first=()):
    """Two tiers, the second with these plugins: each a name or a whole entry."""
    tiers = [
        {"plugins": [{"name": each} if isinstance(each, str) else each for each in tier]}
        for tier in (["priority", "gang", *first], ["predicates", *plugins])
    ]
    data = {"volcano-scheduler.conf": yaml.safe_dump({"actions": actions, "tiers": tiers})}
    return manifest("v1", "ConfigMap", "volcano-scheduler-configmap", "volcano-system", data=data)


def member_of(group):
    return {"annotations": {GROUP_ANNOTATION: group}, "schedulerName": "volcano"}


def gang(name, queue, each, *, on=(), waiting=0, phase=None, members=None, **spec):
    """A PodGroup and its pods: one on each of the nodes `on`, and `waiting` more."""
    members = members or len(on) or waiting
    least = {resource: str(members * int(amount)) for resource, amount in each.items()}
    group = podgroup(name, queue=queue, minMember=members, minResources=least, **spec)
    options = asking(each) | member_of(name)
    return [
        group | {"status": {"phase": phase or ("Running" if on else "Inqueue")}},
        *(resident(f"{name}-{at}", node, **options) for at, node in enumerate(on)),
        *(pod(f"{name}-w{at}", **options) for at in range(waiting)),
    ]


def queued_cluster(manifests, **options):
    """As `cluster_of`, but pods that have no node are waiting pods."""
    unbound = [e for e in manifests if e["kind"] == "Pod" and not e["spec"].get("nodeName")]
    cluster = cluster_of([each for each in manifests if each not in unbound], **options)
    for each in unbound:
        found = PENDINGPOD.read(msgspec.json.encode(each), Filters())
        cluster.state.put(PENDINGPOD, found.key, found)
    return cluster


def answer_for(manifests, *workload, **options):
    return estimate(read_workload(*workload).query(), queued_cluster(manifests, **options))


def plugin_on(plugin, manifests):
    cluster = queued_cluster(manifests)
    return plugin(CycleState(cluster.state, view_of=cluster.view_of))


def waiting_in(plugin, manifests):
    """By name, each piece of work that the plugin says is waiting, and its causes."""
    system = plugin_on(plugin, manifests)
    pods = list(system.cycle.objects(PENDINGPOD).values())
    return {work.name: (work, list(system.causes(work))) for work in system.waiting(pods)}


def kueue_object(kind, name, namespace=None, **fields):
    return manifest("kueue.x-k8s.io/v1beta2", kind, name, namespace, **fields)


def reserving(amounts):
    """A ClusterQueue's status, from the amounts that are reserved by flavor and resource."""
    flavors = [
        {"name": flavor, "resources": [{"name": name, "total": n} for name, n in own.items()]}
        for flavor, own in amounts.items()
    ]
    return {"flavorsReservation": flavors}
