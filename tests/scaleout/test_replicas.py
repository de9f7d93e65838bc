"""Several replicas of each service."""

import json
import signal
import time
from collections import Counter
from dataclasses import replace

import pytest

from schedbus.client import Client
from schedbus.kinds import BUILTIN
from schedbus.model.resources import PODGROUPS
from schedbus_sandbox.control_plane import ControlPlane
from tests.support.objects import create, node, pod
from tests.support.pipeline import Pipeline
from tests.support.waiting import eventually

FEW = ("pod", "node")


async def spread(pipeline, service, replicas):
    """Wait until those replicas hold each duty once, and evenly. Returns each duty's holder."""

    async def even():
        found = [each for each in (await pipeline.status()).replicas if each.service == service]
        assert {each.id for each in found} == {each.health.replica for each in replicas}
        assert sorted(duty for each in found for duty in each.holds) == sorted(found[0].offers)
        loads = [len(each.holds) for each in found]
        assert max(loads) - min(loads) <= 1
        return {duty: each.id for each in found for duty in each.holds}

    return await eventually(even)


@pytest.mark.parametrize("service", ["watcher", "cache"])
async def test_kinds_are_spread_as_replicas_come_and_go(pipeline, service):
    pipeline.run("cache" if service == "watcher" else "watcher")
    replicas = [pipeline.run(service) for _ in range(2)]
    await spread(pipeline, service, replicas)

    replicas.append(pipeline.run(service))
    await spread(pipeline, service, replicas)

    await replicas.pop(0).stop()
    holders = await spread(pipeline, service, replicas)
    await pipeline.synced()
    shown = {each.kind: getattr(each, service) for each in (await pipeline.status()).kinds}
    assert shown == {kind: holders[kind] for kind in BUILTIN}


@pytest.mark.parametrize(("how", "most"), [(signal.SIGTERM, 1), (signal.SIGKILL, 9)], ids=str)
async def test_a_lease_changes_hands(pipeline, how, most):
    """Time is counted in the heir's announcements, one a second, which a busy machine slows too."""
    heard = []
    subject = pipeline.bus.subjects.control("replicas")
    async with pipeline.bus.subscription(subject, lambda _, data: heard.append(json.loads(data))):
        victim = pipeline.spawn("watcher", kinds=FEW)
        await eventually(lambda: any(len(each["holds"]) == 2 for each in heard))
        heir = pipeline.run("watcher", kinds=FEW).health.replica

        def holding(count):
            return bool(heard) and (heard[-1]["id"], len(heard[-1]["holds"])) == (heir, count)

        await eventually(lambda: holding(1))
        victim.send(how)
        await eventually(lambda: holding(2))

    last_word = max(at for at, each in enumerate(heard) if each["id"] != heir)
    assert heard[last_word]["leaving"] == (how == signal.SIGTERM)
    assert [len(each["holds"]) for each in heard[last_word + 1 :]].index(2) <= most
    assert victim.wait(60) == (0 if how == signal.SIGTERM else -how)


async def test_every_cache_answers_and_status_shows_the_lag(pipeline, api):
    await create(api, node("n"))
    pipeline.run("watcher", kinds=FEW)
    caches = [pipeline.run("cache") for _ in range(3)]
    await spread(pipeline, "cache", caches)
    await pipeline.synced()
    answered = {}

    async def all_have_answered():
        assert [each.name for each in (await pipeline.client.nodes()).items] == ["n"]
        stats = json.loads((await pipeline.bus.request("$SRV.STATS.schedbus", b"")).data)
        answered[stats["id"]] = sum(each["num_requests"] for each in stats["endpoints"])
        assert len(answered) == 3
        assert all(answered.values())

    await eventually(all_have_answered)

    for cache in caches:
        await cache.stop()
    for number in range(5):
        await create(api, pod(f"p{number}", node="n"))

    async def behind():
        pods = (await pipeline.status()).kinds[0]
        assert (pods.kind, pods.cache) == ("pod", None)
        assert pods.lag >= 5

    await eventually(behind)


