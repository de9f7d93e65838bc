"""The watcher behind a proxy that misbehaves."""

import asyncio
import time
from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from schedbus.kinds import NODE, NRT, POD
from schedbus.kube.watch import Collection
from schedbus.model.errors import NotReadyError
from schedbus.model.resources import PODS
from tests.support.objects import create, node, nrt, pod
from tests.support.proxy import failure
from tests.support.waiting import eventually

CORE = ("pod", "node")


def lists(proxy, path="/pods"):
    return [each for each in proxy.seen("GET", path, watch=False) if each.full_list]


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
    "fault", [{"status": 200, "page": ""}, {"swallow": True}], ids=["at once", "on time"]
)
async def test_watches_that_end_empty_never_vouch_for_old_totals(api, proxy, pipeline, fault):
    await create(api, node("n1"))
    rule = proxy.add("GET", "/pods", watch=True, **fault)
    await pipeline.start(kinds=CORE, kubeconfig=proxy.kubeconfig, stale_after=3)
    await create(api, pod("meanwhile", node="n1"))
    added_at = datetime.now(UTC)

    async def counted_or_refused():
        try:
            answer = await pipeline.client.nodes()
        except NotReadyError:
            return datetime.now(UTC) - added_at > timedelta(seconds=3)
        counted = answer.items[0].requested["pods"] == 1
        if not counted and answer.as_of > added_at:
            pytest.fail("the old totals were confirmed")
        return counted

    await eventually(counted_or_refused)
    proxy.rules.remove(rule)
    await pipeline.cached(POD, "default/meanwhile")


async def test_a_large_quiet_kind_is_confirmed_from_metadata_alone(api, proxy, pipeline):
    await asyncio.gather(*(create(api, node(f"n{index}")) for index in range(60)))
    await pipeline.start(kinds=CORE, kubeconfig=proxy.kubeconfig, stale_after=4)
    await create(api, pod("moves-the-version"))
    moved_at = datetime.now(UTC)

    async def confirmed():
        assert (await pipeline.cache.checkpoint(NODE)).confirmed_at > moved_at

    await eventually(confirmed)
    assert len(lists(proxy, "/nodes")) == 1
    page = await Collection(api, NODE.path).probe(1)
    assert page.metadata.remaining_item_count == 59
    assert "status" not in msgspec.json.decode(page.items[0])


@pytest.mark.long
async def test_a_large_quiet_kind_is_confirmed_by_bookmarks(api, proxy, pipeline):
    await asyncio.gather(*(create(api, node(f"n{index}")) for index in range(60)))
    await pipeline.start(kinds=CORE, kubeconfig=proxy.kubeconfig)
    await create(api, pod("moves-the-version"))
    later = datetime.now(UTC) + timedelta(seconds=40)

    async def confirmed():
        assert (await pipeline.cache.checkpoint(NODE)).confirmed_at > later

    await eventually(confirmed, timeout=120, interval=1)
    assert {each.query["limit"] for each in proxy.seen(path="/nodes") if each.probe} == {"1"}


async def test_a_throttled_page_is_asked_for_again(api, proxy, pipeline, monkeypatch):
    monkeypatch.setattr("schedbus.kube.watch._PAGE_SIZE", 2)
    for name in "abc":
        await create(api, pod(name, node="n1"))
    proxy.add("GET", "/pods", when=lambda each: "continue" in each.query, status=429, times=1)
    await pipeline.start(kinds=CORE, kubeconfig=proxy.kubeconfig)
    asked = [("continue" in each.query, each.status) for each in lists(proxy)]
    assert asked == [(False, 200), (True, 429), (True, 200)]
    assert len(await pipeline.cache.keys(POD)) == 3


async def test_queued_probes_cost_no_relist(proxy, pipeline):
    """Each waits longer than a sixth of --stale-after, as 12 s does by default."""
    slow = proxy.add("GET", "/pods", when=lambda each: each.probe, delay=2.2, times=2)
    await pipeline.start(kinds=CORE, kubeconfig=proxy.kubeconfig, stale_after=5)
    await eventually(lambda: sum(e.probe and e.status == 200 for e in proxy.seen(path="/pods")) > 2)
    assert (slow.hits, len(lists(proxy))) == (2, 1)


async def test_relists_in_a_row_are_spaced_out(proxy, pipeline):
    proxy.add("GET", "/pods", watch=True, status=410)
    pipeline.run("watcher", kinds=("pod",), kubeconfig=proxy.kubeconfig)
    await eventually(lambda: len(lists(proxy)) > 3)
    _, second, third, fourth, *_ = (each.time for each in lists(proxy))
    assert third - second >= 0.99
    assert fourth - third >= 1.99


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
