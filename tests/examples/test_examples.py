"""Each file in examples/, run as its first lines say."""

import asyncio
import json
import os
import shutil
import sys
from pathlib import Path

import aiohttp
import pytest

from schedbus import NODE, POD, Resource
from schedbus.model.resources import CRDS
from schedbus_sandbox.ports import Port
from schedbus_sandbox.process import Process, spawn
from tests.support.objects import create, manifest, node, pod
from tests.support.pipeline import SCHEDBUS
from tests.support.waiting import eventually

EXAMPLES = Path(__file__).parents[2] / "examples"
GPU, LABEL = "nvidia.com/gpu", "example.com/free-gpus"
QUICK = {"kinds": ("pod", "node"), "stale_after": 3}
_ANYTHING = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
_SPEC = {
    "group": "ray.io",
    "scope": "Namespaced",
    "names": {"kind": "RayJob", "plural": "rayjobs"},
    "versions": [{"name": "v1", "served": True, "storage": True, "schema": _ANYTHING}],
}
RAYJOB_CRD = manifest(CRDS.api_version, CRDS.kind, "rayjobs.ray.io", spec=_SPEC)


@pytest.fixture
def launch(pipeline, tmp_path):
    def start(name, *arguments):
        command = [sys.executable] * name.endswith(".py") + [EXAMPLES / name, *arguments]
        log = tmp_path / f"example-{len(pipeline.processes)}.log"
        pipeline.processes.append(Process(name, command, log=log, env=pipeline.env()))
        pipeline.processes[-1].start()
        return pipeline.processes[-1]

    return start


async def says(process, text):
    def check():
        assert text in process.output()

    await eventually(check)


def test_no_example_goes_untested():
    tests = Path(__file__).read_text()
    files = [path.name for path in EXAMPLES.iterdir() if path.suffix in (".py", ".sh")]
    assert [name for name in files if f'"{name}"' not in tests] == []


async def test_the_shell_subscriber_hears_one_nodes_pods(api, pipeline, launch):
    await pipeline.start(**QUICK)
    shell = launch("subscribe.sh", f"schedbus.{pipeline.cluster}.pod.*.n1_example.>")
    await says(shell, "Following")

    await create(api, pod("other", node="n2"))
    await create(api, pod("mine", node="n1.example"))

    await says(shell, "}\n")
    [event] = map(json.loads, shell.output().splitlines()[1:])
    assert (event["type"], event["name"]) == ("added", "mine")


async def test_the_alarm_warns_when_gpus_run_low_and_says_when_they_are_back(api, pipeline, launch):
    await create(api, node("n1", extended={GPU: "8"}))
    await create(api, pod("small", node="n1", extended={GPU: "2"}))
    await pipeline.start(**QUICK)
    alarm = launch("gpu_alarm.py", "--below", "4")
    await says(alarm, "OK: 6 of 8 GPUs free")

    await create(api, pod("large", node="n1", extended={GPU: "5"}))
    await says(alarm, "LOW: 1 of 8 GPUs free")
    await api.patch(POD.resource, "default/large", {"status": {"phase": "Succeeded"}}, "status")

    await eventually(lambda: alarm.output().count("OK: 6 of 8") == 2)


async def test_two_replicas_of_a_controller_share_the_work_and_one_can_die(api, pipeline, launch):
    await pipeline.start(**QUICK)
    port = Port()
    first = launch("gpu_labels.py", "--workers", "1")
    second = launch("gpu_labels.py", "--workers", "1", "--http", f"127.0.0.1:{port.number}")
    launch("gpu_labels.py", "--dry-run")
    names = []

    async def everyone_has_worked():
        names.append(f"n{len(names)}")
        await create(api, node(names[-1], extended={GPU: "4"}))
        return len({outcome.replica for outcome in pipeline.outcomes}) == 3

    async def labels_are(expected):
        nodes = await api.list(NODE.resource)
        assert {
            n["metadata"]["name"]: n["metadata"]["labels"].get(LABEL) for n in nodes
        } == expected

    await eventually(everyone_has_worked, interval=0.3)
    await eventually(lambda: labels_are(dict.fromkeys(names, "4")))
    queues = (await pipeline.client.status()).queues
    assert {(q.controller, q.dry_run) for q in queues} == {("gpu-labels", d) for d in (True, False)}
    async with aiohttp.request("GET", f"http://127.0.0.1:{port.number}/metrics") as reply:
        assert 'controller="gpu-labels"' in await reply.text()

    await asyncio.to_thread(first.stop)
    assert first.returncode == 0
    await create(api, pod("train", node="n0", extended={GPU: "3"}))
    await eventually(lambda: labels_are(dict.fromkeys(names, "4") | {"n0": "1"}))
    assert second.running


async def test_a_crd_reaches_the_bus_and_the_cache_with_only_its_chosen_fields(
    api, plane, pipeline, launch, tmp_path
):
    plane.install_crds([RAYJOB_CRD])
    heard = await pipeline.listen("rayjob.>")
    pipeline.run("cache")
    # The installed command, which unlike `python -m` does not have the current folder on its path.
    command = [Path(SCHEDBUS[0]).with_name("schedbus"), "watcher", "--kinds", "ray_jobs:RAYJOB"]
    with (tmp_path / "watcher.log").open("wb") as log:
        watcher = spawn(command, output=log, env=pipeline.env(), cwd=EXAMPLES)
    try:
        follower = launch("ray_jobs.py")
        await says(follower, "Synced()")
        groups = {"workerGroupSpecs": [{"replicas": 2, "template": "private"}, {"replicas": 3}]}
        spec = {"entrypoint": "private", "rayClusterSpec": groups}
        job = manifest("ray.io/v1", "RayJob", "tune", "default", spec=spec)
        rayjobs = Resource("ray.io/v1", "RayJob", "rayjobs")
        await api.create(rayjobs, job | {"status": {"jobStatus": "RUNNING"}})
        await says(follower, "default/tune: RUNNING, 5 workers")

        async def cached():
            kinds = (await pipeline.status()).kinds
            assert ("rayjob", "synced", 1) in [(k.kind, k.state, k.objects) for k in kinds]

        await eventually(cached)
        await api.delete(rayjobs, "default/tune")
        await says(follower, "default/tune: deleted")
        assert heard
        assert "private" not in json.dumps(heard)
    finally:
        watcher.kill()
        watcher.wait()
        await api.delete(CRDS, "rayjobs.ray.io")


def test_a_users_own_test_gets_the_fixtures_with_no_setup(tmp_path):
    for name in ("gpu_labels.py", "test_gpu_labels.py", "ray_jobs.py"):
        shutil.copy(EXAMPLES / name, tmp_path)
    shutil.copy(Path(__file__).with_name("users_tests.py"), tmp_path / "test_ray.py")
    (tmp_path / "conftest.py").write_text(
        "import pytest\n"
        "@pytest.fixture(scope='session')\n"
        f"def schedbus_crds(): return [{RAYJOB_CRD!r}]\n"
    )
    command = [sys.executable, "-m", "pytest", "-q", f"--basetemp={tmp_path / 'temp'}"]
    env = {name: text for name, text in os.environ.items() if not name.startswith("PYTEST_")}
    with Process("pytest", command, log=tmp_path / "pytest.log", env=env) as run:
        assert run.wait(200) == 0, run.output()
    assert "3 passed" in run.output()
