"""PodGroups a second, with the rate limit lifted, against a bare client.

Each trial starts from bare pods that have no group, and is checked against the API server. The
clock runs from the first group to the last, so no process's start is in it.
"""

import os
import statistics
import time
from dataclasses import dataclass
from functools import partial
from urllib.parse import urlsplit

import aiohttp
import msgspec

from bench.latency_relay import relay
from bench.population import everyday_pod, in_parallel
from bench.results import Row
from bench.rig import cpu_seconds
from bench.rig import rig as new_rig
from schedbus.kube import STRATEGIC_PATCH
from schedbus.model.pod import Pod
from schedbus.model.resources import PODGROUPS, PODS
from schedbus.model.volcano import GROUP_ANNOTATION
from schedbus_reconciler.podgroup.derive import derive_group
from schedbus_sandbox.credentials import write_kubeconfig
from schedbus_sandbox.ports import LOOPBACK
from schedbus_sandbox.testing.wipe import wipe
from tests.support.servers import crds_under_test
from tests.support.waiting import eventually

PODS_AT_ONCE = 2000
WORKERS = 32
_MORE_RUNS = 3
"""A trial is short, and a shared machine's speed can change by half from one to the next."""


@dataclass
class Trial:
    rate: float
    cpu: dict
    """Milliseconds for each group, by process."""


async def trial(rig, count, contender):
    wipe(rig.plane.apiserver)
    pods = []

    async def create(index):
        pods.append(await rig.api.create(PODS, bare_pod(f"p{index}")))

    await in_parallel(create, range(count))
    result = await contender(rig, pods)
    groups = {each["metadata"]["name"] for each in await rig.api.list(PODGROUPS)}
    listed = [each["metadata"] for each in await rig.api.list(PODS)]
    assert len(groups) == count
    assert groups == {each["annotations"][GROUP_ANNOTATION] for each in listed}
    return result


def bare_pod(name):
    pod = everyday_pod(name)
    del pod["metadata"]["ownerReferences"], pod["spec"]["nodeName"], pod["status"]
    pod["metadata"]["namespace"], pod["spec"]["schedulerName"] = "default", "volcano"
    return pod


def meter(plane, groups, **others):
    """Starts to count CPU. The returned function gives a `Trial.cpu`."""
    pids = {"apiserver": [plane.apiserver.pid], "etcd": [plane.etcd.pid], **others}

    def read():
        return {name: sum(map(cpu_seconds, each)) * 1000 / groups for name, each in pids.items()}

    before = read()
    return lambda: {name: now - before[name] for name, now in read().items()}


async def bare_client(rig, pods, *, workers):
    """The same two requests for each pod, with their bodies made before the clock starts."""
    work = []
    for pod in (msgspec.convert(each, Pod) for each in pods):
        group = derive_group(pod, ())
        body = {"apiVersion": PODGROUPS.api_version, "kind": PODGROUPS.kind}
        body |= msgspec.to_builtins(group)
        patch = {"metadata": {"annotations": {GROUP_ANNOTATION: group.metadata.name}}}
        work.append((pod.key, msgspec.json.encode(body), msgspec.json.encode(patch)))

    async def send(method, path, body, body_type):
        headers = {"Content-Type": body_type}
        async with session.request(method, path, data=body, headers=headers) as answer:
            await answer.read()

    async def serve(item):
        key, group, patch = item
        await send("POST", PODGROUPS.collection("default"), group, "application/json")
        await send("PATCH", PODS.path(key), patch, STRATEGIC_PATCH)

    async with aiohttp.ClientSession(
        rig.plane.url,
        connector=aiohttp.TCPConnector(ssl=rig.plane.apiserver.authority.client_context(), limit=0),
        headers={"Authorization": f"Bearer {rig.plane.token}", "Accept-Encoding": "identity"},
        raise_for_status=True,
    ) as session:
        spent, began = meter(rig.plane, len(pods), client=[os.getpid()]), time.monotonic()
        await in_parallel(serve, work, workers)
        return Trial(len(pods) / (time.monotonic() - began), spent())


async def schedbus(rig, pods, *, workers, replicas=1, delay=0):
    """Real processes. The cache starts last, so that all reconcilers set off together."""
    plane = rig.plane
    async with (
        relay(urlsplit(plane.url).port, delay) as port,
        rig.pipeline() as pipeline,
    ):
        distant = write_kubeconfig(
            rig.folder / "distant.kubeconfig",
            server=f"https://{LOOPBACK}:{port}",
            ca=plane.apiserver.authority.cert,
            user={"token": plane.token},
        )
        settings = {"controllers": "podgroup", "workers": workers, "kube_api_qps": 0}
        settings["kubeconfig"] = distant if delay else plane.kubeconfig
        pids = {
            "reconciler": [pipeline.spawn("reconciler", **settings).pid for _ in range(replicas)],
            "watcher": [pipeline.spawn("watcher").pid],
        }

        async def only_the_cache_is_missing():
            status = await pipeline.status()
            assert len(status.replicas) == replicas + 1
            assert all(kind.lag for kind in status.kinds)

        await eventually(only_the_cache_is_missing, interval=0.5)
        pids["cache"] = [pipeline.spawn("cache").pid]

        def served():
            """By key, when its first good pass ended."""
            good = (each for each in reversed(pipeline.outcomes) if each.result == "success")
            return {each.key: each.time for each in good}

        await eventually(served, interval=0.01)
        spent = meter(
            plane, len(pods), **pids, nats=[pipeline.nats.pid], redis=[pipeline.redis.pid]
        )
        await eventually(lambda: len(served()) >= len(pods), timeout=600, interval=0.25)
        cpu = spent()
    ends = sorted(each.timestamp() for each in served().values())
    # An outcome marks the end of a pass, so each worker's first came before the clock started.
    return Trial(max(len(pods) - workers * replicas, 1) / (ends[-1] - ends[0]), cpu)


async def compare(rig, title, contenders, runs, *goals):
    """Trials take turns, so that a machine's moods fall on all. The peer comes first."""
    trials = {name: [] for name in contenders}
    for _ in range(runs):
        for name, (count, contender) in contenders.items():
            trials[name].append(await trial(rig, count, contender))
    rates = []
    for name, own in trials.items():
        cpu = (f"{p} {statistics.median(each.cpu[p] for each in own):.2f}" for p in own[0].cpu)
        each_rate = " ".join(f"{each.rate:.1f}" for each in own)
        print(f"{name}: {each_rate} groups a second. CPU ms for each: {', '.join(cpu)}")
        rates.append(statistics.median(each.rate for each in own))
    (peer, _), (theirs, ours) = contenders, rates
    return Row(
        title, f"{ours:.0f}", f"{peer} {theirs:.0f}", ours / theirs, *goals, more_is_better=True
    )


async def measure(options):
    contenders = {
        "bare aiohttp": (PODS_AT_ONCE, partial(bare_client, workers=WORKERS)),
        "schedbus": (PODS_AT_ONCE, partial(schedbus, workers=WORKERS)),
    }
    title = f"PodGroups a second, for {PODS_AT_ONCE:,} bare pods"
    async with new_rig(crds=crds_under_test()) as rig:
        return [await compare(rig, title, contenders, options.runs * _MORE_RUNS, 0.7, 0.9)]
