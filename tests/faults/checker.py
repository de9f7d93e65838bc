"""Compares the answers, Redis, the streams and the controllers' work with the API server.

It uses nothing from schedbus, so that one mistake cannot be made on both sides.
"""

import asyncio
import json

from nats.js.api import AckPolicy, ConsumerConfig

from tests.faults.history import amount, listed_pods, pod_fact, totals
from tests.support.ensembles import tell

PATHS = {
    "pod": "/api/v1/pods",
    "node": "/api/v1/nodes",
    "nrt": "/apis/topology.node.k8s.io/v1alpha2/noderesourcetopologies",
    "podgroup": "/apis/scheduling.volcano.sh/v1beta1/podgroups",
    "replicaset": "/apis/apps/v1/replicasets",
    "statefulset": "/apis/apps/v1/statefulsets",
    "nodemetric": "/apis/slo.koordinator.sh/v1alpha1/nodemetrics",
    "colocation": "/api/v1/namespaces/koordinator-system/configmaps",
}
GROUP = "scheduling.k8s.io/group-name"


async def check(apiserver, observer, redis):
    """Asserts that all agree. Call it while nothing but schedbus changes the cluster."""
    prefix = f"schedbus:v1:{{{observer.cluster}}}:"
    truth = await asyncio.to_thread(read_cluster, apiserver)
    check_groups(truth)
    check_batch_resources(truth)
    check_nodes(truth, await observer.answer("nodes", pods=True))
    topology = await observer.answer("topology")
    same("topology", {item["name"] for item in topology["items"]}, set(truth["nrt"]))
    await asyncio.to_thread(check_redis, truth, redis, prefix)
    for kind in PATHS:
        same(f"the {kind} stream", await read_stream(observer, kind), published(truth, kind))


def same(what, found, expected):
    assert found == expected, f"{what}: extra {found - expected}, missing {expected - found}"


def read_cluster(apiserver):
    lists = {kind: apiserver.request("GET", path)["items"] for kind, path in PATHS.items()}
    return {kind: {o["metadata"]["name"]: o for o in items} for kind, items in lists.items()}


def identity(obj):
    return obj["metadata"]["name"], obj["metadata"]["uid"], obj.get("spec", {}).get("nodeName")


def published(truth, kind):
    def in_a_view(spec):
        return spec.get("nodeName") or spec["schedulerName"] == "volcano"

    return {identity(o) for o in truth[kind].values() if kind != "pod" or in_a_view(o["spec"])}


def check_nodes(truth, answer):
    same("nodes", {item["name"] for item in answer["items"]}, set(truth["node"]))
    pods = [pod_fact(pod) for pod in truth["pod"].values()]
    for item in answer["items"]:
        name = item["name"]
        here = {pod for pod in pods if pod.node == name}
        same(f"pods on {name}", listed_pods(item), here)
        assert item["requested"] == totals(here), f"{name} has {item['requested']}"
        allocatable = truth["node"][name]["status"]["allocatable"].items()
        expected = {resource: amount(resource, text) for resource, text in allocatable}
        assert item["allocatable"] == expected, f"{name}: {item['allocatable']}, not {expected}"


def check_groups(truth):
    """A group whose owner is gone, or whose pods have finished, is the garbage collector's."""
    groups = truth["podgroup"]
    for name, group in groups.items():
        owners = [f"podgroup-{owner['uid']}" for owner in group["metadata"]["ownerReferences"]]
        assert owners == [name], f"{name} belongs to {owners}"
    for name, pod in truth["pod"].items():
        meta = pod["metadata"]
        named = meta.get("annotations", {}).get(GROUP)
        own = f"podgroup-{meta.get('ownerReferences', [meta])[0]['uid']}"
        if pod["spec"]["schedulerName"] != "volcano":
            assert named is None, f"pod {name} of another scheduler names {named}"
            assert own not in groups, f"pod {name} of another scheduler has a group"
        elif pod_fact(pod).counted:
            assert named == own, f"pod {name} names {named}, not {own}"
            assert own in groups, f"pod {name} lacks {own}"
    for name, workload in (truth["replicaset"] | truth["statefulset"]).items():
        meta = workload["metadata"]
        group = groups.get(f"podgroup-{meta['uid']}")
        wanted = int(meta["annotations"]["scheduling.volcano.sh/group-min-member"])
        expected = wanted if workload["spec"]["replicas"] else None
        found = group and group["spec"]["minMember"]
        assert found == expected, f"the minMember of {name}'s group is {found}, not {expected}"


def check_batch_resources(truth):
    for name, node in truth["node"].items():
        assert "kubernetes.io/batch-cpu" in node["status"]["allocatable"], f"{name} lacks batch-cpu"
        for zone in truth["nrt"].get(name, {}).get("zones", ()):
            offered = [resource["name"] for resource in zone["resources"]]
            assert "kubernetes.io/batch-cpu" in offered, f"a zone of {name} lacks batch-cpu"


def check_redis(truth, redis, prefix):
    def read(key):
        return {field: json.loads(v) for field, v in tell(redis, "HGETALL", prefix + key).items()}

    for kind in PATHS:
        held = {identity(record["object"]) for record in read(f"{kind}:objects").values()}
        same(f"{kind} in Redis", held, published(truth, kind))
    facts = map(pod_fact, truth["pod"].values())
    same("totals", set(read("pod:totals")), {p.node for p in facts if p.node and p.counted})
    for field, context in read("memory:batchresource").items():
        kind, _, name = field.partition("/")
        if name:
            live = truth[kind].get(name)
            assert live, f"the context {field} has outlived its object"
            assert live["metadata"]["uid"] == context["uid"], f"the context {field} is an old one"
    for controller in ("podgroup", "batchresource"):
        queue = f"{prefix}queue:{controller}:"
        parts = ("fresh", "resync", "running", "holders", "dirty", "failures")
        left = [part for part in parts if tell(redis, "EXISTS", queue + part)]
        assert not left, f"{controller} has keys in {left}: {read(f'queue:{controller}:failures')}"


async def read_stream(observer, kind):
    """The live objects in a state stream. Anything in it that is not ours is an error."""
    name, objects = f"schedbus-v1-{observer.cluster}-{kind}", {}
    async with observer.connected() as nats:
        streams, inbox = nats.jetstream(), nats.new_inbox()
        end = (await streams.stream_info(name)).state.last_seq
        subscription = await nats.subscribe(inbox)
        config = ConsumerConfig(
            deliver_subject=inbox, ack_policy=AckPolicy.NONE, mem_storage=True, num_replicas=1
        )
        consumer = await streams.add_consumer(name, config)
        while True:
            message = await subscription.next_msg(5)
            assert message.data.startswith(b'{"v":1,'), f"garbage on {message.subject}"
            if not message.subject.endswith("._sync"):
                objects[message.subject] = json.loads(message.data)
            if message.metadata.sequence.stream >= end:
                break
        await subscription.unsubscribe()
        await streams.delete_consumer(name, consumer.name)
    return {identity(e["object"]) for e in objects.values() if e["type"] in ("added", "updated")}
