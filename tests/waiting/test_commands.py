"""`why`, `pending` and `usage` as commands, on the bus, and in `top`."""

import json

import pytest

from schedbus import PENDINGPOD, POD, InputError, NotReadyError, SchedbusError
from schedbus.model.resources import PODS
from schedbus.model.waiting import CauseChange
from tests.support.objects import create, node, nodemetric, pod
from tests.support.pipeline import Pipeline
from tests.support.queues import GPU
from tests.support.waiting import eventually
from tests.top.screens import top

KINDS = ("pod", "node", "pendingpod", "nodemetric")
GATE = [{"name": "example.com/review"}]


def with_gpus(name, count, **options):
    return pod(name, namespace="ml", extended={GPU: str(count)}, **options)


@pytest.fixture
async def cluster(api, pipeline):
    """Eight GPUs are free, on two nodes, and a pod of six waits."""
    objects = [node(f"gpu-{at}", extended={GPU: "8"}) for at in (1, 2)]
    objects += [with_gpus("nb-1", 3, node="gpu-1"), with_gpus("nb-2", 5, node="gpu-2")]
    objects += [with_gpus("train", 6), pod("held", schedulingGates=GATE, schedulerName="other")]
    for each in objects:
        await create(api, each)
    await pipeline.start(kinds=KINDS)


async def test_why_leads_with_the_cause_and_says_where_a_pod_runs(cluster, pipeline):
    cause, remedy, _, facts = (
        await pipeline.command("why", "pod/train", "-n", "ml")
    ).out.splitlines()
    assert cause.startswith("Needs 6 GPUs. 8 GPUs are free, but at most 5 on any node.")
    assert remedy.startswith("Moving ml/nb-1 off gpu-1 would leave 8 GPUs free there")
    assert facts.startswith("pod/train in ml (fragmentation): 1 pod waits")
    placed = json.loads((await pipeline.command("why", "nb-2", "-n", "ml", "-o", "json")).out)
    assert (placed["node"], placed["pods"], placed["cause"]["code"]) == ("gpu-2", 0, "none")


async def test_a_wrong_question_is_refused_by_name(cluster, pipeline):
    with pytest.raises(SchedbusError, match="nothing is known of pod/train in namespace default"):
        await pipeline.client.why("pod/train")
    with pytest.raises(InputError, match="is not like pod/NAME"):
        await pipeline.client.why("pod/a b")
    with pytest.raises(InputError, match="--by: 'team' is not one of"):
        await pipeline.client.usage("team")


async def test_pending_has_every_schedulers_pods_and_keeps_them_off_the_pod_kind(cluster, pipeline):
    rows = [line.split() for line in (await pipeline.command("pending")).out.splitlines()[1:]]
    assert sorted(row[:4] + row[6:7] for row in rows) == [
        ["default", "pod/held", "1", "-", "gated"],
        ["ml", "pod/train", "1", "gpu=6", "fragmentation"],
    ]
    assert [each.name for each in (await pipeline.client.pending(namespace="ml")).items] == [
        "train"
    ]
    assert await pipeline.cache.get(POD, "ml/train") is None


async def test_without_unbound_pods_it_does_not_say_that_nothing_waits(api, pipeline):
    await pipeline.start(kinds=("pod", "node"))
    with pytest.raises(NotReadyError, match="pendingpod"):
        await pipeline.client.pending()


async def test_usage_adds_up_over_clusters(
    cluster, pipeline, plane, nats_server, redis_server, tmp_path
):
    lines = (await pipeline.command("usage")).out.splitlines()
    assert [line.split()[:3] for line in lines[1:3]] == [
        ["ml", "requested", "8"],
        ["ml", "waiting", "6"],
    ]
    assert lines[-1].split() == [GPU, "16", "8", "8", "0", "0", "8", "3", "1", "0"]
    async with Pipeline(plane.kubeconfig, nats_server.url, redis_server.url, tmp_path) as twin:
        await twin.start(kinds=KINDS)
        found = json.loads((await pipeline.command("usage", "--all-clusters", "-o", "json")).out)
    assert {each["cluster"] for each in found["clusters"]} == {pipeline.cluster, twin.cluster}
    [own] = [each for each in found["items"] if each["name"] == "ml"]
    assert (own["requested"][GPU], own["waiting"][GPU], found["gpus"][0]["free"]) == (16, 12, 16)


async def test_a_subject_tells_when_a_cause_changes(api, pipeline):
    await create(api, node("gpu-1", extended={GPU: "4"}))
    await pipeline.start(kinds=KINDS, stale_after=5)
    heard = await pipeline.listen("waiting-work.*.ml.train", CauseChange)

    async def hears(*codes):
        await eventually(lambda: [each.code for each in heard] == list(codes))

    await create(api, with_gpus("train", 6, schedulingGates=GATE))
    await hears("gated")
    await api.patch(PODS, "ml/train", {"spec": {"schedulingGates": None}})
    await hears("gated", "resources")
    await api.delete(PODS, "ml/train", gracePeriodSeconds=0)
    await hears("gated", "resources", "ended")
    assert [each.previous for each in heard] == ["", "gated", "resources"]


async def test_top_lists_explains_and_narrows_waiting_work(api, cluster, pipeline):
    said = {"type": "PodScheduled", "status": "False", "message": "[bold]no[/] \x1b[2J"}
    await api.patch(PODS, "ml/train", {"status": {"conditions": [said]}}, "status")
    await pipeline.cached(PENDINGPOD, "ml/train", lambda each: each.status.conditions)
    async with top(pipeline.settings) as screen:
        await screen.shows("LIVE")
        await screen.press("p")
        await screen.shows("pod/train", "pod/held")
        await screen.press("n", "m", "l", "enter")
        await screen.shows("Waiting in ml", "pod/train", without=["pod/held"])
        await screen.press("enter")
        await screen.shows("at most 5 on any node")
        await screen.press("end")
        await screen.shows(r"[bold]no[/] \x1b[2J")
        await screen.press("escape")
        await screen.shows("CAUSE", "pod/train")
        await screen.press("u")
        await screen.shows("Usage in ml", "requested", "STRANDED")
        await screen.press("question_mark")
        await screen.shows("explain waiting work")


async def test_top_leaves_out_nodemetrics_until_asked(api, cluster, pipeline):
    heard = await pipeline.listen("nodemetric.>", dict)
    async with top(pipeline.settings) as screen:
        await screen.shows("LIVE")
        await create(api, nodemetric("quiet-1"))
        await eventually(lambda: heard)
        await create(api, node("later"))
        await screen.shows("added    later", without=["quiet-1"])
        await screen.press("m")
        await create(api, nodemetric("loud-1"))
        await screen.shows("added    loud-1")
