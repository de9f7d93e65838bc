"""`query.estimate` on a running cache."""

import asyncio
import threading

import msgspec
import pytest

from schedbus.kinds import BUILTIN, NODE, POD, RESOURCEQUOTA
from schedbus.model.answers import Refusal
from schedbus.model.errors import InputError, NotReadyError
from schedbus.model.estimates import EstimateQuery
from schedbus.model.resources import NODES, PODS
from schedbus.scheduling.budget import OverBudgetError
from schedbus.scheduling.solve.estimate import estimate
from schedbus_cache import service
from schedbus_cache.slow_lane import SlowLane
from schedbus_sandbox.brokers import RedisServer
from tests.support.clusters import (
    HOST,
    aligned,
    apart,
    component,
    listening,
    resident,
    spread,
    term,
)
from tests.support.objects import create, node, pod, resourcequota
from tests.support.pipeline import Pipeline
from tests.support.waiting import eventually

PLAIN = EstimateQuery(components=(component(cpu="2", memory="1Gi", guaranteed=True),))
TWO_SPREADS = EstimateQuery(
    components=(component(topologySpreadConstraints=[spread("zone"), spread(HOST)]),)
)


async def answers(pipeline, query=PLAIN, **expected):
    async def check():
        try:
            answer = await pipeline.client.estimate(query)
        except NotReadyError as error:
            raise AssertionError(error) from None
        assert {name: getattr(answer, name) for name in expected} == expected

    await eventually(check)


async def test_answers_follow_the_cluster(api, pipeline):
    await pipeline.start()
    await answers(pipeline, replicas=0, exact=True, stale=False, cluster=pipeline.cluster)
    await create(api, resident("early", "a", cpu="3"))
    await pipeline.cached(POD, "default/early")
    await answers(pipeline, replicas=0, excluded={})
    await create(api, node("a"))
    await create(api, node("b"))
    await answers(pipeline, nodes={"a": 2, "b": 4})
    await api.patch(PODS, "default/early", {"status": {"phase": "Succeeded"}}, "status")
    await answers(pipeline, nodes={"a": 4, "b": 4})
    await api.patch(NODES, "a", {"spec": {"unschedulable": True}})
    await answers(pipeline, nodes={"b": 4}, excluded={"cordoned": 1})
    await create(api, resident("shy", "b", affinity=apart(term(HOST))))
    await answers(pipeline, excluded={"cordoned": 1, "anti-affinity of other pods": 1})
    await api.delete(PODS, "default/shy", gracePeriodSeconds=0)
    await api.delete(NODES, "a")
    await answers(pipeline, nodes={"b": 4}, excluded={})


async def test_pods_that_request_nothing_are_followed_too(api, pipeline):
    await create(api, node("a"))
    await create(api, resident("it", "a", labels={"app": "other"}))
    await pipeline.start()
    shy = EstimateQuery(components=(component(affinity=apart(term(HOST))),))
    port = EstimateQuery(components=(component(containers=[listening(80)]),))
    await answers(pipeline, shy, replicas=1)
    await api.patch(PODS, "default/it", {"metadata": {"labels": {"app": "web"}}})
    await answers(pipeline, shy, replicas=0)
    await answers(pipeline, port, replicas=1)
    await create(api, resident("listener", "a", containers=[listening(80)]))
    await answers(pipeline, port, excluded={"host port in use": 1})


async def test_what_is_left_of_a_kind_that_is_no_longer_watched_does_not_count(api, pipeline):
    await create(api, node("a"))
    await create(api, aligned("a", 3, 3))
    await create(api, resourcequota("team", {"pods": "1"}, used={"pods": "0"}))
    watcher = pipeline.run("watcher")
    pipeline.run("cache")
    await pipeline.synced()
    await answers(pipeline, replicas=1, fit_on_nodes=2, ignored=[])
    await watcher.stop()
    pipeline.run("watcher", kinds=tuple(BUILTIN.keys() - {"nrt", RESOURCEQUOTA.name}))
    ignored = [f"{kind} objects, which are not watched" for kind in ("nrt", "resourcequota")]
    await answers(pipeline, replicas=4, quota=None, ignored=ignored)


async def test_a_long_estimate_that_overlaps_an_equal_one_sees_what_came_between(
    api, pipeline, monkeypatch
):
    await create(api, node("a"))
    await pipeline.start()
    begun, go_on = threading.Event(), threading.Event()

    def held_up(query, cluster, budget):
        if threading.current_thread() is threading.main_thread():
            raise OverBudgetError
        begun.set()
        go_on.wait(60)
        return estimate(query, cluster)

    monkeypatch.setattr(service, "estimate_with_growth", held_up)
    asked = []
    run = SlowLane.run
    monkeypatch.setattr(SlowLane, "run", lambda *args: asked.append(args[2]) or run(*args))
    first = asyncio.create_task(pipeline.client.estimate(PLAIN))
    await eventually(begun.is_set)
    await create(api, resident("between", "a", cpu="2"))
    await pipeline.cached(POD, "default/between")
    before = len(asked)
    second = asyncio.create_task(pipeline.client.estimate(PLAIN))
    await eventually(lambda: len(asked) > before)
    go_on.set()
    assert (await second).replicas == 3
    assert (await first).replicas in (3, 4)  # A client that waits long asks again.


async def test_an_object_that_is_known_only_in_part_makes_answers_inexact(api, pipeline):
    await create(api, node("a", labels={f"label-{index}": "x" * 63 for index in range(14_000)}))
    await pipeline.start()
    doubt = "the node a is known only in part: see `schedbus status`"
    await answers(pipeline, replicas=4, exact=False, inexact=[doubt])


