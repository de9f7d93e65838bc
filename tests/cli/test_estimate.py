"""`schedbus estimate`, as a process, through the real pipeline."""

import asyncio
import json
import re

import msgspec
import pytest
import yaml

from schedbus.client import Client
from schedbus.kinds import POD
from schedbus.model.errors import InputError
from schedbus.model.resources import PODS
from schedbus_cli.commands import estimate
from schedbus_cli.describing import WorkloadOptions
from tests.support.objects import create, deployment, node, pod, resourcequota, workload
from tests.support.pipeline import Pipeline
from tests.unit.workloads.catalogue import inference, rollout, torch
from tests.unit.workloads.samples import annotated

GPU = "nvidia.com/gpu"


@pytest.fixture
async def nodes(api):
    """Room for 12 pods of one CPU, beside a cordoned node and a tainted one with GPUs."""
    taints = [{"key": GPU, "effect": "NoSchedule"}]
    await create(api, node("a", cpu="9", labels={"zone": "east"}))
    await create(api, node("b", cpu="8", pods=4, labels={"zone": "west"}))
    await create(api, node("c") | {"spec": {"unschedulable": True}})
    await create(api, node("g", cpu="64", extended={GPU: "8"}, taints=taints))
    await create(api, pod("resident", node="a", cpu="1"))


@pytest.fixture
async def ask(nodes, pipeline):
    await pipeline.start()

    async def run(*arguments, stdin=b""):
        done = await pipeline.command("estimate", *arguments, stdin=stdin)
        assert (done.code, done.err) == (0, "")
        return done.json if "json" in arguments else done.out

    return run


async def test_a_manifest_gets_its_count_and_the_reasons(ask, tmp_path):
    web = deployment("web", replicas=16, cpu="1", memory="1Gi", schedulingGates=[{"name": "a"}])
    (tmp_path / "web.yaml").write_bytes(yaml.safe_dump(web).replace("\n", "\r\n").encode("utf-16"))
    assert await ask("-f", tmp_path / "web.yaml") == (
        "At most 12 of the 16 wanted fit (not modelled: scheduling gates).\n"
        "Each pod of deployment/web, in namespace default, requests cpu 1, memory 1Gi.\n"
        "Left out: 4 pods, asking in all for cpu 4, memory 4Gi.\n"
        "\n"
        "NODE  PODS  LIMITED BY\n"
        "a     8     cpu\n"
        "b     4     pods\n"
        "\n"
        "NODES  WHY THEY TAKE NONE\n"
        "1      cordoned\n"
        "1      untolerated taint nvidia.com/gpu:NoSchedule\n"
    )
    answer = await ask("-f", "-", "-l", "zone=east", "-o", "json", stdin=json.dumps(web).encode())
    expected = {
        "replicas": 8,
        "wanted": 16,
        "exact": True,
        "request": {"cpu": 1000, "memory": 2**30},
        "nodes": {"a": 8},
        "limitedBy": {"cpu": 1},
        "ignored": ["scheduling gates"],
        "fits": False,
        "stale": False,
    }
    assert answer | expected == answer
    assert answer["asOf"]
    assert sum(answer["excluded"].values()) == 3


async def test_a_program_gets_the_commands_answer(ask, pipeline):
    daemons = workload("DaemonSet", "logs", cpu="1")
    printed = await ask("-f", "-", "-o", "json", stdin=json.dumps(daemons).encode())
    async with Client(pipeline.settings) as client:
        query = (await client.workload(daemons)).query(limit=1)
        answer = msgspec.to_builtins(await client.estimate(query, every_node=True))
    assert answer["nodes"] == {"a": 1, "b": 1, "c": 1}
    assert answer | {"asOf": None} == printed | {"asOf": None}


async def test_a_check_passes_only_if_the_workload_is_sure_to_fit(nodes, pipeline):
    await pipeline.start()
    queued = annotated(torch(), labels={"kueue.x-k8s.io/queue-name": "team"})

    async def check(job, *flags):
        manifest = json.dumps(job).encode()
        return await pipeline.command("estimate", "-f", "-", "--check", *flags, stdin=manifest)

    fitting, large, twice, unseen = await asyncio.gather(
        check(torch()),
        check(torch(workers=13), "-o", "json"),
        check(torch(), "--replicas", "3"),
        check(queued),
    )
    assert (fitting.code, fitting.err) == (0, "")
    assert (large.code, large.err) == (3, "schedbus: the check failed: it is 2 pods short\n")
    assert (large.json["fits"], large.json["replicas"], large.json["wanted"]) == (False, 0, 1)
    assert (twice.code, twice.out[:26]) == (3, "2 of the 3 wanted sets fit")
    assert unseen.code == 3
    assert "Kueue's queue team" in unseen.out.splitlines()[0]


async def test_live_objects_lend_templates_and_keep_their_nodes(api, nodes, pipeline):
    await create(api, deployment("app", replicas=0, cpu="4"))
    daemons = await create(api, workload("DaemonSet", "w", cpu="1"))
    owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "w", "controller": True}
    owners = [owner | {"uid": daemons["metadata"]["uid"]}]
    for name in "ab":
        await create(api, annotated(pod(f"w-{name}", node=name), ownerReferences=owners))
    await create(api, pod("filler", node="c", cpu="8"))
    await pipeline.start()
    async with Client(pipeline.settings) as client:
        lent = await client.estimate((await client.workload(rollout())).query())
        served = await client.estimate((await client.workload(like=["ds/w"])).query())
        with pytest.raises(InputError, match="default/gone, which is not in the files or the"):
            await client.workload(rollout(name="gone"))
        unserved = await client.workload(inference(predictor={"sklearn": {}}))
    assert (lent.replicas, lent.wanted) == (4, 6)
    assert (served.replicas, served.excluded["already has its pod"]) == (0, 2)
    assert unserved.ignored == ("the serving runtime, which was not found",)


