"""A test for each promise in docs/architecture.md. tests/faults breaks things in more ways."""

import asyncio
import shutil
from dataclasses import replace

import pytest

from schedbus.bus.streams import Stream
from schedbus.control import Controller, on
from schedbus.control.writer import Writer
from schedbus.kinds import NODE, POD
from schedbus.kube import Api, ApiError
from schedbus.model.errors import NotReadyError, SchedbusError
from schedbus.model.resources import NODES, PODS
from schedbus.runtime.health import TaskHealth
from schedbus.runtime.patrol import Patrol
from schedbus.runtime.tasks import stop
from schedbus.store.throttle import Throttle
from schedbus_sandbox.brokers import NatsServer, RedisServer
from schedbus_watcher.service import reflector_of
from tests.support.objects import broadcastjob, container, create, node, pod, pod_spec
from tests.support.pipeline import Pipeline
from tests.support.streams import entries, events_in
from tests.support.waiting import eventually

CORE = ("pod", "node")


async def settles_on(pipeline, pods):
    """Until the stream, the cache and n1's totals all show these pods, with their millicores."""

    async def equal():
        try:
            (n1,) = (await pipeline.client.nodes(pods=True)).items
            events = await events_in(pipeline.bus, "pod")
        except SchedbusError as error:
            raise AssertionError(error) from None
        assert {each.name: each.request["cpu"] for each in n1.pods} == pods
        assert (n1.requested["cpu"], n1.requested["pods"]) == (sum(pods.values()), len(pods))
        assert {name for name, event in events.items() if event["views"]} == pods.keys()

    await eventually(equal)


async def remove(api, name):
    await api.delete(PODS, f"default/{name}", gracePeriodSeconds=0)


async def test_1_a_rolled_back_nats_and_an_emptied_redis_are_noticed(api, plane, tmp_path):
    await create(api, node("n1"))
    with NatsServer(tmp_path / "nats") as nats, RedisServer(tmp_path / "redis") as redis:
        given = {"kinds": CORE, "stale_after": 10}
        async with Pipeline(plane.kubeconfig, nats.url, redis.url, tmp_path, **given) as pipeline:
            await pipeline.start()
            await asyncio.to_thread(nats.stop)
            shutil.copytree(nats.data, tmp_path / "earlier")
            await asyncio.to_thread(nats.start)
            await create(api, pod("ghost", node="n1", cpu="1"))
            await settles_on(pipeline, {"ghost": 1000})

            # The new history outgrows the cache's checkpoint, so only the markers can tell.
            await pipeline.stop()
            await asyncio.to_thread(nats.stop)
            shutil.rmtree(nats.data)
            shutil.copytree(tmp_path / "earlier", nats.data)
            await asyncio.to_thread(nats.start)
            await remove(api, "ghost")
            count = (await pipeline.cache.checkpoint(POD)).sequence + 1
            pods = {f"p{index}": 100 for index in range(count)}
            for name in pods:
                await create(api, pod(name, node="n1", cpu="100m"))
            pipeline.run("watcher")

            async def republished():
                return len(await events_in(pipeline.bus, "pod")) == count

            await eventually(republished)
            pipeline.run("cache")
            await settles_on(pipeline, pods)

            await pipeline.store.command("FLUSHALL")
            await settles_on(pipeline, pods)


async def test_2_a_watcher_killed_in_a_burst_leaves_no_ghost(api, pipeline):
    await create(api, node("n1"))
    watcher = pipeline.spawn("watcher", kinds=CORE)
    cache = pipeline.run("cache", kinds=CORE)
    for index in range(40):
        await create(api, pod(f"p{index}", node="n1", cpu="10m"))
    await pipeline.cached(POD, "default/p39")
    await cache.stop()
    for index in range(30):
        await remove(api, f"p{index}")
        if index == 10:
            watcher.kill()
    pipeline.run("watcher", kinds=CORE)
    pipeline.run("cache", kinds=CORE)
    await settles_on(pipeline, {f"p{index}": 10 for index in range(30, 40)})


async def test_3_no_answer_and_no_reconcile_while_syncing_or_stale(api, pipeline):
    async def refused(why):
        try:
            await pipeline.client.nodes()
        except SchedbusError as error:
            return isinstance(error, NotReadyError) and why in str(error)
        return False

    async def reconcile(key, ctx):
        return None

    async def waiting(why):
        await eventually(lambda: refused(why))
        await eventually(lambda: why in reconciler.health.problems(pipeline.cluster).get("t", ""))
        assert (await pipeline.client.nodes(allow_stale=True)).stale

    await create(api, node("n1"))
    quick = {"kinds": CORE, "stale_after": 4}
    pipeline.run("cache", **quick)
    reconciler = pipeline.run("reconciler", Controller("t", [on(NODE)], reconcile), **quick)
    await pipeline.queue("t").add(["early"])
    await waiting("node is syncing")
    assert pipeline.outcomes == []

    watcher = pipeline.run("watcher", **quick)
    await eventually(lambda: len(pipeline.outcomes) == 2)
    await watcher.stop()
    await waiting("node is stale")


