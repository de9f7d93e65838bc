"""The commands that read and mend a running system, as a user runs them."""

import asyncio
import inspect
import json

import msgspec
import pytest
import typer

from schedbus.kinds import POD
from schedbus.model.resources import PODS
from schedbus.store.reader import checkpoints
from schedbus_cli import usage
from schedbus_cli.commands import verify
from schedbus_sandbox.ports import Port
from tests.support.objects import create, node, pod
from tests.support.waiting import eventually

CORE = ("pod", "node")


def rows(finished):
    assert finished.code == 0, finished.err
    return [line.split() for line in finished.out.splitlines()]


async def populate(api, pipeline):
    gpus, taint = {"nvidia.com/gpu": "4"}, {"key": "gpu", "effect": "NoSchedule"}
    await create(api, node("cpu-1", labels={"pool": "cpu"}, unschedulable=True))
    await create(api, node("cpu-2", labels={"pool": "cpu"}))
    await create(api, node("gpu-1", labels={"pool": "gpu"}, extended=gpus, taints=[taint]))
    await create(api, pod("web", node="cpu-2", cpu="4", memory="1536Mi"))
    await create(api, pod("train", node="gpu-1", cpu="1", extended={"nvidia.com/gpu": "1"}))
    await pipeline.start(kinds=CORE)


async def test_nodes(api, pipeline):
    await populate(api, pipeline)
    table, fullest, grouped, chosen, one, missing = await asyncio.gather(
        pipeline.command("nodes"),
        pipeline.command("nodes", "--sort", "cpu"),
        pipeline.command("nodes", "--group-by", "pool"),
        pipeline.command("nodes", "-l", "pool in (gpu)", "-o", "json"),
        pipeline.command("nodes", "cpu-2"),
        pipeline.command("nodes", "nowhere"),
    )
    assert [" ".join(row) for row in rows(table)] == [
        "NAME STATUS CPU MEMORY PODS GPU TAINTS",
        "cpu-1 Ready,Cordoned 0/8 (0%) 0/32Gi (0%) 0/110 (0%) - -",
        "cpu-2 Ready 4/8 (50%) 1.5Gi/32Gi (4%) 1/110 (0%) - -",
        "gpu-1 Ready 1/8 (12%) 0/32Gi (0%) 1/110 (0%) 1/4 (25%) gpu:NoSchedule",
        "TOTAL 3 nodes 5/24 (20%) 1.5Gi/96Gi (1%) 2/330 (0%) 1/4 (25%)",
    ]
    assert [row[0] for row in rows(fullest)[1:4]] == ["cpu-2", "gpu-1", "cpu-1"]
    assert [row[:3] for row in rows(grouped)[1:3]] == [["cpu", "2", "4/16"], ["gpu", "1", "1/8"]]
    (item,) = chosen.json["items"]
    assert item["requested"] == {"cpu": 1000, "memory": 0, "pods": 1, "nvidia.com/gpu": 1}
    assert (chosen.json["stale"], chosen.json["asOf"][:2]) == (False, "20")
    assert rows(one)[-1] == ["cpu-2", "default/web", "Pending", "4", "1.5Gi"]
    assert (missing.code, missing.err) == (1, "schedbus: no node is named 'nowhere'\n")


async def test_status_with_the_services_down_and_up(api, pipeline):
    down = await pipeline.command("status")
    assert down.code == 1
    assert "NOT READY" in down.out
    assert "no watcher is running" in down.out

    waiting = asyncio.create_task(pipeline.command("status", "--wait", "60s", "-o", "json"))
    await populate(api, pipeline)
    up = await waiting
    assert up.code == 0
    assert [(k["kind"], k["state"], k["objects"]) for k in up.json["kinds"]] == [
        ("pod", "synced", 2),
        ("node", "synced", 3),
    ]
    closed = Port()
    observer = await pipeline.command("status", redis_url=f"redis://127.0.0.1:{closed.number}")
    assert observer.code == 0, "a cache looks at Redis for someone who cannot"


