"""An API server that refuses or loses writes, a cache that lags, and jobs that are wrong."""

import asyncio
import json
from functools import partial
from itertools import pairwise

import pytest

from schedbus.bus.reader import read
from schedbus.bus.streams import Stream
from schedbus.kinds import NODE
from schedbus.model.meta import ObjectMeta
from schedbus.model.resources import BROADCASTJOBS, PODS
from schedbus_reconciler.broadcastjob.pods import pod_name
from tests.broadcastjob.site import KINDS, NAME, Job
from tests.broadcastjob.values import requiring
from tests.support.objects import broadcastjob, container, create, node, pod, pod_spec
from tests.support.waiting import eventually

SECRET = "hunter2"


@pytest.fixture
def start(site):
    """These tests need no scheduler."""
    return partial(site.start, assign_bcj_pods_by_scheduler=False)


def creates(proxy):
    return proxy.seen("POST", "/pods$")


def targets(requests):
    return "".join(request.json["spec"]["nodeName"] for request in requests)


def silence(proxy, path):
    """Make the watcher, if it is behind the proxy, hear no more of a kind."""
    proxy.add("GET", path, watch=True, silent=True)
    for watch in proxy.open_watches(path):
        watch.silence()


async def start_with_watcher_behind(proxy, site, nodes):
    await asyncio.gather(*(create(site.api, node(name)) for name in nodes))
    await site.pipeline.start(kinds=KINDS, kubeconfig=proxy.kubeconfig)
    await eventually(lambda: len(proxy.open_watches()) == len(KINDS))
    site.run(assign_bcj_pods_by_scheduler=False)


async def test_refused_creates_count_as_nothing_and_back_off(site, proxy, start, node_agents):
    await node_agents()
    await start("abc")
    refusal = proxy.add("POST", "/pods$", status=403, message="exceeded quota: compute")
    job = await site.submit(parallelism=2)

    await eventually(lambda: refusal.hits >= 7)
    await job.reaches(phase="running", desired=3, active=0)
    assert "exceeded quota" in (await site.failing(job.key)).error
    assert "exceeded quota" in (await job.told("FailedCreate"))[0]["message"]
    failures = [each for each in site.pipeline.outcomes if each.result == "error"]
    assert len(creates(proxy)) <= failures[-1].attempt + 2, "slow start risks one pod a pass"
    assert all(one.delay < other.delay for one, other in pairwise(failures))

    proxy.rules.remove(refusal)
    await job.reaches(phase="completed", succeeded=3)


async def test_a_node_whose_pod_is_refused_holds_up_no_other(site, proxy, start):
    await start("abc")
    proxy.add("POST", "/pods$", status=403, when=lambda request: targets([request]) == "a")
    job = await site.submit(parallelism=2)
    await job.runs_on("bc")


async def test_a_deadline_is_kept_while_creates_back_off(site, proxy, start):
    await start("a")
    proxy.add("POST", "/pods$", status=403)
    job = await site.submit(completionPolicy={"activeDeadlineSeconds": 600})
    await job.reaches(phase="running")
    for _ in range(20):
        await job.pass_again()

    # By its twentieth failure, a key's backoff alone would be 1,000 s.
    late = await eventually(lambda: [each for each in site.pipeline.outcomes if each.attempt >= 20])
    assert all(each.result == "error" and 300 < each.delay <= 600 for each in late)


async def test_a_lost_reply_makes_no_second_pod(site, proxy, start):
    await start("abc")
    proxy.add("POST", "/pods$", lose_reply=True, times=1)
    job = await site.submit(parallelism=2)
    await job.reaches(active=2)
    await job.pass_again()
    await job.runs_on("ab")
    assert targets(creates(proxy)) == "ab"


async def test_a_create_that_timed_out_keeps_its_place_until_it_lands(site, proxy, start):
    await start("mn")
    timeout = proxy.add("POST", "/pods$", status=504)
    job = await site.submit(parallelism=1)
    await eventually(lambda: timeout.hits)
    await site.add_node("a")
    await job.reaches(desired=3, active=0)
    await job.pass_again()
    assert set(targets(creates(proxy))) == {"m"}

    await site.api.create(PODS, creates(proxy)[0].json)
    proxy.rules.remove(timeout)

    await job.reaches(active=1)
    await job.pass_again()
    await job.runs_on("m")


