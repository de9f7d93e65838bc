"""The three methods, through a real gRPC client, the real pipeline and the real API server."""

from pathlib import Path

import grpc
import pytest
import yaml
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from prometheus_client import REGISTRY
from structlog.testing import capture_logs

from schedbus.model.resources import DEPLOYMENTS, PODS
from schedbus_sandbox.credentials import Authority, write_kubeconfig
from schedbus_sandbox.ports import LOOPBACK
from tests.karmada.wire import (
    BOTH,
    NEW,
    OLD,
    affinity,
    assumed,
    component,
    refusal,
    requirements,
    toleration,
)
from tests.support.controlled import documented_token
from tests.support.objects import create, deployment, node, pod, resourcequota
from tests.support.waiting import eventually

CPU = {"cpu": "1"}
GPU_TAINT = {"key": "gpu", "value": "yes", "effect": "NoSchedule"}
TOLERATED = [toleration("gpu", "yes", "NoSchedule")]


@pytest.fixture
async def nodes(api):
    """Free: 3500m on a, 900m on b, and 8 on the tainted g."""
    await create(api, node("a", cpu="4", pods=10, labels={"pool": "cpu"}))
    await create(api, node("b", cpu="900m", pods=10, labels={"pool": "cpu"}))
    await create(api, node("g", cpu="8", pods=10, labels={"pool": "gpu"}, taints=[GPU_TAINT]))
    await create(api, pod("resident", node="a", cpu="500m"))


async def test_every_karmada_version_gets_the_same_counts(nodes, estimator):
    karmada = await estimator()
    for numbers in (OLD, BOTH, NEW):
        for claim, count in [
            ({}, 3),
            ({"tolerations": TOLERATED}, 11),
            ({"tolerations": TOLERATED, "selector": {"pool": "gpu"}}, 8),
            ({"tolerations": TOLERATED, "required": affinity("pool", "NotIn", "gpu")}, 3),
            ({"required": affinity("metadata.name", "In", "b", of_fields=True)}, 0),
        ]:
            case = {"numbers": numbers, **claim}
            assert await karmada.replicas(requirements(CPU, **case)) == count, case
            assert await karmada.sets(component(2, CPU, **case)) == count // 2, case
    assert await karmada.call("MaxAvailableReplicas", b"") == 19  # Only pod slots limit it.


async def test_sets_and_assumed_workloads(nodes, estimator):
    karmada = await estimator()
    launcher = component(1, CPU)
    workers = component(3, CPU, tolerations=TOLERATED, selector={"pool": "gpu"})
    assert await karmada.sets(launcher, workers) == 2
    assert await karmada.sets(launcher, workers, coming=[assumed(workers)]) == 1
    assert await karmada.replicas(requirements(CPU), assumed(launcher), assumed(launcher)) == 1
    assert await karmada.replicas(requirements(CPU), assumed(component(50, CPU))) == 0
    assert await karmada.sets() == await karmada.sets(component(0, CPU)) == 2**31 - 1


async def test_quotas_apply_in_the_namespace_and_scope_that_karmada_names(api, nodes, estimator):
    high = {"scopeName": "PriorityClass", "operator": "In", "values": ["high"]}
    scoped = {"namespace": "ml", "scopeSelector": {"matchExpressions": [high]}}
    await create(api, resourcequota("high", {"cpu": "2"}, used={"cpu": "0"}, **scoped))
    await create(api, resourcequota("none", {"cpu": "0"}, used={"cpu": "0"}))
    karmada = await estimator()
    urgent, coming = {"priority": "high"}, component(1, {"cpu": "100m"}, priority="high")
    assert await karmada.replicas(requirements(CPU)) == 3
    assert await karmada.replicas(requirements(CPU, namespace="default")) == 0
    assert await karmada.replicas(requirements(CPU, namespace="ml")) == 3
    assert await karmada.sets(component(1, CPU, **urgent), namespace="ml") == 2
    needs = requirements(CPU, namespace="ml", **urgent)
    assert await karmada.replicas(needs, assumed(coming, namespace="other")) == 2
    assert await karmada.replicas(needs, assumed(coming, namespace="ml")) == 1


async def test_every_method_answers_minus_one_until_the_cache_has_synced(
    nodes, estimator, pipeline
):
    karmada = await estimator(synced=False)
    needs = requirements(CPU)
    for call in (karmada.replicas(needs), karmada.sets(), karmada.unschedulable("web")):
        with capture_logs() as logged:
            assert await call == -1
        assert any("pod is syncing" in each.get("error", "") for each in logged)
    pipeline.run("watcher")
    await pipeline.synced()
    assert await karmada.replicas(needs) == 3


