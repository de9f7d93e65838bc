"""The watcher behind a proxy that misbehaves."""

import asyncio
import time

import pytest

from schedbus.kinds import NRT, POD
from schedbus.model.resources import PODS
from tests.support.objects import create, nrt, pod
from tests.support.proxy import failure
from tests.support.waiting import eventually

CORE = ("pod", "node")


def lists(proxy, path="/pods"):
    return [each for each in proxy.seen("GET", path, watch=False) if each.query["limit"] != "1"]


async def watching(proxy, path="/pods"):
    return (await eventually(lambda: proxy.open_watches(path)))[-1]


async def test_a_watch_cut_in_mid_line_resumes_without_a_relist(api, proxy, pipeline):
    await pipeline.start(kinds=CORE, kubeconfig=proxy.kubeconfig)
    await (await watching(proxy)).cut()
    await create(api, pod("after", node="n1"))
    await pipeline.cached(POD, "default/after")
    assert len(lists(proxy)) == 1


async def test_a_silent_watch_shows_as_stale_and_is_replaced(api, proxy, pipeline):
    await pipeline.start(kinds=CORE, kubeconfig=proxy.kubeconfig, stale_after=3)
    silence = proxy.add("GET", "/pods", watch=True, silent=True)
    for watch in proxy.open_watches("/pods"):
        watch.silence()
    await create(api, pod("meanwhile", node="n1"))

    async def stale():
        status = (await pipeline.command("status", "-o", "json", stale_after=3)).json
        assert status["kinds"][0]["state"] == "stale"
        assert any("watcher" in each and "pods" in each for each in status["problems"])

    await eventually(stale)
    proxy.rules.remove(silence)
    await pipeline.cached(POD, "default/meanwhile")
    assert len(lists(proxy)) == 1


@pytest.mark.parametrize(
    "gone",
    [
        pytest.param({"status": 410}, id="as a status"),
        pytest.param({"inject": {"type": "ERROR", "object": failure(410, "old")}}, id="in a 200"),
    ],
)
async def test_an_expired_version_means_a_relist_and_the_missed_delete(api, proxy, pipeline, gone):
    await create(api, pod("doomed", node="n1"))
    await pipeline.start(kinds=CORE, kubeconfig=proxy.kubeconfig)
    heard, gate = await pipeline.listen("pod.deleted.>"), asyncio.Event()
    watch = await watching(proxy)
    expiry = proxy.add("GET", "/pods", watch=True, gate=gate, times=1, **gone)
    watch.reset()
    await eventually(lambda: expiry.hits)
    await api.delete(PODS, "default/doomed", gracePeriodSeconds=0)
    gate.set()
    await eventually(lambda: heard)
    assert (heard[0]["name"], heard[0].get("missed")) == ("doomed", True)
    assert len(lists(proxy)) == 2


@pytest.mark.parametrize(
    "fault", [{"status": 429}, {"status": 403}, {"status": 404}, {"reset": True}], ids=str
)
async def test_a_failing_watch_is_named_and_holds_up_no_other(api, proxy, pipeline, fault):
    rule = proxy.add("GET", "noderesourcetopologies", watch=True, **fault)
    await pipeline.start(kinds=(*CORE, "nrt"), kubeconfig=proxy.kubeconfig)
    health = pipeline.services[0].health
    await eventually(lambda: rule.hits > 1 and list(health.problems(pipeline.cluster)) == ["nrt"])
    await create(api, pod("web", node="n1"))
    await pipeline.cached(POD, "default/web")

    proxy.rules.remove(rule)
    await create(api, nrt("n1"))
    await pipeline.cached(NRT, "n1")
    await eventually(lambda: health.problems() == {})


async def test_retry_after_is_honoured(proxy, pipeline):
    asked = []
    when = lambda _: not asked.append(time.monotonic())  # noqa: E731
    proxy.add("GET", "/pods", watch=True, when=when, status=429, retry_after=1)
    pipeline.run("watcher", kinds=("pod",), kubeconfig=proxy.kubeconfig)
    await eventually(lambda: len(asked) > 1)
    assert asked[1] - asked[0] >= 0.99


async def test_a_watch_from_the_future_starts_over(api, proxy, pipeline):
    await pipeline.start(kinds=CORE, kubeconfig=proxy.kubeconfig, stale_after=6)
    future = {"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": str(10**12)}}}
    proxy.add("GET", "/pods", watch=True, times=1, inject=future)
    await eventually(lambda: len(lists(proxy)) > 1)
    await create(api, pod("after", node="n1"))
    await pipeline.cached(POD, "default/after")


async def test_an_event_costs_no_api_call(api, proxy, pipeline):
    await pipeline.start(kinds=CORE, kubeconfig=proxy.kubeconfig)
    for index in range(20):
        await create(api, pod(f"p{index}", node="n1"))
        await api.delete(PODS, f"default/p{index}", gracePeriodSeconds=0)
    await create(api, pod("last", node="n1"))
    await pipeline.cached(POD, "default/last")
    assert len(lists(proxy)) == 1
    assert proxy.seen(path="/pods/") == []


@pytest.mark.long
@pytest.mark.timeout(600)
async def test_a_watch_can_stay_open_for_over_300_seconds(api, proxy, pipeline):
    await pipeline.start(kinds=CORE, kubeconfig=proxy.kubeconfig, stale_after=960)
    first = await watching(proxy)
    assert first.request.query["timeoutSeconds"] == "320"
    await eventually(lambda: first not in proxy.watches, timeout=400, interval=1)
    await create(api, pod("after", node="n1"))
    await pipeline.cached(POD, "default/after")
    assert len(lists(proxy)) == 1
    assert proxy.seen("GET", "/pods", watch=True)[1].query["timeoutSeconds"] == "320"
