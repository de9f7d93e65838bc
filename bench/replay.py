"""Events a second from watch bytes to Redis, against the API server's own top write rate.

A watch is recorded while a bare client creates, updates and deletes pods as fast as it can. A
stand-in then plays that recording to the watcher several times over, as fast as it is read.
"""

import asyncio
import ssl
import time
from contextlib import asynccontextmanager
from statistics import median

import msgspec
from aiohttp import web

from bench.population import WORKLOADS, everyday_pod, in_parallel
from bench.results import Row
from bench.rig import bare_watch, cpu_seconds, rig
from schedbus.kinds import POD
from schedbus.kube.watch import Collection
from schedbus.model.resources import PODS
from schedbus.runtime.tasks import run_all
from schedbus_sandbox.credentials import write_kubeconfig
from schedbus_sandbox.manifests import namespace
from schedbus_sandbox.ports import LOOPBACK, Port
from schedbus_sandbox.seeding import create
from tests.support.waiting import eventually

PODS_RECORDED = 2000
REPEATS = 12


async def record(stage):
    """The lines of a watch, and the best rate of the three kinds of write."""
    api, lines, rates = stage.api, [], {}
    for team in range(10):
        await create(api, namespace(f"team-{team}"))
    pods = [everyday_pod(f"p{n}", n % WORKLOADS, n % 1000) for n in range(PODS_RECORDED)]

    def key(pod):
        return f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"

    writes = {
        "create": lambda pod: api.create(PODS, pod),
        "status": lambda pod: api.patch(PODS, key(pod), {"status": pod["status"]}, "status"),
        "delete": lambda pod: api.delete(PODS, key(pod), gracePeriodSeconds=0),
    }
    source = Collection(api, PODS.collection())
    version = await source.version(30)

    async def listen():
        async for event in bare_watch(source, version):
            lines.append(msgspec.json.encode(event) + b"\n")

    async def write():
        for name, call in writes.items():
            began = time.monotonic()
            await in_parallel(call, pods)
            rates[name] = len(pods) / (time.monotonic() - began)
        await eventually(lambda: sum(b'"DELETED"' in line[:20] for line in lines) == len(pods))

    await run_all(listen(), write())
    print(", ".join(f"{name} {rate:.0f} a second" for name, rate in rates.items()))
    return lines, max(rates.values())


@asynccontextmanager
async def player(stage, chunks, go, uid="u"):
    """Serves an empty cluster, whose first watch of pods gets the chunks once `go` is set."""

    async def handle(request):
        if "watch" not in request.query:
            return web.json_response({"metadata": {"uid": uid, "resourceVersion": str(10**9)}})
        response = web.StreamResponse()
        await response.prepare(request)
        if request.path.endswith("/pods"):
            await go.wait()
            while chunks:
                await response.write(chunks.pop(0))
        return await asyncio.Future()

    server, port = stage.plane.apiserver, Port()
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(server.identity.cert, server.identity.key)
    runner = web.ServerRunner(web.Server(handle, handler_cancellation=True), shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, LOOPBACK, port.number, ssl_context=tls).start()
    url, path = f"https://{LOOPBACK}:{port.number}", stage.folder / "player.kubeconfig"
    try:
        yield write_kubeconfig(path, server=url, ca=server.authority.cert, user={"token": "any"})
    finally:
        await runner.cleanup()


async def replay(stage, lines):
    """The recording ends with every pod deleted. Its first line, once more, marks the end."""
    last = lines[0].replace(b'"name":"p', b'"name":"last-p', 1)
    meta = msgspec.json.decode(last)["object"]["metadata"]
    key, go = f"{meta['namespace']}/{meta['name']}", asyncio.Event()
    chunks = [b"".join(lines[first : first + 100]) for first in range(0, len(lines), 100)]
    async with (
        player(stage, [*chunks * REPEATS, last], go) as kubeconfig,
        stage.pipeline(kinds=("pod", "node")) as pipeline,
    ):
        processes = [pipeline.spawn("watcher", kubeconfig=kubeconfig), pipeline.spawn("cache")]
        processes += [pipeline.nats, pipeline.redis]
        await pipeline.synced()
        before, began = [cpu_seconds(each.pid) for each in processes], time.monotonic()
        go.set()
        await eventually(lambda: pipeline.cache.get(POD, key), timeout=600)
        seconds, events = time.monotonic() - began, len(lines) * REPEATS
        spent = (cpu_seconds(each.pid) - old for each, old in zip(processes, before, strict=True))
        costs = (f"{p.name} {s / events * 1e6:.0f}" for p, s in zip(processes, spent, strict=True))
        print(f"{events / seconds:.0f} events a second. CPU µs for each: {', '.join(costs)}")
        assert await pipeline.cache.keys(POD) == [key]
        assert [each.requested["pods"] for each in (await pipeline.cache.totals()).values()] == [1]
    return events / seconds


async def measure(options):
    async with rig() as stage:
        lines, top = await record(stage)
        rate = median([await replay(stage, lines) for _ in range(options.runs)])
    work, peer = "Events a second, from watch bytes to Redis", f"API server {top:.0f} writes"
    return [Row(work, f"{rate:,.0f}", peer, rate / top, 15, 30, True)]
