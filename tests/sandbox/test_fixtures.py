"""The builders make objects that the API server takes, and a wipe removes them all."""

from schedbus.model.resources import NODES, PODS
from schedbus_sandbox.testing.wipe import wipe
from tests.support import objects
from tests.support.objects import create, locate
from tests.support.waiting import eventually


async def test_every_builder_is_accepted_and_wiped(api, plane, controller_manager):
    held = objects.pod("held", namespace="elsewhere", node="a")
    held["metadata"]["finalizers"] = ["example.com/hold"]
    manifests = [
        held,
        objects.node("a"),
        objects.nrt("a", policy="single-numa-node"),
        objects.nodemetric("a", pods={"default/a": {"cpu": "1"}}),
        objects.deployment("a", replicas=3),
        objects.replicaset("b"),
        objects.statefulset("c"),
        objects.podgroup("a"),
        objects.broadcastjob("a"),
        objects.resourcequota("a", {"pods": "9"}, used={"pods": "0"}, namespace="quota"),
        objects.colocation(),
    ]
    for manifest in manifests:
        created = await create(api, manifest)
        assert created.get("status", {}).keys() >= manifest.get("status", {}).keys()

    wipe(plane.apiserver)

    assert [m["kind"] for m in manifests if await api.get(*locate(m))] == []
    assert await api.list(PODS) == []


async def test_a_new_node_takes_pods_of_both_schedulers(api, controller_manager, scheduler):
    await create(api, objects.node("a"))
    await create(api, objects.deployment("web"))
    await create(api, objects.statefulset("train", schedulerName="volcano"))

    async def both_are_bound():
        assert [pod["spec"].get("nodeName") for pod in await api.list(PODS)] == ["a", "a"]

    await eventually(both_are_bound)
    assert (await api.get(NODES, "a"))["spec"] == {}