async def test_4_the_same_name_with_a_new_uid_is_another_object(api, pipeline):
    await create(api, node("n1"))
    old = await create(api, pod("web", node="n1", cpu="1"))
    await pipeline.start(kinds=CORE)
    await pipeline.services[0].stop()
    await remove(api, "web")
    new = await create(api, pod("web", node="n1", cpu="1"))
    heard = await pipeline.listen("pod.>")
    pipeline.run("watcher", kinds=CORE)
    await eventually(lambda: heard and heard[-1]["uid"] == new["metadata"]["uid"])
    uid = old["metadata"]["uid"]
    assert [(e["type"], e["uid"] == uid) for e in heard] == [("deleted", True), ("added", False)]
    await settles_on(pipeline, {"web": 1000})

    writer = Writer(api, Throttle(pipeline.store, 0, 1), dry_run=False)
    with pytest.raises(ApiError):
        await writer.patch(
            PODS, "default/web", {"metadata": {"labels": {"a": "b"}}}, uid=uid, diff={}
        )
    with pytest.raises(ApiError):
        await writer.delete(PODS, "default/web", uid=uid)
    assert await api.get(PODS, "default/web") == new


async def test_5_a_reconcile_sees_the_event_that_woke_it(api, pipeline):
    seen, triggered = [], []

    async def reconcile(key, ctx):
        seen.append((await ctx.cache.get(NODE, key)).metadata.labels.get("step"))

    def step(node):
        triggered.append(node.metadata.labels.get("step"))
        return triggered[-1]

    await create(api, node("n1", labels={"step": "1"}))
    await pipeline.start(Controller("t", [on(NODE, cares=step)], reconcile), kinds=CORE)
    await eventually(lambda: seen == ["1"])
    await pipeline.services[1].stop()
    await api.patch(NODES, "n1", {"metadata": {"labels": {"step": "2"}}})
    await eventually(lambda: "2" in triggered)
    # The queue is in order, so had n1 been woken, it would run before this key does.
    await pipeline.queue("t").add(["probe"])
    await eventually(lambda: any(outcome.key == "probe" for outcome in pipeline.outcomes))
    assert seen == ["1"]
    pipeline.run("cache", kinds=CORE)
    await eventually(lambda: seen == ["1", "2"])


async def test_6_a_deposed_watcher_cannot_bring_a_pod_back(api, proxy, pipeline):
    """It is held up between list and publish, and believes in its lease to the end."""
    await create(api, node("n1"))
    async with Api(str(proxy.kubeconfig)) as slow:
        gate = asyncio.Event()
        ghost = pod("ghost", node="n1", cpu="1")
        ghost["metadata"] |= {"uid": "gone", "resourceVersion": "1"}
        late = proxy.add(
            "GET", "/pods", watch=True, gate=gate, inject={"type": "ADDED", "object": ghost}
        )
        settings = replace(pipeline.settings, stale_after=3600)
        never_run = Patrol(None, 2)
        frozen = reflector_of(POD, slow, pipeline.bus, settings, never_run)
        task = asyncio.create_task(frozen.run(TaskHealth("frozen")))
        try:
            await eventually(lambda: late.hits)
            await pipeline.start(kinds=CORE)
            gate.set()
            with pytest.raises(SchedbusError, match="wrong last"):
                await asyncio.wait_for(task, 30)
        finally:
            await stop(task)
    assert await events_in(pipeline.bus, "pod") == {}


async def test_7_only_scheduling_facts_leave_the_watcher(api, pipeline):
    secret = "hunter2"
    main = container(
        cpu="1", command=[secret], args=[secret], env=[{"name": "A", "value": secret}], image=secret
    )
    private = {"containers": [main], "volumes": [{"name": "v", "secret": {"secretName": secret}}]}
    notes = {"kubectl.kubernetes.io/last-applied-configuration": secret}
    job = broadcastjob("job", template=pod_spec(**private))
    job["spec"]["template"]["metadata"] = {"annotations": notes}
    heard = await pipeline.listen(">")
    services = [pipeline.spawn(name, log_level="debug") for name in ("watcher", "cache")]
    await create(api, node("n1", annotations=notes))
    await create(api, job)
    await create(api, pod("web", node="n1", annotations=notes, **private))
    await pipeline.synced()
    await settles_on(pipeline, {"web": 1000})
    await eventually(lambda: any(each.get("kind") == "broadcastjob" for each in heard))

    kinds = ("pod", "node", "broadcastjob")
    stored = [await entries(Stream(pipeline.bus, kind)) for kind in kinds]
    cached = [
        await pipeline.store.command("HVALS", pipeline.store.key(k, "objects")) for k in kinds
    ]
    everything = repr([heard, stored, cached, [each.output() for each in services]])
    assert "web" in everything
    assert secret not in everything
    assert "managedFields" not in everything


async def test_8_one_oversized_object_delays_no_other(api, pipeline):
    await create(api, node("n1"))
    await pipeline.start(kinds=CORE)
    tolerations = [{"key": f"example.com/{n:063}", "operator": "Exists"} for n in range(11_000)]
    await create(api, pod("huge", node="n1", cpu="1", tolerations=tolerations))
    await create(api, pod("next", node="n1", cpu="2"))
    await settles_on(pipeline, {"huge": 1000, "next": 2000})

    async def shown():
        stubs = (await pipeline.status()).kinds[0].stubs
        assert stubs.get("default/huge", "").startswith("too large")

    await eventually(shown)
    assert (await pipeline.command("verify")).code == 0


async def test_8_failing_keys_delay_no_other_and_show_their_cause(api, pipeline):
    class BusyError(SchedbusError):
        retry_after = 600

    async def reconcile(key, ctx):
        if key != "healthy":
            raise BusyError(f"{key} is busy")

    await pipeline.start(Controller("t", [on(NODE)], reconcile), kinds=CORE, workers=10)
    await pipeline.queue("t").add([f"bad{index}" for index in range(10)])
    await eventually(lambda: len(pipeline.outcomes) == 10)
    await create(api, node("healthy"))
    await eventually(lambda: pipeline.outcomes[-1].key == "healthy")
    status = await pipeline.queue("t").status()
    assert (status.delayed, status.failing[0].error) == (10, "bad0 is busy")
