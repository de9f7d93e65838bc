"""The controller runtime, driving small controllers on the real servers."""

import asyncio
from datetime import timedelta

from schedbus.control import Controller, TerminalError, on
from schedbus.kinds import NODE
from schedbus.model.resources import NODES
from tests.support.objects import create, node
from tests.support.waiting import eventually

CORE = ("pod", "node")


def controller(reconcile, **options):
    colour = on(NODE, cares=lambda node: node.metadata.labels.get("colour"))
    return Controller("test", [colour], reconcile, **options)


async def nothing(key, ctx):
    return None


async def label(api, name, **labels):
    await api.patch(NODES, name, {"metadata": {"labels": labels}})


def keys(pipeline):
    return [outcome.key for outcome in pipeline.outcomes]


async def test_only_what_a_trigger_cares_about_wakes_a_key(api, pipeline):
    await create(api, node("a"))
    await pipeline.start(controller(nothing), kinds=CORE, workers=1)
    await eventually(lambda: keys(pipeline) == ["a"])
    await label(api, "a", size="large")
    await create(api, node("b"))
    await eventually(lambda: "b" in keys(pipeline))
    await label(api, "a", colour="red")
    await eventually(lambda: len(pipeline.outcomes) == 3)
    await api.delete(NODES, "b")
    await eventually(lambda: keys(pipeline) == ["a", "b", "a", "b"])


async def test_each_way_for_a_reconcile_to_end(api, pipeline):
    endings = [KeyError("bug"), TimeoutError(), timedelta(milliseconds=1), TerminalError("stop")]

    async def reconcile(key, ctx):
        if isinstance(ending := endings.pop(0), Exception):
            raise ending
        return ending

    await create(api, node("a"))
    await pipeline.start(controller(reconcile), kinds=CORE)
    await eventually(lambda: len(pipeline.outcomes) == 4)
    assert [(o.result, o.attempt, o.delay, o.error) for o in pipeline.outcomes] == [
        ("error", 1, 0.005, "KeyError: 'bug'"),
        ("error", 2, 0.01, "TimeoutError"),
        ("requeue_after", 3, 0.001, None),
        ("terminal", 1, None, "stop"),
    ]
    endings.append(None)
    shown = await pipeline.command("queue", "-o", "json")
    assert shown.json["items"][0]["failing"] == [
        {"key": "a", "attempts": 1, "error": "stop", "retryAt": None}
    ]
    assert (await pipeline.command("queue", "retry")).out == "test: queued 1 key\n"
    await eventually(lambda: pipeline.outcomes[-1].result == "success")


async def test_a_429_sets_the_retry_and_reaches_the_outcome(api, proxy, pipeline):
    async def reconcile(key, ctx):
        await ctx.api.get(NODES, key)

    await create(api, node("a"))
    proxy.add("GET", "/nodes/a", status=429, retry_after=1, times=1)
    await pipeline.start(controller(reconcile), kinds=CORE, kubeconfig=proxy.kubeconfig)
    await eventually(lambda: len(pipeline.outcomes) == 2)
    assert [(o.result, o.delay) for o in pipeline.outcomes] == [("error", 1), ("success", None)]


async def test_every_key_is_woken_again_by_the_resync(api, pipeline):
    async def remembered(ctx):
        return ["long-gone"]

    await create(api, node("a"))
    await pipeline.start(controller(nothing, remembered_keys=remembered), kinds=CORE, resync=1)
    await eventually(lambda: min(map(keys(pipeline).count, ("a", "long-gone"))) > 1)


async def test_after_a_restart_what_changed_meanwhile_goes_first(api, pipeline):
    for name in "abcdef":
        await create(api, node(name))
    await pipeline.start(controller(nothing), kinds=CORE)
    await eventually(lambda: len(pipeline.outcomes) == 6)
    await pipeline.services[-1].stop()
    await label(api, "e", colour="red")
    await pipeline.cached(NODE, "e", lambda node: "colour" in node.metadata.labels)

    pipeline.run("reconciler", controller(nothing), workers=0)

    async def queued():
        status = await pipeline.queue("test").status()
        assert (status.ready, status.resync) == (6, 5)

    await eventually(queued)


async def test_a_stopping_replica_hands_its_keys_over_at_once(api, pipeline):
    started = asyncio.Event()

    async def hang(key, ctx):
        started.set()
        await asyncio.Future()

    await create(api, node("a"))
    await pipeline.start(controller(hang), kinds=CORE, key_lease=600)
    await started.wait()
    await pipeline.services[-1].stop()
    status = await pipeline.queue("test").status()
    assert (status.ready, status.running) == (1, 0)


async def test_a_slow_reconcile_keeps_its_key(api, pipeline):
    running, release = [], asyncio.Event()

    async def slow(key, ctx):
        running.append(key)
        await release.wait()

    async def lease():
        return await pipeline.store.command("ZSCORE", pipeline.store.key("queue:test:running"), "a")

    async def renewed():
        return await lease() > first

    await create(api, node("a"))
    await pipeline.start(controller(slow), kinds=CORE)
    first = await eventually(lease)
    await eventually(renewed)
    release.set()
    await eventually(lambda: pipeline.outcomes)
    assert running == ["a"]


async def test_a_trigger_that_fails_on_one_object_spares_the_others(api, pipeline):
    for name, labels in (("a", {"n": "1"}), ("bad", {}), ("c", {"n": "2"})):
        await create(api, node(name, labels=labels))
    picky = on(NODE, cares=lambda node: node.metadata.labels["n"])
    await pipeline.start(Controller("test", [picky], nothing), kinds=CORE)
    await eventually(lambda: sorted(keys(pipeline)) == ["a", "c"])
