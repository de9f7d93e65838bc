"""From start to a full cache: against kube-scheduler, kopf and a bare list."""

import os
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench.results import Row
from bench.rig import cpu_seconds, peak_megabytes, rig, verified
from schedbus.bus.streams import Stream
from schedbus.kube.watch import Collection
from schedbus.model.resources import PODS
from schedbus.status import awaits_sync
from schedbus_sandbox.process import Process
from tests.support.streams import entries
from tests.support.waiting import eventually


@dataclass
class Start:
    seconds: float
    megabytes: dict
    cpu: dict


def _meter(plane):
    """Starts the clocks. The returned function stops them, given the contender's processes."""
    servers = {"kube-apiserver": plane.apiserver.pid, "etcd": plane.etcd.pid}
    before, began = {name: cpu_seconds(pid) for name, pid in servers.items()}, time.monotonic()

    def finish(**pids):
        seconds = time.monotonic() - began
        cpu = {
            name: cpu_seconds(pid) - before.get(name, 0) for name, pid in (pids | servers).items()
        }
        return Start(seconds, {name: peak_megabytes(pid) for name, pid in pids.items()}, cpu)

    return finish


async def start_schedbus(plane, pipeline, watcher=(), cache=()):
    finish = _meter(plane)
    services = pipeline.spawn("watcher", *watcher), pipeline.spawn("cache", *cache)

    async def is_ready():
        """What `status --wait` waits for. Starting that command would take a core from them."""
        behind = await awaits_sync(pipeline.store, pipeline.settings.stale_after)
        return not behind and (await pipeline.status()).ready

    await eventually(is_ready, timeout=600)
    pids = {each.name: each.pid for each in services}
    return finish(**pids, NATS=pipeline.nats.pid, Redis=pipeline.redis.pid)


async def schedbus(rig):
    async with rig.pipeline() as pipeline:
        start = await start_schedbus(rig.plane, pipeline)
        await verified(pipeline)
    return start


async def scheduler(rig):
    finish = _meter(rig.plane)
    with rig.plane.scheduler as server:
        return finish(scheduler=server.pid)


async def kopf(rig):
    script = Path(__file__).with_name("kopf_peer.py")
    command = [sys.executable, "-m", "kopf", "run", "--standalone", "-A", "--quiet", script]
    env = os.environ | {"KUBECONFIG": str(rig.plane.kubeconfig), "PODS": str(rig.pods)}
    log = rig.folder / f"kopf-{time.monotonic_ns()}.log"
    finish = _meter(rig.plane)
    with Process("kopf", command, log=log, env=env) as peer:
        await eventually(lambda: not peer.running or "seen every pod" in peer.output(), timeout=900)
        assert peer.running, peer.output()
        return finish(kopf=peer.pid)


async def bare_list(rig):
    """The floor: the same consistent pages, fetched and thrown away."""
    finish = _meter(rig.plane)
    pages = Collection(rig.api, PODS.collection()).pages()
    assert sum([len(page.items) async for page in pages]) == rig.pods
    return finish()


async def bare_stream(rig):
    """The same objects as a streaming list, which is a watch that begins with all of them."""
    params = dict.fromkeys(("watch", "sendInitialEvents", "allowWatchBookmarks"), "true")
    params["resourceVersionMatch"] = "NotOlderThan"
    finish, lines = _meter(rig.plane), 0
    async with rig.api.stream("GET", PODS.collection(), params=params) as body:
        while lines <= rig.pods:  # A bookmark ends them.
            chunk = await body.readany()
            assert chunk, f"the watch ended after {lines} pods"
            lines += chunk.count(b"\n")
    return finish()


async def second_reader(rig):
    """The API server's own count of requests for pods, while a reader gets them all."""

    async def requests():
        async with rig.api.stream("GET", "/metrics") as body:
            lines = (await body.read()).decode().splitlines()
        counts = (each for each in lines if each.startswith("apiserver_request_total{"))
        wanted = (each for each in counts if 'resource="pods"' in each and "WATCH" not in each)
        return sum(float(each.split()[-1]) for each in wanted)

    async with rig.pipeline() as pipeline:
        watcher = pipeline.spawn("watcher", "--kinds", "pod")
        await eventually(lambda: "synced" in watcher.output(), timeout=600)
        watcher.stop()
        before, began = await requests(), time.monotonic()
        found = await entries(Stream(pipeline.bus, "pod"))
        seconds = time.monotonic() - began
    assert len(found) == rig.pods + 1, "every pod, and the marker"
    return seconds, await requests() - before


def profile(starts):
    """Median CPU seconds and peak megabytes, by process."""
    words = []
    for name in starts[0].cpu:
        words.append(f"{name} {median(each.cpu[name] for each in starts):.1f} s")
        if name in starts[0].megabytes:
            words[-1] += f" ({median(each.megabytes[name] for each in starts):.0f} MB)"
    return ", ".join(words)


async def measure(options):
    contenders = [scheduler, schedbus, bare_list, bare_stream] + ([] if options.no_kopf else [kopf])
    starts = {each: [] for each in contenders}
    async with rig() as stage:
        await stage.grow(options.nodes, options.pods)
        for _ in range(options.runs):
            for contender in contenders:
                await stage.collect_garbage()
                starts[contender].append(await contender(stage))
        read_in, calls = await second_reader(stage)
    for contender, own in starts.items():
        times = " ".join(f"{each.seconds:.1f}" for each in own)
        print(f"{contender.__name__}: {times} s. CPU: {profile(own)}")

    time_of = {each: median(start.seconds for start in own) for each, own in starts.items()}
    size_of = {each: median(sum(s.megabytes.values()) for s in own) for each, own in starts.items()}
    ours, theirs, floor = time_of[schedbus], time_of[scheduler], time_of[bare_list]
    took, size = f"{ours:.1f} s", f"{options.nodes:,} nodes and {options.pods:,} pods"
    rows = [
        Row(
            f"Start to ready, {size}",
            took,
            f"kube-scheduler {theirs:.1f} s",
            ours / theirs,
            1.1,
            0.7,
        ),
        Row("The same, against a bare paged list", took, f"aiohttp {floor:.1f} s", ours / floor),
    ]
    if kopf in starts:
        slow = time_of[kopf]
        peer = f"kopf {slow:.1f} s"
        rows.append(Row("The same, times faster than kopf", took, peer, slow / ours, 5, 10, True))
    streamed, paged = time_of[bare_stream], f"paged {floor:.1f} s"
    rows.append(Row("A bare streaming list of them", f"{streamed:.1f} s", paged, streamed / floor))
    mine, peers = size_of[schedbus], size_of[scheduler]
    return [
        *rows,
        Row(
            "Peak memory of watcher, cache, NATS and Redis",
            f"{mine:.0f} MB",
            f"kube-scheduler {peers:.0f} MB",
            mine / peers,
            0.65,
            0.45,
        ),
        Row("A second reader gets every pod", f"{read_in:.1f} s, {calls:.0f} API requests"),
    ]
