"""No object that the API server accepts stops, crashes or loops a service or a command."""

import json
import random
import re

import msgspec
import pytest

from schedbus.kinds import NODE, NRT, POD
from schedbus.kube import ApiError
from schedbus.model.estimates import Component, EstimateQuery
from schedbus.model.quantity import MOST
from schedbus.model.resources import PODGROUPS, PODS
from schedbus.model.volcano import GROUP_ANNOTATION
from schedbus.runtime import metrics
from schedbus_cli import node_tables, usage
from schedbus_cli.commands import status as status_command
from schedbus_cli.commands import topology as topology_command
from tests.support import extremes
from tests.support.objects import broadcastjob, colocation, create, node, nodemetric, pod, pod_spec
from tests.support.waiting import eventually

CORE = ("pod", "node")
CONTROLLERS = ("podgroup", "batchresource", "broadcastjob")


def one_more(**asks):
    template = POD.decode(json.dumps(pod("probe", **asks)).encode())
    return EstimateQuery(components=(Component(template=template),))


async def named_stubs(pipeline, *keys):
    async def named():
        status = await pipeline.status()
        assert status.kinds[0].stubs.keys() == set(keys)
        assert all(key in status_command.render(status) for key in keys)
        return status.kinds[0].stubs

    return await eventually(named)


def assert_never_started_over(pipeline, *kinds):
    for kind in kinds:
        for counter in (metrics.relists, metrics.rebuilds):
            assert counter.labels(pipeline.cluster, kind)._value.get() == 1, (counter, kind)


async def test_an_enormous_request_fills_its_node_and_all_else_answers(api, pipeline):
    for name in ("full", "free"):
        await create(api, node(name, memory="4Gi"))
    await create(api, pod("listed", node="full", memory="1e1002"))
    await pipeline.start(kinds=CORE)
    await create(api, pod("watched", node="full", memory="1e402"))
    wide = pod("wide", schedulerName="volcano", memory="1e1002", labels=extremes.many_labels())
    await create(api, wide)

    stubs = await named_stubs(pipeline, "default/listed", "default/watched", "default/wide")
    assert stubs["default/listed"].startswith("out of range at $.spec.containers[0].resources")
    assert stubs["default/wide"].startswith("too large")
    assert (await pipeline.client.estimate(one_more(memory="1Gi"))).nodes == {"free": 4}
    assert (await pipeline.client.nodes("full")).items[0].requested["memory"] == MOST
    for command in (("nodes", "--pods"), ("verify", "--kinds", "pod,node")):
        finished = await pipeline.command(*command)
        assert (finished.code, finished.err) == (0, ""), finished.out
    assert_never_started_over(pipeline, *CORE)


async def test_odd_times_and_owners_are_counted_and_reconciled(api, pipeline):
    await create(api, node("n1", cpu="32"))
    await pipeline.start("podgroup")
    dated = pod("dated", node="n1", cpu="30", schedulerName="volcano")
    ready = {"type": "Ready", "status": "True", "lastTransitionTime": "0000-01-01T00:00:00Z"}
    await create(api, dated | {"status": {"conditions": [ready]}})
    for name, uid in (("nul", "a\0b"), ("plain", "a")):
        await create(api, pod(name, owner=extremes.owner(uid), schedulerName="volcano"))

    async def done():
        assert (await pipeline.client.nodes("n1")).items[0].requested["cpu"] == 30_000
        for name in ("dated", "plain"):
            meta = (await api.get(PODS, f"default/{name}"))["metadata"]
            assert GROUP_ANNOTATION in meta.get("annotations", {}), name
        assert len(await api.list(PODGROUPS)) == 2

    await eventually(done)
    assert [each.key for each in await pipeline.cache.pods_of("a\0b")] == ["default/nul"]
    assert [each.key for each in await pipeline.cache.pods_of("a")] == ["default/plain"]
    await named_stubs(pipeline, "default/dated")
    assert_never_started_over(pipeline, *CORE)


