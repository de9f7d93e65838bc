"""The watcher on a well-behaved API server."""

import msgspec
import pytest

from schedbus.bus.streams import Stream
from schedbus.kinds import COLOCATION, NRT, POD
from schedbus.kube import Api
from schedbus.kube.watch import Collection
from schedbus.model.errors import InputError
from schedbus.model.events import Marker
from schedbus.model.resources import CRDS, NODES, PODS
from schedbus.model.tally import Tally, digest
from tests.support.objects import colocation, create, manifest, node, nrt, pod
from tests.support.streams import events_in
from tests.support.waiting import eventually

CORE = ("pod", "node")


async def states(pipeline):
    return {each.kind: each.state for each in (await pipeline.status()).kinds}


async def test_a_pods_life_on_the_live_subjects(api, pipeline):
    await pipeline.start(kinds=CORE)
    on_node = await pipeline.listen("pod.*.n1_example.default.web")
    nowhere = await pipeline.listen("pod.*._.default.*")
    await create(api, pod("unseen"))
    await create(api, pod("waiting", schedulerName="volcano"))
    created = await create(api, pod("web", node="n1.example", cpu="500m"))
    await api.patch(PODS, "default/web", {"metadata": {"annotations": {"no": "news"}}})
    await api.patch(PODS, "default/web", {"status": {"phase": "Running"}}, "status")
    await api.delete(PODS, "default/web", gracePeriodSeconds=0)

    await eventually(lambda: on_node and on_node[-1]["type"] == "deleted")
    added, running, *_, deleted = on_node
    assert {key: added[key] for key in added.keys() - {"time", "object"}} == {
        "v": 1,
        "type": "added",
        "cluster": pipeline.cluster,
        "kind": "pod",
        "namespace": "default",
        "name": "web",
        "uid": created["metadata"]["uid"],
        "resourceVersion": created["metadata"]["resourceVersion"],
        "views": ["assigned"],
        "entered": ["assigned"],
        "left": [],
    }
    assert (running["type"], running["entered"]) == ("updated", ["relevant"])
    assert deleted["left"] == ["assigned", "relevant"]
    assert deleted["object"]["spec"]["containers"][0]["resources"]["requests"] == {"cpu": "500m"}
    assert [event["name"] for event in nowhere] == ["waiting"]


async def test_the_marker_adds_up_to_the_live_events(api, pipeline):
    for name in ("a", "b", "c"):
        await create(api, node(name))
    await pipeline.start(kinds=CORE, stale_after=10)
    await api.delete(NODES, "b")
    stream = Stream(pipeline.bus, "node")

    async def adds_up():
        events = await events_in(pipeline.bus, "node")
        assert events["b"]["type"] == "deleted"
        tally = Tally()
        for name in ("a", "c"):
            tally.add(digest(name, events[name]["uid"], events[name]["resourceVersion"]))
        stored = await stream.last(stream.marker_subject)
        assert tally.matches(msgspec.json.decode(stored.data, type=Marker))

    await eventually(adds_up)


async def test_a_restart_publishes_only_what_it_missed(api, pipeline):
    for name in ("stays", "goes", "changes"):
        await create(api, pod(name, node="n1", cpu="1"))
    await pipeline.start(kinds=CORE)
    await pipeline.services[0].stop()
    await api.delete(PODS, "default/goes", gracePeriodSeconds=0)
    await api.patch(PODS, "default/changes", {"metadata": {"labels": {"a": "b"}}})
    heard = await pipeline.listen("pod.>")
    pipeline.run("watcher", kinds=CORE)

    await eventually(lambda: heard and heard[-1]["type"] == "deleted")
    assert [(e["name"], e["type"], e.get("missed")) for e in heard] == [
        ("changes", "updated", None),
        ("goes", "deleted", True),
    ]
    assert heard[-1]["object"]["spec"]["nodeName"] == "n1"