async def test_a_worker_that_comes_late_meets_already_exists(site, proxy, start):
    await start("ab")
    late = proxy.add("POST", "/pods$", gate=asyncio.Event(), times=1)
    job = await site.submit(parallelism=1)
    await eventually(lambda: late.hits)
    await site.api.create(PODS, creates(proxy)[0].json)

    late.gate.set()

    await job.reaches(active=1)
    await job.pass_again()
    await job.runs_on("a")
    assert [each.status for each in creates(proxy)] == [409]
    assert not [each.error for each in site.pipeline.outcomes if each.error]


async def test_parallelism_holds_while_the_cache_lags_even_if_the_notes_are_lost(site, proxy):
    await start_with_watcher_behind(proxy, site, "mno")
    silence(proxy, "/pods$")
    job = await site.submit(parallelism=2)
    await job.runs_on("mn")

    # Each new node comes first in line, so only the count of pods keeps it waiting.
    await site.add_node("b")
    await job.reaches(desired=4, active=2)
    await site.pipeline.idle(NAME)
    assert await site.pipeline.memory(NAME).delete(job.key)
    await site.add_node("a")
    await job.reaches(desired=5, active=2)
    await job.runs_on("mn")

    # The cache never shows this pod, so its expectation has to expire.
    await job.remove_pod("m")
    await job.runs_on("an")


async def test_a_pod_is_not_deleted_on_the_caches_word_alone(site, proxy):
    await start_with_watcher_behind(proxy, site, "a")
    silence(proxy, "/nodes$")
    await create(site.api, node("new"))
    job = await site.submit()
    await job.add_foreign_pod("sweep-x7k2p", on="new")
    await job.add_foreign_pod("sweep-q9z4m", on="gone")

    await job.runs_on(["a", "new"], leaving=["gone"])
    await job.pass_again()

    assert await site.pipeline.cache.get(NODE, "new") is None
    await job.runs_on(["a", "new"], leaving=["gone"])


async def test_failed_status_writes_and_ttl_deletes_are_retried(site, proxy, start):
    await start("a")
    status = proxy.add("PATCH", "/broadcastjobs/sweep/status", status=500, times=3)
    delete = proxy.add("DELETE", "/broadcastjobs/sweep", status=500, times=3)
    job = await site.submit(completionPolicy={"ttlSecondsAfterFinished": 0})
    await job.reaches(phase="running", active=1)
    await job.end("a")
    await eventually(job.is_gone)
    assert (status.hits, delete.hits, len(creates(proxy))) == (3, 3, 1)


async def test_events_that_cannot_be_written_fail_nothing(site, proxy, start):
    await start("a")
    refusal = proxy.add("POST", "/events$", status=403)
    job = await site.submit()
    await job.end("a")
    await job.reaches(phase="completed")
    assert refusal.hits
    assert not [each.error for each in site.pipeline.outcomes if each.error]


async def test_a_strangers_pod_under_our_name_is_reported_and_left_alone(site, start):
    await start("ab")
    job = await site.submit(paused=True)
    name = pod_name(ObjectMeta(name=job.name, uid=job.uid), "a")
    await create(site.api, pod(name))
    await job.edit(paused=False)
    await job.runs_on("b")
    assert f"default/{name} is in the way" in (await site.failing(job.key)).error


WRONG = {
    "policy": ({"failurePolicy": {"type": "Retry"}}, "InvalidSpec", "spec.failurePolicy.type"),
    "negative": ({"parallelism": -1}, "InvalidSpec", "spec.parallelism"),
    "quantity": ({"template": pod_spec(cpu="lots")}, "InvalidSpec", "resources.requests.cpu"),
    "unreadable": ({"template": pod_spec(tolerations="all")}, "InvalidSpec", "spec.tolerations"),
    "operator": (
        {"template": pod_spec(affinity=requiring({"key": "k", "operator": "Equals"}))},
        "InvalidSpec",
        "matchExpressions[0].operator",
    ),
    "no-image": (
        {"template": pod_spec(containers=[{"name": "main"}])},
        "FailedCreate",
        "spec.template.spec.containers[0].image",
    ),
    "unquoted": (
        {"template": pod_spec(containers=[container(env=[{"name": "N", "value": 1}])])},
        "FailedCreate",
        "spec.template.spec.containers.env.value",
    ),
}