async def test_tail_filters(api, pipeline):
    await pipeline.start(kinds=CORE)
    chosen = ["--node", "n1.x", "-n", "default", "-l", "app=web", "--view", "assigned"]
    pods = pipeline.spawn(
        "tail", "pods", *chosen, "--type", "deleted", "--count", "1", "-o", "json"
    )
    everything = pipeline.spawn("tail")
    await eventually(lambda: "Following" in pods.output() and "Following" in everything.output())
    for name, place, app in (("far", "n2", "web"), ("db", "n1.x", "db"), ("web", "n1.x", "web")):
        await create(api, pod(name, node=place, labels={"app": app}))
        await api.delete(PODS, f"default/{name}", gracePeriodSeconds=0)
    await eventually(lambda: pods.returncode == 0)
    event = json.loads(pods.output().splitlines()[-1])
    assert (event["name"], event["type"]) == ("web", "deleted")

    event |= {"name": "\x1b[31mred", "type": "added"}
    subject = pipeline.bus.subjects.live("pod.added._.default.x")
    await pipeline.bus.publish_all([(subject, b"garbage"), (subject, msgspec.json.encode(event))])
    await eventually(lambda: "default/\\x1b[31mred" in everything.output())
    assert "added    default/far  Pending on n2 +assigned" in everything.output()
    await create(api, pod("leaving", node="n2"))
    await api.delete(PODS, "default/leaving")
    await eventually(lambda: "updated  default/leaving  Terminating on n2" in everything.output())
    await pipeline.services[1].stop()
    assert "no cache is running" in (await pipeline.command("nodes")).err


async def test_tail_says_when_a_kind_may_be_mistyped(pipeline):
    tail = pipeline.spawn("tail", "podz")
    await eventually(lambda: "Following" in tail.output())
    assert tail.output().startswith("podz is not built in")


def test_resources_that_would_share_a_heading_keep_their_names():
    resources = ["cpu", "kubernetes.io/batch-cpu", "amd.com/gpu", "nvidia.com/gpu"]
    assert list(usage.titles(resources).values()) == ["CPU", "BATCH-CPU", *resources[2:]]


async def test_verify_finds_each_kind_of_difference_and_reset_mends_them(api, pipeline):
    await populate(api, pipeline)
    assert (await pipeline.command("verify", "-o", "json")).json == {
        "ok": True,
        "checked": {"pod": 2, "node": 3},
        "differences": [],
    }
    await pipeline.services[0].stop()
    await api.delete(PODS, "default/web", gracePeriodSeconds=0)
    await api.patch(PODS, "default/train", {"metadata": {"labels": {"a": "b"}}})
    await create(api, pod("new", node="cpu-1"))
    found = await pipeline.command("verify", "--wait", "0s", "-o", "json")
    assert found.code == 1
    assert [(d["kind"], d["key"], d["problem"][:10]) for d in found.json["differences"]] == [
        ("pod", "default/new", "not in the"),
        ("pod", "default/train", "the cached"),
        ("pod", "default/web", "only in th"),
        ("totals", "cpu-1", "cached not"),
        ("totals", "cpu-2", "cached cpu"),
    ]

    neighbour = pipeline.store.key("state").replace("}", "-2}")
    await pipeline.store.command("SET", neighbour, "kept")
    assert (await pipeline.command("reset", "-o", "json")).json["streams"] == 2
    assert await pipeline.store.command("GETDEL", neighbour) == b"kept"
    refused = await pipeline.command("verify")
    assert (refused.code, refused.err) == (1, "schedbus: pod is syncing\n")
    pipeline.run("watcher", kinds=CORE)
    await pipeline.synced()
    assert await pipeline.cache.keys(POD) == ["default/new", "default/train"]


async def test_a_long_verify_does_not_call_the_later_kinds_stale(
    api, pipeline, monkeypatch, capsys
):
    await populate(api, pipeline)

    async def read_an_hour_ago(store):
        found = await checkpoints(store)
        for each in found.values():
            each.confirmed_monotonic -= 3600
        return found

    monkeypatch.setattr(verify, "checkpoints", read_an_hour_ago)
    with pytest.raises(typer.Exit) as ending:
        await inspect.unwrap(verify.verify)(pipeline.settings)
    assert ending.value.exit_code == 0
    assert "Checked: 2 pod, 3 node" in capsys.readouterr().out


async def test_a_service_says_what_is_away_and_keeps_trying(plane, pipeline, tmp_path):
    closed = Port()
    away = f"127.0.0.1:{closed.number}"
    config = tmp_path / "away"
    config.write_text(plane.kubeconfig.read_text().replace(plane.url, f"https://{away}"))
    services = {
        f"NATS at {away}": pipeline.spawn("watcher", nats_url=f"nats://u:hunter2@{away}"),
        f"Redis at {away}": pipeline.spawn("cache", redis_url=f"redis://:hunter2@{away}"),
        "API server": pipeline.spawn("reconciler", kubeconfig=config),
    }
    for complaint, service in services.items():
        await eventually(lambda c=complaint, s=service: c in s.output())
        service.stop()
        lines = [json.loads(line) for line in service.output().splitlines()]
        assert (service.returncode, lines[-1]["event"]) == (0, "stopped")
        assert "hunter2" not in service.output()
        assert "Traceback" not in service.output()