async def test_only_the_latest_tombstones_are_kept(api, pipeline):
    await pipeline.start(kinds=CORE, tombstone_limit=2, stale_after=10)
    for name in "abcde":
        await create(api, node(name))
    for name in "abcd":
        await api.delete(NODES, name)

    async def are_kept():
        events = await events_in(pipeline.bus, "node")
        assert {n: e["type"] for n, e in events.items()} == {
            "c": "deleted",
            "d": "deleted",
            "e": "added",
        }
        assert [each.name for each in (await pipeline.client.nodes()).items] == ["e"]

    await eventually(are_kept)


async def test_tombstones_expire_and_live_objects_do_not(api, pipeline):
    for name in ("stays", "goes"):
        await create(api, node(name))
    await pipeline.start(kinds=CORE, tombstone_ttl=1, stale_after=10)
    await api.delete(NODES, "goes")

    async def expired():
        assert list(await events_in(pipeline.bus, "node")) == ["stays"]

    await eventually(expired)
    assert pipeline.services[0].health.problems() == {}


async def test_a_message_taken_from_the_stream_is_put_back(api, pipeline):
    await create(api, node("n1"))
    await pipeline.start(kinds=CORE, stale_after=10)
    stream = Stream(pipeline.bus, "node")
    await stream.remove((await stream.last(pipeline.bus.subjects.state("node", "", "n1"))).sequence)
    assert list(await eventually(lambda: events_in(pipeline.bus, "node"))) == ["n1"]


async def test_an_absent_crd_blocks_nothing_and_is_picked_up(api, plane, pipeline):
    name = "noderesourcetopologies.topology.node.k8s.io"
    await api.delete(CRDS, name)
    try:

        async def removed():
            assert await api.get(CRDS, name) is None

        await eventually(removed)
        await pipeline.start(kinds=(*CORE, "nrt"))
        assert await states(pipeline) == {"pod": "synced", "node": "synced", "nrt": "absent"}
    finally:
        plane.install_crds(plane.crds)
    await create(api, nrt("n1"))
    await pipeline.cached(NRT, "n1")


async def test_a_forbidden_kind_blocks_nothing_and_is_picked_up(api, proxy, pipeline):
    await create(api, nrt("n1"))
    refusal = proxy.add("GET", "noderesourcetopologies", status=403)
    await pipeline.start(kinds=(*CORE, "nrt"), kubeconfig=proxy.kubeconfig)
    assert await states(pipeline) == {"pod": "synced", "node": "synced", "nrt": "forbidden"}
    proxy.rules.remove(refusal)
    await pipeline.cached(NRT, "n1")


async def test_only_the_one_configmap_and_its_one_key_are_published(api, pipeline):
    config = colocation()
    config["data"]["other"] = "private"
    await create(api, config)
    await create(api, manifest("v1", "ConfigMap", "unrelated", "koordinator-system"))
    await pipeline.start(kinds=(*CORE, "colocation"))
    (event,) = (await events_in(pipeline.bus, COLOCATION.name)).values()
    assert list(event["object"]["data"]) == ["colocation-config"]


async def test_a_kind_that_is_left_out_is_not_waited_for(api, pipeline):
    await create(api, pod("web", node="n1"))
    pipeline.run("watcher", kinds=CORE)
    pipeline.run("cache")
    await pipeline.synced()
    assert list(await states(pipeline)) == list(CORE)
    assert await pipeline.cache.keys(POD) == ["default/web"]


async def test_another_clusters_name_is_refused(pipeline):
    await Stream(pipeline.bus, "pod").ensure("some-other-uid", 1)
    with pytest.raises(InputError, match="belongs to another cluster"):
        await pipeline.run("watcher", kinds=("node",)).task


async def test_a_probe_does_not_have_the_server_sift_a_large_resource(api, proxy, monkeypatch):
    for name in "abcd":
        await create(api, pod(name, node="n1"))
    async with Api(str(proxy.kubeconfig)) as through:
        unbound = Collection(through, PODS.collection(), "spec.nodeName=")
        assert not (await unbound.probe(50)).metadata.next_page
        monkeypatch.setattr("schedbus.kube.watch._MANY", 3)
        asked = len(proxy.requests)
        page = await unbound.probe(50)
    assert (len(proxy.requests) - asked, page.items) == (1, None)
    assert page.metadata.next_page