async def test_invalid_jobs_name_their_field_hold_up_no_other_and_run_once_mended(site, start):
    await start("a")
    jobs = {name: await site.submit(name, **spec) for name, (spec, _, _) in WRONG.items()}
    healthy = await site.submit("healthy")
    await site.add_node("b")
    await healthy.runs_on("ab")

    for name, (_, reason, field) in WRONG.items():
        [event, *others] = await jobs[name].told(reason)
        assert (event["type"], field in event["message"]) == ("Warning", True), event["message"]
        assert reason == "FailedCreate" or not others
        assert field in (await site.failing(jobs[name].key)).error
        assert not await jobs[name].pods()

    mended = [{"op": "replace", "path": "/spec", "value": healthy.manifest["spec"]}]
    for job in jobs.values():
        await site.api.patch(BROADCASTJOBS, job.key, mended, "", "application/json-patch+json")
    for job in jobs.values():
        await job.runs_on("ab")


async def test_a_template_with_empty_yaml_fields_runs(site, start):
    await start("a")
    manifest = broadcastjob("sweep", template=pod_spec(containers=[container(resources=None)]))
    manifest["spec"]["template"]["metadata"] = {"creationTimestamp": None, "labels": None}
    job = Job(site, await create(site.api, manifest))
    await job.runs_on("a")
    await site.add_node("b")
    await job.runs_on("ab")


async def test_a_dry_run_reports_its_writes_and_makes_none(site, proxy, start):
    await start("abc", dry_run=True)
    job = await site.submit(parallelism=2)

    outcome = await eventually(lambda: next(iter(site.pipeline.outcomes), None))
    await site.pipeline.idle(NAME, dry_run=True)

    *pods, status = outcome.actions
    assert (outcome.dry_run, outcome.result) == (True, "success")
    assert [(each.verb, each.kind, each.diff) for each in pods] == [
        ("create", "Pod", {"node": (None, name)}) for name in "ab"
    ]
    assert (status.verb, status.key) == ("patch", job.key)
    assert status.diff["status.phase"] == (None, "running")
    assert proxy.writes == []
    assert await site.pipeline.memory(NAME).fields() == []


async def test_env_and_commands_reach_the_pods_and_nothing_else(site, proxy, start, capfd, caplog):
    heard = await site.pipeline.listen(">")
    await start("ab")
    verdict = f'admission webhook "guard" denied the request: {SECRET} is weak'
    proxy.add("POST", "/pods$", status=403, message=verdict, times=1)
    private = container(command=[SECRET], args=[SECRET], env=[{"name": "PASS", "value": SECRET}])
    manifest = broadcastjob("sweep", template=pod_spec(containers=[private]))
    manifest["spec"]["template"]["metadata"] = {"annotations": {"note": SECRET}}
    job = Job(site, await create(site.api, manifest))
    pods = await job.runs_on("ab")
    # Only now, or its pod could be the one to meet the webhook.
    refused = await site.submit("refused", template=pod_spec(containers=[private], hostname="_"))

    await job.end("ab")
    await job.reaches(phase="completed")
    await site.failing(refused.key)

    assert pods["a"]["spec"]["containers"][0]["env"] == private["env"]
    assert SECRET in (await job.told("FailedCreate"))[0]["message"]
    outlets = {
        "live subjects": json.dumps(heard),
        "streams": await stream_contents(site.pipeline),
        "Redis": await redis_contents(site.pipeline.store),
        "logs": "".join([*capfd.readouterr(), caplog.text]),
    }
    for name, text in outlets.items():
        assert "sweep" in text, name
        assert SECRET not in text, name


async def stream_contents(pipeline):
    found = []
    for kind in KINDS:
        stream = Stream(pipeline.bus, kind)
        last, reached = (await stream.info()).state.last_seq, 0
        async with read(stream) as reader:
            while reached < last:
                for entry in await anext(reader):
                    found.append(bytes(entry.data).decode())
                    reached = entry.sequence
    return "".join(found)


async def redis_contents(store):
    readers = {b"hash": ("HGETALL",), b"string": ("GET",), b"zset": ("ZRANGE", 0, -1)}
    found = []
    for key in await store.command("KEYS", store.key("*")):
        if reader := readers.get(await store.command("TYPE", key)):
            found.append(await store.command(reader[0], key, *reader[1:]))
    return repr(found)