async def test_no_number_before_the_first_sync_or_without_redis(
    api, empty_plane, nats_server, tmp_path
):
    await create(api, node("a"))
    with RedisServer(tmp_path) as redis:
        async with Pipeline(empty_plane.kubeconfig, nats_server.url, redis.url, tmp_path) as made:
            made.run("cache")
            await eventually(lambda: is_answering(made))
            with pytest.raises(NotReadyError, match="pod is syncing"):
                await made.client.estimate(PLAIN)
            anyway = await made.client.estimate(msgspec.structs.replace(PLAIN, allow_stale=True))
            assert (anyway.stale, anyway.as_of) == (True, None)
            made.run("watcher")
            await made.synced()
            await answers(made, replicas=4)
            redis.kill()
            with pytest.raises(NotReadyError, match="Redis at"):
                await made.client.estimate(PLAIN)
            await api.delete(NODES, "a")
            await create(api, node("b", cpu="2"))
            redis.start()
            await answers(made, nodes={"b": 1}, excluded={})


async def is_answering(pipeline):
    return any(replica.service == "cache" for replica in (await pipeline.status()).replicas)


def asking(spec=b"{}", more=b""):
    return b'{"components":[{"template":{"spec":%s}}]%s}' % (spec, more)


def requesting(quantity):
    return asking(b'{"containers":[{"resources":{"requests":{"cpu":%s}}}]}' % quantity)


MALFORMED = [
    (b"", "missing required field `components`"),
    (b"cpu=2", "bad query"),
    (asking()[:-9], "bad query"),
    (b"[]", "Expected `object`"),
    (asking(more=b',"after":"\xff"'), "bad query"),
    (asking(more=b',"other":' + b"[" * 100_000), "bad query"),
    (b'{"components":[]}', "exactly one component"),
    (b'{"components":[{"replicas":99999999999999999999}]}', "replicas"),
    (asking(b'{"containers":7}'), "$.components[0].template.spec.containers"),
    (requesting(b'"two"'), "containers[0].resources.requests.cpu: 'two'"),
    (requesting(b'"1\\r\\n2"'), "is not a quantity"),
    (requesting(b"-1"), "must not be negative"),
    (requesting(b"1e999"), "bad query"),
    (requesting(b"null"), "bad query"),
    (asking(more=b',"selector":"a in ("'), "label selector"),
    (asking(more=b',"limit":-1'), "limit must be"),
    (asking(more=b',"after":"%s"' % (b"n" * 300_000)), "at most 262144 bytes"),
]


async def test_a_malformed_query_gets_an_error_reply_and_harms_nothing(api, pipeline):
    await create(api, node("a"))
    await pipeline.start()
    subject = pipeline.bus.subjects.query("estimate")
    for payload, cause in MALFORMED:
        reply = await pipeline.bus.request(subject, payload, 30)
        refusal = msgspec.json.decode(reply.data, type=Refusal)
        assert (refusal.code, reply.headers["Nats-Service-Error-Code"]) == (400, "400"), refusal
        assert cause in refusal.error
    await pipeline.bus.publish_all([(subject, asking())])  # With nowhere to reply to.
    assert (await pipeline.client.estimate(PLAIN)).replicas == 4
    assert not (await pipeline.status()).problems


async def start_with_two_zones(api, pipeline, pods):
    for name in "ab":
        await create(api, node(name, pods=pods, labels={"zone": name}))
    await pipeline.start()


async def test_a_long_estimate_gives_its_answer(api, pipeline):
    await start_with_two_zones(api, pipeline, pods=10_000)
    found = await asyncio.gather(*(pipeline.client.estimate(TWO_SPREADS) for _ in range(3)))
    assert [each.replicas for each in found] == [20_000] * 3


async def test_an_endless_estimate_holds_nothing_up_and_is_refused(api, pipeline, monkeypatch):
    monkeypatch.setattr("schedbus.scheduling.budget.MAX_STEPS", 10**12)
    await start_with_two_zones(api, pipeline, pods=10**9)
    subject = pipeline.bus.subjects.query("estimate")
    endless = asyncio.create_task(
        pipeline.bus.request(subject, msgspec.json.encode(TWO_SPREADS), 200)
    )
    await answers(pipeline, replicas=8)
    await create(api, node("c"))
    await pipeline.cached(NODE, "c")
    await answers(pipeline, replicas=12)
    assert not endless.done()
    endless.cancel()

    monkeypatch.setattr("schedbus.scheduling.budget.MAX_STEPS", 50_000)
    with pytest.raises(InputError, match="too much work"):
        await pipeline.client.estimate(msgspec.structs.replace(TWO_SPREADS, limit=1))


async def test_a_nominated_pod_holds_room_until_it_is_bound_or_gone(api, pipeline):
    await create(api, node("a"))
    await pipeline.start()
    waiting = pod("waiting", cpu="6")
    unschedulable = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    await create(
        api, waiting | {"status": {"nominatedNodeName": "a", "conditions": [unschedulable]}}
    )
    await answers(pipeline, replicas=1)
    await api.delete(PODS, "default/waiting", gracePeriodSeconds=0)
    await answers(pipeline, replicas=4)


async def test_watchers_announce_the_version_of_their_server(api, pipeline):
    await pipeline.start()

    async def announced():
        return {each.kubernetes_version for each in (await pipeline.status()).replicas} - {""}

    await eventually(announced)
    assert await announced() == {(await api.call("GET", "/version"))["gitVersion"]}