async def test_json_too_deep_to_decode_stops_no_list_and_no_watch(api, pipeline):
    fields = {"manager": "m", "operation": "Apply", "apiVersion": "v1", "fieldsType": "FieldsV1"}
    fields["fieldsV1"] = msgspec.Raw(extremes.nested(1200))

    async def create_deep(name):
        deep = pod(name, node="n1")
        deep["metadata"]["managedFields"] = [fields]
        await api.create(PODS, deep)
        async with api.stream("GET", PODS.path(f"default/{name}")) as body:
            assert (await body.read()).count(b'"f:a"') == 1200

    try:
        await create_deep("listed")
        await pipeline.start(kinds=CORE)
        await create_deep("watched")
        await pipeline.cached(POD, "default/watched")
        assert sorted(await pipeline.cache.keys(POD)) == ["default/listed", "default/watched"]
        assert_never_started_over(pipeline, *CORE)
    finally:  # The standard library, with which the cluster is wiped, cannot read them.
        await api.call("DELETE", PODS.collection("default"), {"gracePeriodSeconds": 0})


async def test_a_node_too_large_for_a_reply_hides_no_other(api, pipeline):
    for name in ("crowded", "plain"):
        await create(api, node(name))
    await pipeline.start(kinds=CORE)
    heard = await pipeline.listen("capacity.crowded")
    for index in range(3):
        wants = {f"{index}{name}": "1" for name in extremes.many_resources(3000)}
        await create(api, pod(f"p{index}", node="crowded", cpu="1", extended=wants))
    await eventually(lambda: heard and heard[-1]["requested"]["pods"] == 3)

    crowded, plain = (await pipeline.client.nodes(pods=True)).items
    assert (crowded.truncated, heard[-1]["truncated"], plain.truncated) == (True, True, False)
    assert crowded.requested["cpu"] == 3000


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(1, 12))]
)
async def test_extreme_objects_pass_through_everything(api, pipeline, seed):
    rng, names = random.Random(seed), ["n0", "n1", "n2"]
    await create(api, colocation())
    await create(api, node("plain", cpu="4", labels={"plain": "yes"}))
    await create(api, broadcastjob("everywhere", template=pod_spec(cpu="1n")))
    await pipeline.start(*CONTROLLERS)
    made = [extremes.extreme_node(rng, name) for name in names]
    made += [extremes.extreme_nrt(rng, name) for name in names]
    made += [nodemetric(name, system={"cpu": rng.choice(extremes.QUANTITIES)}) for name in names]
    made += [extremes.extreme_pod(rng, f"p{index}", names) for index in range(16)]
    for each in made:
        try:
            await create(api, each)
        except ApiError as error:
            if error.status not in (400, 413, 422, 500):  # Only the legal ones are our concern.
                raise
    live = {kind: await api.list(kind.resource) for kind in (POD, NODE, NRT)}
    assert len(live[POD]) > 8
    bound = {
        f"default/{each['metadata']['name']}" for each in live[POD] if "nodeName" in each["spec"]
    }

    async def all_are_there():
        listed = (await pipeline.client.nodes()).items
        assert len(listed) == len(live[NODE])
        assert len((await pipeline.client.topology()).items) == len(live[NRT])
        assert bound <= set(await pipeline.cache.keys(POD))
        assert sum(t.requested["pods"] for t in (await pipeline.cache.totals()).values()) == len(
            bound
        )

    await eventually(all_are_there)
    for controller in CONTROLLERS:
        await eventually(lambda: any(each.controller == controller for each in pipeline.outcomes))  # noqa: B023
        await pipeline.idle(controller)
    # The API server may refuse what an odd pod calls for. Our own code may not fail.
    errors = {each.error for each in pipeline.outcomes if each.error}
    assert not [each for each in errors if re.match(r"\w+Error\b", each)]

    for asks in ({"cpu": "1"}, {"cpu": "1", "memory": "1Gi", "guaranteed": True}):
        assert (await pipeline.client.estimate(one_more(**asks))).nodes["plain"] == 4
    await pipeline.client.estimate(one_more(cpu="1e1002", memory="1n"))
    items = (await pipeline.client.nodes(pods=True)).items
    total = usage.add_up("TOTAL", items)
    topology = (await pipeline.client.topology()).items
    status = await pipeline.status()
    placed = [(pipeline.cluster, each) for each in items]
    screens = [
        node_tables.nodes(placed, total, wide=True, totals=True),
        node_tables.pods(placed, total),
        *topology_command.overview(topology),
        *(part for each in topology for part in topology_command.detail(each)),
        status_command.render(status),
    ]
    assert all(line.isprintable() for screen in screens for line in str(screen).split("\n"))
    assert (status.ready, status.problems) == (True, [])
    assert_never_started_over(pipeline, *CORE, "nrt")