async def test_one_cache_serves_two_clusters(pipeline, api, tmp_path):
    settings = pipeline.settings
    await create(api, node("here"))
    with ControlPlane(tmp_path / "second", crds=[]) as second:
        second.apiserver.request("POST", "/api/v1/nodes", node("there"))
        urls = (settings.nats_url, settings.redis_url)
        async with Pipeline(second.kubeconfig, *urls, tmp_path) as other:
            for each in (pipeline, other):
                each.run("watcher", kinds=FEW)
            cache = pipeline.run("cache", cluster_name=f"{pipeline.cluster},{other.cluster}")
            for each, name in ((pipeline, "here"), (other, "there")):
                await each.synced()
                async with Client(replace(settings, cluster_name=each.cluster)) as client:
                    assert [found.name for found in (await client.nodes()).items] == [name]
            await cache.stop()


async def test_all_reconcilers_work_within_one_rate_limit(pipeline, api, proxy):
    limit = {"kube_api_qps": 40, "kube_api_burst": 1, "workers": 2, "kubeconfig": proxy.kubeconfig}
    await pipeline.start(kinds=(*FEW, "podgroup"))
    replicas = [pipeline.run("reconciler", "podgroup", **limit) for _ in range(3)]
    await spread(pipeline, "reconciler", replicas)

    began = time.monotonic()
    for number in range(40):
        await create(api, pod(f"p{number}", schedulerName="volcano"))
    await eventually(lambda: len(proxy.seen("PATCH", "/pods/")) >= 40)

    assert len(proxy.writes) <= 1 + 40 * (proxy.writes[-1].time - began)
    assert len(await api.list(PODGROUPS)) == 40
    workers = Counter(each.replica for each in pipeline.outcomes if each.actions)
    assert workers.keys() == {each.health.replica for each in replicas}


async def test_status_names_the_replicas_whose_filters_disagree(pipeline):
    first = pipeline.run("watcher", kinds=FEW, scheduler_name=("a", "b"))
    second = pipeline.run(
        "watcher", kinds=FEW, scheduler_name=("b", "a"), informer_mode="dedicated"
    )
    await spread(pipeline, "watcher", [first, second])

    (problem,) = [each for each in (await pipeline.status()).problems if "disagree" in each]
    assert "informerMode" in problem
    assert f'{first.health.replica} has "shared"' in problem
    assert f'{second.health.replica} has "dedicated"' in problem

    pipeline.run("reconciler", "podgroup", scheduler_name=("a",))

    async def shown():
        assert "disagree on schedulerName" in " ".join((await pipeline.status()).problems)

    await eventually(shown)


async def test_no_secret_is_shown_when_logins_fail(pipeline, proxy, nats_server, redis_server):
    nats_url = nats_server.url.replace(nats_server.password, "s3cr3t")
    redis_url = redis_server.url.replace(redis_server.password, "s3cr3t")
    kubeconfig = proxy.write_kubeconfig(pipeline.folder / "wrong", {"token": "s3cr3t"})
    causes = {
        pipeline.spawn("watcher", kubeconfig=kubeconfig, log_level="debug"): "401",
        pipeline.spawn("cache", redis_url=redis_url, log_level="debug"): "invalid username",
        pipeline.spawn("reconciler", nats_url=nats_url, log_level="debug"): "Authorization",
    }
    await eventually(lambda: all(cause in each.output() for each, cause in causes.items()))

    async def reported():
        problems = " ".join((await pipeline.status()).problems)
        return "401" in problems and "invalid username" in problems

    await eventually(reported)
    status = await pipeline.command("status", "-o", "json")
    locked_out = await pipeline.command("status", nats_url=nats_url, redis_url=redis_url)
    assert "401" in status.out
    assert "Authorization Violation" in locked_out.out
    shown = [status.out, status.err, locked_out.out, locked_out.err, *(p.output() for p in causes)]
    for secret in ("s3cr3t", nats_server.password, redis_server.password):
        assert secret not in "".join(shown)