async def test_a_plain_request_meets_taints_and_quotas(api, nodes, pipeline):
    line = f"requests.{GPU}"
    await create(api, resourcequota("gpus", {line: "5"}, used={line: "0"}, namespace="ml"))
    await pipeline.start()
    flags = ("--request", f"cpu=2,{GPU}=2", "--tolerate", GPU, "-n", "ml")
    lines = (await pipeline.command("estimate", *flags)).out.splitlines()
    assert lines[0] == "2 more pods fit."
    assert lines[2].startswith("The nodes have room for 4, but the quota ml/gpus admits 2 (")


async def test_a_live_object_gives_its_manifests_answer(api, ask, pipeline):
    await create(api, deployment("web", replicas=2, cpu="4", namespace="shop"))
    text = await ask("--like", "deploy/web", "-n", "shop")
    assert text.startswith("4 more pods fit: enough for the 2 wanted.\n")
    running = await ask("--like", "pod/resident", "-o", "json")
    assert running["nodes"] == {"a": 8, "b": 4}
    await create(api, pod("stuck", cpu="10"))
    stuck = json.dumps(await api.get(PODS, "default/stuck")).encode()
    assert "2      insufficient cpu\n" in await ask("-f", "-", stdin=stuck)
    missing = await pipeline.command("estimate", "--like", "deployment/web")
    assert missing.code == 2
    assert missing.err == "schedbus: --like: namespace default has no deployment/web; see -n\n"


async def test_several_workloads_are_counted_as_sets_or_chosen_by_name(ask, tmp_path):
    (folder := tmp_path / "chart").mkdir()
    workers = deployment("workers", replicas=3, extended={GPU: "1"})
    for each in (pod("launcher", cpu="1"), workers, workload("DaemonSet", "logs", cpu="1")):
        (folder / f"{each['metadata']['name']}.yaml").write_text(yaml.safe_dump(each))
    names = ("--name", "launcher", "--name", "workers")
    lines = (await ask("-f", folder, *names, "--together", "--tolerate", "*")).splitlines()
    assert lines[0].startswith("2 whole sets fit")
    assert lines[1] == "A set is 1 x pod/launcher + 3 x deployment/workers, in namespace default."
    daemons = await ask("-f", folder, "--name", "logs", "-o", "json")
    assert daemons["nodes"] == {"a": 1, "b": 1, "c": 1}


async def test_json_lists_every_node_however_many_pages_that_takes(
    nodes, pipeline, monkeypatch, capsys
):
    await pipeline.start()
    monkeypatch.setattr(estimate, "MAX_PAGE", 1)
    described = WorkloadOptions(request=["cpu=1"], tolerate=["*"])
    await estimate.estimate.__wrapped__(pipeline.settings, {}, described, output="json")
    out = capsys.readouterr().out
    answer, _ = json.JSONDecoder().raw_decode(out, out.index('{\n  "replicas"'))
    assert answer["nodes"] == {"a": 8, "b": 4, "c": 8, "g": 64}
    assert answer["next"] is None


async def test_before_the_first_sync_there_is_no_number_unless_stale_is_allowed(nodes, pipeline):
    pipeline.run("cache")
    refused, stale = await asyncio.gather(
        pipeline.command("estimate", "--request", "cpu=1"),
        pipeline.command("estimate", "--request", "cpu=1", "--allow-stale"),
    )
    assert (refused.code, refused.out) == (1, "")
    assert "pod is syncing" in refused.err
    assert stale.code == 0
    assert stale.err.startswith("STALE: ")


async def test_all_clusters_are_asked_and_the_silent_ones_named(nodes, pipeline, tmp_path):
    def another():
        given = pipeline.settings
        return Pipeline(given.kubeconfig, given.nats_url, given.redis_url, tmp_path)

    async with another() as second, another() as down, another() as syncing:
        syncing.run("cache")
        await asyncio.gather(*(each.start(kinds=("pod", "node")) for each in (second, down)))
        await pipeline.start()
        await second.cached(POD, "default/resident")
        await down.stop()
        flags = ("estimate", "--request", "cpu=1", "--all-clusters")
        text, raw = await asyncio.gather(
            pipeline.command(*flags), pipeline.command(*flags, "-o", "json")
        )
    answer = raw.json
    counts = {each["cluster"]: each["replicas"] for each in answer["items"]}
    assert counts == {pipeline.cluster: 12, second.cluster: 12}
    assert (raw.code, answer["replicas"], answer["exact"]) == (0, 24, False)
    assert "no cache is running" in answer["unanswered"][down.cluster]
    assert "pod is syncing" in answer["unanswered"][syncing.cluster]
    # The second cluster watches no quotas or classes.
    assert re.match(r"At most 24 more pods fit \(not modelled: .*\)\. 2 of ", text.out)
    assert answer["fits"]
    assert down.cluster in text.out.partition("DID NOT ANSWER")[2]


async def test_bad_input_exits_with_2_and_one_line(pipeline, tmp_path):
    (path := tmp_path / "bad.yaml").write_text(yaml.safe_dump(pod("a\x1b[2J", memory="1GB")))
    field = "spec.containers[0].resources.requests.memory"
    for arguments, message in [
        (["-f", path], f"{path}: pod/a\\x1b[2J: {field}: '1GB' is not a quantity such as"),
        ([], "describe the pod with -f FILE or --like KIND/NAME, or else --request"),
    ]:
        done = await pipeline.command("estimate", *arguments)
        assert (done.code, done.out, done.err.count("\n")) == (2, "", 1)
        assert done.err.startswith(f"schedbus: {message}")
