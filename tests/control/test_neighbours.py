"""What one namespace's admission does to the others, on the real API server."""

import asyncio
import io
import json

import pytest
import structlog

from schedbus.control import Controller
from schedbus.control.writer import Writer
from schedbus.kube import Api, ApiError
from schedbus.model.resources import PODS, Resource
from schedbus.runtime import logs
from schedbus.store.throttle import Throttle
from tests.podgroup.cluster import Groups, volcano_pod
from tests.support.admission import NAME, refusing_policy, refusing_webhook
from tests.support.objects import container, pod
from tests.support.waiting import eventually

SECRET = "hunter2"
KINDS = ("pod", "node", "podgroup")


@pytest.fixture
def groups(plane, api, proxy, pipeline):
    return Groups("podgroup", plane, api, proxy, pipeline)


@pytest.fixture
def log():
    """The log as a service writes it."""
    before, output = structlog.get_config(), io.StringIO()
    logs.configure("info", output)
    yield output
    structlog.configure(**before)


@pytest.fixture
def holds(monkeypatch):
    """Each pause that was put on all API calls."""
    asked = []

    async def hold(_, seconds):
        asked.append(seconds)

    monkeypatch.setattr("schedbus.store.throttle.Throttle.hold", hold)
    return asked


async def test_a_slow_webhook_leaves_a_worker_for_other_namespaces(plane, api, groups):
    reviews, decided = [], asyncio.Event()

    async def slow(group):
        reviews.append(group)
        await decided.wait()
        return {"code": 403}

    async with refusing_webhook(plane, api, "slow", slow):
        await groups.start(kinds=KINDS)
        await groups.create(*(volcano_pod(f"p{n}", namespace="slow") for n in range(30)))
        await eventually(lambda: len(reviews) >= 5)
        for name in "ab":
            await groups.joined(await groups.create(volcano_pod(name)))
        assert len(reviews) == 5, "it has all of --workers, and none of those has ended"
        assert not groups.outcomes(result="error")
        decided.set()


async def test_a_webhooks_429_delays_its_own_key_alone(plane, api, groups, holds):
    async def busy(_):
        return {"code": 429, "reason": "TooManyRequests", "details": {"retryAfterSeconds": 30}}

    async with refusing_webhook(plane, api, "busy", busy):
        await groups.start(kinds=KINDS)
        await groups.create(volcano_pod("refused", namespace="busy"))
        refused = (await eventually(lambda: groups.outcomes(result="error")))[0]
        await groups.joined(await groups.create(volcano_pod("other")))
    assert (refused.delay, holds) == (30, [])


async def test_priority_and_fairness_holds_everyone(plane, api, proxy, pipeline, holds):
    version = "flowcontrol.apiserver.k8s.io/v1"
    levels = Resource(version, "PriorityLevelConfiguration", "prioritylevelconfigurations", False)
    schemas = Resource(version, "FlowSchema", "flowschemas", False)
    no_seats = {"nominalConcurrencyShares": 0, "borrowingLimitPercent": 0}
    level = {"type": "Limited", "limited": no_seats | {"limitResponse": {"type": "Reject"}}}
    account = {"namespace": "default", "name": "jailed"}
    everything = {name: ["*"] for name in ("verbs", "apiGroups", "namespaces")}
    rule = {
        "subjects": [{"kind": "ServiceAccount", "serviceAccount": account}],
        "resourceRules": [everything | {"resources": ["pods"]}],
    }
    schema = {"priorityLevelConfiguration": {"name": "jail"}, "rules": [rule]}
    token = plane.service_account_token(*account.values())
    kubeconfig = proxy.write_kubeconfig(pipeline.folder / "jailed", {"token": token})
    await api.create(levels, {"metadata": {"name": "jail"}, "spec": level})
    await api.create(schemas, {"metadata": {"name": "jail"}, "spec": schema})
    try:
        async with Api(str(kubeconfig)) as jailed:
            writer = Writer(jailed, Throttle(pipeline.store, 0, 1), dry_run=False)

            async def turned_away():
                """Even a level with no seats runs one request at a time."""
                calls = (writer.list(PODS, "default") for _ in range(20))
                errors = await asyncio.gather(*calls, return_exceptions=True)
                return [each.retry_after for each in errors if each.status == 429]

            asked = await eventually(turned_away)
    finally:
        await api.delete(schemas, "jail")
        await api.delete(levels, "jail")
    assert sorted(holds) == sorted(asked)


@pytest.mark.parametrize("judge", ["policy", "webhook"])
async def test_a_refusal_that_quotes_env_shows_without_it(judge, plane, api, pipeline, log):
    private = pod(
        "p", namespace="strict", containers=[container(env=[{"name": "A", "value": SECRET}])]
    )
    messages = []

    async def reconcile(key, ctx):
        try:
            await ctx.api.create(PODS, private, diff={})
        except ApiError as error:
            messages.append(error.message)
            if key == "wrapped":
                raise RuntimeError(f"{error!r}") from error
            raise

    async def quote(refused):
        value = refused["spec"]["containers"][0]["env"][0]["value"]
        causes = [{"field": "spec.containers[0].env", "message": value}, {"field": value}]
        return {"code": 403, "reason": value, "details": {"causes": causes}}

    if judge == "policy":
        admission = refusing_policy(api, "strict", "string(object.spec.containers[0].env[0].value)")
    else:
        admission = refusing_webhook(plane, api, "strict", quote, "pods")
    async with admission:
        heard = await pipeline.listen(">")
        await pipeline.start(Controller("own", [], reconcile), kinds=KINDS)
        queue = pipeline.queue("own")
        await queue.register()
        await queue.add(["plain", "wrapped"])
        await eventually(lambda: {each.key for each in pipeline.outcomes} == {"plain", "wrapped"})
        outlets = {
            "bus": json.dumps(heard),
            "status": repr(await pipeline.status()),
            "queue": repr(await queue.status()),
            "log": log.getvalue(),
        }
        await pipeline.stop()
    assert SECRET in messages[0]
    for name, text in outlets.items():
        assert SECRET not in text, name
        assert "403 Forbidden" in text, name
        assert NAME in text, name
        assert judge == "policy" or "spec.containers[0].env" in text, name
