"""Fan one pod out to every node: a BroadcastJob against kube-controller-manager's DaemonSet.

The two take turns on one API server, each warm, alone and with its client's rate limit lifted.
The clock runs from creating the owner until a watch has seen the last pod. Then the job's pods
end one by one, to show what a pod event costs.
"""

import asyncio
import os
import statistics
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import msgspec

from bench.population import everyday_node, in_parallel, node_name
from bench.results import Row
from bench.rig import cpu_seconds
from bench.rig import rig as new_rig
from schedbus.kube.watch import Collection
from schedbus.model.meta import Object
from schedbus.model.resources import BROADCASTJOBS, PODS
from schedbus_reconciler.broadcastjob import CONTROLLER, fit
from schedbus_sandbox import manifests
from schedbus_sandbox.kubernetes_servers import ControllerManager
from schedbus_sandbox.seeding import create, locate
from tests.support.servers import crds_under_test
from tests.support.waiting import eventually

TARGET = 1.5
POD_EVENTS_A_SECOND = 100
_UNLIMITED = ["--kube-api-qps=100000", "--kube-api-burst=100000"]


_counts, _misfit = Counter(), fit.misfit


def _counting_misfit(spec, node):
    _counts["tested"] += 1
    return _misfit(spec, node)


async def _counting_reconcile(key, ctx):
    """Runs in the reconciler, and begins each outcome with the fit tests made so far."""
    fit.misfit = _counting_misfit
    ctx.report("tested", "Node", str(_counts["tested"]))
    return await CONTROLLER.reconcile(key, ctx)


COUNTING = replace(CONTROLLER, reconcile=_counting_reconcile)


async def fan_out(api, owner, count):
    """Create the owner. Returns the seconds until it had `count` pods, and their keys."""
    pods, keys = Collection(api, PODS.collection("default")), []
    decode = msgspec.json.Decoder(Object).decode
    version = await pods.version(30)
    began = time.perf_counter()
    await create(api, owner)
    async with asyncio.timeout(300):
        while True:  # The API server closes a watch that falls behind.
            async for events in pods.watch(version, seconds=300, grace=10):
                keys += [decode(each.object).key for each in events if each.type == "ADDED"]
                version = decode(events[-1].object).metadata.resource_version
                if len(keys) >= count:
                    return time.perf_counter() - began, keys


async def remove(api, owner):
    await api.delete(*locate(owner), propagationPolicy="Background")
    while await api.list(PODS, "default", limit="100000"):
        await api.call("DELETE", PODS.collection("default"), {"gracePeriodSeconds": 0})


async def timed(rig, owner, count, processes):
    """The fan-out's seconds, the CPU of `processes` and of the control plane, and the pods."""

    def cpu():
        groups = (processes, (rig.plane.apiserver, rig.plane.etcd))
        return [sum(cpu_seconds(each.pid) for each in group) for group in groups]

    before = cpu()
    seconds, keys = await fan_out(rig.api, owner, count)
    own, plane = (after - earlier for after, earlier in zip(cpu(), before, strict=True))
    return {"seconds": seconds, "cpu": own, "plane": plane}, keys


def daemonset(name, **spec):
    built = manifests.workload("DaemonSet", name, cpu="10m", **spec)
    del built["spec"]["replicas"]
    return built


def broadcastjob(name, **spec):
    return manifests.broadcastjob(name, template=manifests.pod_spec(cpu="10m", **spec))


async def warm_up(api, build):
    """One pod on one node, which shows that the controller has read the cluster."""
    owner = build("warm-up", nodeSelector={"kubernetes.io/hostname": node_name(0)})
    await fan_out(api, owner, 1)
    await remove(api, owner)


async def measure_daemonset(rig, count):
    options = {"controllers": ["daemonset"], "args": _UNLIMITED}
    owner = daemonset("fan-out")
    with ControllerManager(rig.folder / "manager", rig.plane.apiserver, **options) as manager:
        await warm_up(rig.api, daemonset)
        result, _ = await timed(rig, owner, count, [manager])
    await remove(rig.api, owner)
    return result


async def measure_job(rig, count):
    owner = broadcastjob("fan-out")
    settings = {"controllers": ("bench.broadcastjob:COUNTING",), "kube_api_qps": 0}
    async with rig.pipeline(kinds=("pod", "node", "broadcastjob"), **settings) as pipeline:
        processes = [pipeline.spawn(name) for name in ("watcher", "cache", "reconciler")]

        async def ready():
            if ended := [each for each in processes if not each.running]:
                raise SystemExit(f"the {ended[0].name} ended: {ended[0].last_words()}")
            status = await pipeline.status()
            return status.ready and len(status.replicas) == len(processes)

        await eventually(ready)
        await warm_up(rig.api, broadcastjob)
        result, keys = await timed(rig, owner, count, [*processes, pipeline.nats, pipeline.redis])
        await reaches(rig.api, owner, "active", count)
        result |= await end_pods(rig.api, pipeline, owner, keys, processes[-1])
    await remove(rig.api, owner)
    return result


async def end_pods(api, pipeline, job, keys, reconciler):
    await pipeline.idle("broadcastjob")
    pipeline.outcomes.clear()
    before, began = cpu_seconds(reconciler.pid), time.monotonic()

    async def end(at):
        await asyncio.sleep(began + at / POD_EVENTS_A_SECOND - time.monotonic())
        await api.patch(PODS, keys[at], {"status": {"phase": "Succeeded"}}, "status")

    await in_parallel(end, range(len(keys)))
    await reaches(api, job, "phase", "completed")
    spent = cpu_seconds(reconciler.pid) - before
    await pipeline.queue("broadcastjob").add([locate(job)[1]])  # For the count after the last pass.
    await pipeline.idle("broadcastjob")
    tested = [int(each.actions[0].key) for each in pipeline.outcomes]
    passes = sum(len(each.actions) > 1 for each in pipeline.outcomes)
    return {"passes": passes, "tested": max(tested) - min(tested), "ending_cpu": spent}


async def reaches(api, job, field, value):
    async def check():
        return (await api.get(BROADCASTJOBS, locate(job)[1])).get("status", {}).get(field) == value

    await eventually(check)


async def measure(options):
    # The reconciler imports COUNTING from this module.
    os.environ["PYTHONPATH"] = str(Path(__file__).parents[1])
    count, results = options.nodes, {measure_daemonset: [], measure_job: []}
    async with new_rig(crds=crds_under_test()) as rig:
        await in_parallel(lambda index: create(rig.api, everyday_node(index)), range(count))
        for turn in range(options.runs):
            for contender in list(results)[:: -1 if turn % 2 else 1]:
                results[contender].append(await contender(rig, count))
                print(contender.__name__, results[contender][-1])

    def median(contender, field):
        return statistics.median(each[field] for each in results[contender])

    ours, theirs = median(measure_job, "seconds"), median(measure_daemonset, "seconds")
    tested = max(each["tested"] for each in results[measure_job])
    return [
        Row(
            f"A BroadcastJob fans out to {count:,} nodes",
            f"{ours:.1f} s",
            f"DaemonSet controller {theirs:.1f} s",
            ours / theirs,
            TARGET,
        ),
        Row(
            f"Its pods end, {POD_EVENTS_A_SECOND} a second",
            f"{median(measure_job, 'passes'):.0f} passes, {tested} nodes tested for fit",
        ),
    ]