async def test_a_wrong_call_gets_its_status_and_harms_nothing(nodes, estimator):
    karmada = await estimator()
    for call, status in [
        (karmada.replicas(requirements({"cpu": "1K"})), "INVALID_ARGUMENT: the pod: containers"),
        (karmada.sets(component(-1, CPU)), "INVALID_ARGUMENT: part: replicas must be"),
        (karmada.call("MaxAvailableReplicas", b"\x12\x7f"), "INVALID_ARGUMENT: DecodeError"),
        (karmada.unschedulable("db", kind="StatefulSet"), "INVALID_ARGUMENT: only Deployments"),
        (karmada.unschedulable(""), "INVALID_ARGUMENT: a Deployment needs"),
        (karmada.unschedulable("gone"), "NOT_FOUND: there is no Deployment default/gone"),
    ]:
        assert (await refusal(call)).startswith(status)
    assert await karmada.replicas(requirements(CPU)) == 3
    karmada.cluster = "other"
    assert (await refusal(karmada.sets())).startswith("UNKNOWN: this is cluster t-")


async def test_only_the_deschedulers_method_needs_a_kubeconfig(nodes, estimator, tmp_path):
    karmada = await estimator(kubeconfig=tmp_path / "missing")
    assert await karmada.replicas(requirements(CPU)) == 3
    status = await refusal(karmada.unschedulable("web"))
    assert status.startswith("FAILED_PRECONDITION: the cache cannot read Deployments: kubeconfig")


async def test_another_clusters_kubeconfig_is_refused(estimator, tmp_path):
    async def kube_system(_):
        return web.json_response({"metadata": {"uid": "another"}})

    async with RawTestServer(kube_system, host=LOOPBACK) as other:
        access = {"server": str(other.make_url("")), "ca": Authority(tmp_path).cert, "user": {}}
        karmada = await estimator(kubeconfig=write_kubeconfig(tmp_path / "other", **access))
        assert "kubeconfig is not that of cluster" in await refusal(karmada.unschedulable("web"))


async def test_a_cache_of_several_clusters_answers_for_each(nodes, estimator, pipeline, tmp_path):
    config = yaml.safe_load(Path(pipeline.settings.kubeconfig).read_text())
    config["contexts"][0]["name"] = pipeline.cluster
    (kubeconfig := tmp_path / "contexts").write_text(yaml.safe_dump(config))
    unwatched = f"{pipeline.cluster}-b"
    karmada = await estimator(cluster_name=f"{pipeline.cluster},{unwatched}", kubeconfig=kubeconfig)
    assert await karmada.replicas(requirements(CPU)) == 3
    assert (await refusal(karmada.unschedulable("web"))).startswith("NOT_FOUND")
    karmada.cluster = unwatched
    assert await karmada.sets() == -1


async def test_a_stale_member_answers_minus_one_and_not_an_error(nodes, estimator, pipeline):
    karmada = await estimator(synced=False, stale_after=3)
    watcher = pipeline.run("watcher", stale_after=3)

    async def answers(number):
        assert await karmada.replicas(requirements(CPU)) == number

    await eventually(lambda: answers(3))
    await watcher.stop()

    async def pods_are_stale():
        kinds = (await pipeline.client.status()).kinds
        return any((each.kind, each.state) == ("pod", "stale") for each in kinds)

    await eventually(pods_are_stale)
    await answers(-1)
    assert await karmada.sets(component(1, CPU)) == await karmada.unschedulable("web") == -1


async def test_only_the_current_revisions_pods_count_as_unschedulable(
    plane, api, nodes, estimator, scheduler, controller_manager, tmp_path
):
    user = {"token": documented_token(plane, "karmada")}
    karmada = await estimator(kubeconfig=plane.apiserver.write_kubeconfig(tmp_path / "own", user))

    def counts(number):
        async def check():
            try:
                assert await karmada.unschedulable("web") == number
            except grpc.aio.AioRpcError as error:  # A new role takes a moment to hold.
                raise AssertionError(error.details()) from None

        return eventually(check)

    rolling = deployment("web", replicas=3, cpu="2")
    rolling["spec"]["strategy"] = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
    await create(api, rolling)
    await counts(2)
    assert await karmada.unschedulable("web", seconds=3600) == 0
    # Only the image changes, and the bus never carries that. The rollout sticks at one new pod.
    patch = [{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "v2"}]
    await api.patch(DEPLOYMENTS, "default/web", patch, patch_type="application/json-patch+json")
    await counts(1)
    assert sum("nodeName" not in each["spec"] for each in await api.list(PODS)) == 3


async def test_calls_are_counted_under_the_names_of_karmadas_own_estimator(estimator):
    karmada = await estimator()

    def counted(result, method):
        name, labels = "karmada_scheduler_estimator_estimating", {"result": result, "type": method}
        timed = labels | {"step": "Total", "le": "+Inf"}
        return [
            REGISTRY.get_sample_value(f"{name}_request_total", labels) or 0,
            REGISTRY.get_sample_value(f"{name}_algorithm_duration_seconds_bucket", timed) or 0,
        ]

    calls = (("success", "MaxAvailableReplicas"), ("error", "GetUnschedulableReplicas"))
    before = [counted(*each) for each in calls]
    await karmada.replicas(requirements({"cpu": "1"}))
    await refusal(karmada.unschedulable("nothing"))

    assert [counted(*each) for each in calls] == [[n + 1 for n in each] for each in before]
