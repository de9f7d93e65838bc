"""The stand-in for node agents, and the sample cluster that it serves."""

import pytest

from schedbus.model.resources import NODEMETRICS, NODES, NRTS, PODS
from schedbus_sandbox import sample
from schedbus_sandbox.agents import NUMA_ZONES, OUTCOME
from schedbus_sandbox.agents.kubelet import next_status
from tests.support.objects import create, node, pod
from tests.support.waiting import eventually


@pytest.mark.parametrize(
    ("policy", "outcome", "phases"),
    [
        pytest.param("Always", None, ["Running"], id="a service keeps running"),
        pytest.param("Never", None, ["Running", "Succeeded"], id="a task succeeds"),
        pytest.param("Never", "hold", ["Running"], id="a held task keeps running"),
        pytest.param("Never", "fail", ["Running", "Failed"], id="a task fails"),
        pytest.param("OnFailure", "fail", ["Running", "Running"], id="a task restarts in place"),
        pytest.param("Always", "pending", [], id="a pod never starts"),
    ],
)
def test_the_life_of_a_pod(policy, outcome, phases):
    subject = pod("a", restartPolicy=policy, annotations=outcome and {OUTCOME: outcome})
    subject["status"] = {"phase": "Pending"}
    lived = []
    while status := next_status(subject, "now"):
        subject["status"] = status
        lived.append(status["phase"])
    assert lived == phases


async def phases(api):
    return {pod["metadata"]["name"]: pod["status"]["phase"] for pod in await api.list(PODS)}


async def test_bound_pods_run_finish_and_leave(api, node_agents):
    await node_agents()
    await create(api, pod("unbound", schedulerName="nobody"))
    await create(api, pod("service", node="a"))
    await create(api, pod("task", node="a", restartPolicy="Never"))
    expected = {"unbound": "Pending", "service": "Running", "task": "Succeeded"}

    async def as_expected():
        assert await phases(api) == expected

    await eventually(as_expected)
    await api.delete(PODS, "default/service")
    del expected["service"]
    await eventually(as_expected)


async def test_an_nrt_follows_the_pods_and_keeps_what_others_wrote(api, node_agents):
    await node_agents(nrts=True)
    await create(api, node("plain"))
    await create(api, node("numa", labels={NUMA_ZONES: "2"}))
    report = await eventually(lambda: api.get(NRTS, "numa"))
    batch = {"name": "kubernetes.io/batch-cpu", "capacity": "1", "allocatable": "1"}
    report["zones"][0]["resources"].append(batch | {"available": "1"})
    await api.replace(NRTS, "numa", report)

    await create(api, pod("web-0", node="numa", cpu="3", memory="1Gi", guaranteed=True))

    async def reported():
        (report,) = await api.list(NRTS)
        assert report["attributes"][0]["value"] == "pfp0v001d5676506abe7e28f"
        assert [{r["name"]: r["available"] for r in z["resources"]} for z in report["zones"]] == [
            {"cpu": "1", "memory": "15Gi", "kubernetes.io/batch-cpu": "1"},
            {"cpu": "4", "memory": "16Gi"},
        ]

    await eventually(reported)


async def test_a_node_reports_usage_and_beats_without_becoming_ready(api, node_agents):
    await node_agents(heartbeats=True, metrics=True, period=0.2)
    (first,) = (await create(api, node("a", ready=False)))["status"]["conditions"]
    await create(api, pod("web", node="a", cpu="1", memory="2Gi"))

    async def reported():
        (ready,) = (await api.get(NODES, "a"))["status"]["conditions"]
        assert ready["lastHeartbeatTime"] > first["lastHeartbeatTime"]
        assert ready["status"] == "False"
        metric = await api.get(NODEMETRICS, "a") or {}
        used = [each["podUsage"] for each in metric.get("status", {}).get("podsMetric", ())]
        assert used == [{"resources": {"cpu": "500m", "memory": "1Gi"}}]

    await eventually(reported)


async def test_every_sample_pod_runs(api, node_agents, scheduler, controller_manager):
    await node_agents()
    await sample.populate(api)
    await sample.populate(api)
    replicas = sum(workload["spec"]["replicas"] for workload in sample.workloads())

    async def all_run():
        assert list((await phases(api)).values()) == ["Running"] * replicas

    await eventually(all_run)
