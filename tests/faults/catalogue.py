"""Every fault. Each is a context manager: it lasts for the block, or has struck by its start."""

import asyncio
import json
import secrets
import shutil
import time
from asyncio import to_thread
from collections.abc import Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

from schedbus.model.resources import CRDS, PODS
from schedbus.runtime.tasks import stop
from tests.faults import neighbours
from tests.faults.observer import Observer
from tests.faults.rig import SERVICES
from tests.support.ensembles import tell
from tests.support.extremes import many_labels, owner
from tests.support.objects import create, pod
from tests.support.skewed import restart_skewed
from tests.support.waiting import eventually
from tests.support.wire import ODD_MESSAGES, send_raw

STORE_BYTES = 16 * 2**20
"""What the lone NATS server has to be limited to."""


@dataclass(frozen=True)
class Fault:
    name: str
    target: str
    """Faults are mixed only with those of other targets."""
    inject: Callable
    symptom: str
    """What a log or a refusal says once the fault has bitten."""
    survivable: bool
    """Service resumes while it lasts."""
    long: bool
    """`make test` leaves it to `make test-long`."""


FAULTS = {}


def fault(name, target, symptom, *, survivable=False, long=False, **arguments):
    def register(function):
        inject = partial(asynccontextmanager(function), **arguments)
        FAULTS[name] = Fault(name, target, inject, symptom, survivable, long)
        return function

    return register


async def killed(rig, service):
    victim = rig.busiest(service)
    victim.kill()
    yield
    victim.start()


async def frozen(rig, service):
    victim = rig.busiest(service)
    victim.freeze()
    yield
    victim.resume()


for _name in SERVICES:
    fault(f"{_name} killed", _name, "taking duties", survivable=True, service=_name)(killed)
    fault(f"{_name} frozen", _name, "taking duties", survivable=True, service=_name)(frozen)


async def skewed(rig, service, seconds):
    victim = rig.rng.choice(rig.replicas[service])
    restart_skewed(victim, seconds)
    yield
    victim.kill()
    victim.start()


for _name, _symptom in (("watcher", "clock skew"), ("cache", "taking duties")):
    for _way, _seconds in (("ahead", 3600), ("behind", -3600)):
        _how = {"survivable": True, "long": True, "service": _name, "seconds": _seconds}
        fault(f"{_name}'s clock {_way}", _name, _symptom, **_how)(skewed)


@fault("all services killed", "services", "NoResponders")
async def all_killed(rig):
    victims = [process for replicas in rig.replicas.values() for process in replicas]
    for victim in victims:
        victim.kill()
    yield
    for victim in victims:
        victim.start()


def copy_of(server):
    """Its data as a crash would leave it."""
    copy = server.folder / "copy"
    server.freeze()
    shutil.copytree(server.data, copy)
    server.resume()
    return copy


def replace_data(server, copy):
    shutil.rmtree(server.data)
    if copy:
        copy.rename(server.data)


@fault("NATS restarted", "nats", "NATS")
async def nats_restarted(rig):
    await to_thread(rig.rng.choice((rig.nats.stop, rig.nats.kill)))
    yield
    await to_thread(rig.nats.start)


@fault("NATS emptied", "nats", "NATS", rolled_back=False)
@fault("NATS rolled back", "nats", "NATS", rolled_back=True)
async def nats_forgets(rig, rolled_back):
    copy = copy_of(rig.nats) if rolled_back else None
    await rig.churn.more(10)
    rig.nats.kill()
    replace_data(rig.nats, copy)
    yield
    await to_thread(rig.nats.start)


@fault("NATS frozen", "nats", "NATS", server="nats")
@fault("Redis frozen", "redis", "Redis at", server="redis")
async def server_frozen(rig, server):
    getattr(rig, server).freeze()
    yield
    getattr(rig, server).resume()


@fault("stream deleted", "nats", "the stream is a new one", survivable=True, method="DELETE")
@fault("stream purged", "nats", "has lost messages", survivable=True, method="PURGE")
async def stream_lost(rig, method):
    for kind in ("pod", rig.rng.choice(("node", "nrt", "podgroup"))):
        await eventually(partial(rig.observer.jetstream, f"STREAM.{method}.{rig.stream(kind)}"))
    yield


@fault("consumers deleted", "nats", "reading schedbus-v1", survivable=True)
async def consumers_deleted(rig):
    async def delete_all(stream):
        for name in (await rig.observer.jetstream(f"CONSUMER.NAMES.{stream}"))["consumers"]:
            async with rig.observer.connected() as nats:
                await nats.request(f"$JS.API.CONSUMER.DELETE.{stream}.{name}", timeout=5)

    for kind in ("pod", "node"):
        await eventually(partial(delete_all, rig.stream(kind)))
    yield


@fault("NATS storage full", "nats", "insufficient resources")
async def storage_full(rig):
    async def fill():
        await rig.observer.jetstream("STREAM.CREATE.ballast", name="ballast", storage="file")
        async with rig.observer.connected() as nats:
            for size in (2**19, 2**12, 2**5):
                while b"error" not in (await nats.request("ballast", bytes(size), 5)).data:
                    pass

    await eventually(fill)
    yield
    await eventually(partial(rig.observer.jetstream, "STREAM.DELETE.ballast"))


@fault("stream at its size limit", "nats", "raise --stream-max-bytes for pod", long=True)
async def stream_full(rig):
    async def limit(full):
        info = await rig.observer.jetstream(f"STREAM.INFO.{rig.stream('pod')}")
        max_bytes = max(info["state"]["bytes"], 1) if full else -1
        config = info["config"] | {"max_bytes": max_bytes, "discard": "new"}
        await rig.observer.jetstream(f"STREAM.UPDATE.{rig.stream('pod')}", **config)

    await eventually(partial(limit, True))
    yield
    await eventually(partial(limit, False))


# They are dropped without a word, so there is no symptom to wait for.
@fault("unreadable queries", "nats", "", survivable=True, long=True)
async def unreadable_queries(rig):
    for name in ("nodes", "estimate", "status"):
        for reply, headers in ODD_MESSAGES.values():
            await send_raw(rig.nats.url, f"schedbus.{rig.cluster}.query.{name}", reply, headers)
    yield


@fault("a flood of queries", "nats", "too many queries", survivable=True, long=True)
async def flood_of_queries(rig):
    """More than can wait, each with a selector of the greatest length."""
    asker = Observer(rig.nats.url, rig.cluster)
    selector = ",".join(f"!k{n}" for n in range(2400))
    calls = [asker.answer("nodes", timeout=5, selector=selector) for _ in range(1500)]
    refusals = await asyncio.gather(*calls, return_exceptions=True)
    await asker.close()
    rig.observer.refusals += {str(each) for each in refusals if isinstance(each, Exception)}
    yield


@fault("garbage published", "nats", "not a v1 event", survivable=True, future=False)
@fault("future format published", "nats", "not a v1 event", survivable=True, future=True)
async def nonsense_published(rig, future):
    state, control = f"schedbus-state.v1.{rig.cluster}", f"schedbus-control.v1.{rig.cluster}"
    subjects = [f"{state}.pod.default.{name}" for name in ("probe", "p1", "p2", "nobody")]
    subjects += [
        f"{state}.{rest}" for rest in ("node.anchor", "node._sync", "pod._sync", "nrt.a.b")
    ]
    subjects += [f"{control}.replicas", f"{control}.rollcall"]
    subjects += [f"schedbus.{rig.cluster}.query.{name}" for name in ("nodes", "estimate", "status")]
    junk = (b"", b"\xff\xfe\0", b"null", b'{"v":1}', b"[" * 5000, b'{"v":1,"type":"added","ob')

    async def publish():
        async with rig.observer.connected() as nats:
            streams = nats.jetstream()
            for kind, rest in (("node", "anchor"), ("pod", "_sync")) if future else ():
                last = await streams.get_last_msg(rig.stream(kind), f"{state}.{kind}.{rest}")
                # Well-formed but for its version, and wrong if it were believed.
                later = json.loads(last.data) | {"v": 2, "type": "deleted", "state": "absent"}
                await nats.publish(last.subject, json.dumps(later).encode())
            for subject in subjects:
                await nats.publish(subject, b'{"v":2}' if future else rig.rng.choice(junk))
            await nats.flush()

    await eventually(publish)
    yield


@fault("Redis restarted", "redis", "Redis at", lost_steps=0)
@fault("Redis rolled back", "redis", "Redis at", lost_steps=10)
async def redis_restarted(rig, lost_steps):
    if lost_steps:
        await to_thread(tell, rig.redis, "SAVE")
        await rig.churn.more(lost_steps)
        rig.redis.kill()
    else:
        await to_thread(tell, rig.redis, "CONFIG", "SET", "save", "3600 1")
        await to_thread(rig.redis.stop)
    yield
    await to_thread(rig.redis.start)


@fault("Redis emptied", "redis", "holds no checkpoint", survivable=True)
async def redis_emptied(rig):
    await to_thread(tell, rig.redis, "FLUSHALL")
    yield


@fault("Redis keeps losing a key", "redis", "holds no checkpoint", long=True)
async def key_lost_again_and_again(rig):
    """As a script that cleans up would have it. Rebuilds come ever further apart."""
    key = f"schedbus:v1:{{{rig.cluster}}}:node:objects"

    async def keep_deleting():
        while True:
            await to_thread(tell, rig.redis, "DEL", key)
            await asyncio.sleep(0.2)

    deleting = asyncio.create_task(keep_deleting())
    try:
        yield
    finally:
        await stop(deleting)


@fault("Redis refuses INFO", "redis", "maxmemory-policy", survivable=True, long=True)
async def info_refused(rig):
    await to_thread(tell, rig.redis, "ACL", "SETUSER", "default", "-info")
    yield
    await to_thread(tell, rig.redis, "ACL", "SETUSER", "default", "+info")


@fault("Redis at maxmemory", "redis", "maxmemory")
async def redis_full(rig):
    await to_thread(tell, rig.redis, "CONFIG", "SET", "maxmemory", 1)
    yield
    await to_thread(tell, rig.redis, "CONFIG", "SET", "maxmemory", 0)


@fault("API server restarted", "api", "API server")
async def apiserver_restarted(rig):
    async with rig.churn.paused():
        rig.plane.apiserver.kill()
        await rig.proxy.__aexit__()  # Connections are refused, as with no load balancer.
        await to_thread(rig.plane.apiserver.start)
        await rig.proxy.__aenter__()
    yield


@fault("etcd restored", "api", "API server")
async def etcd_restored(rig):
    """The copy is so recent that the new history soon uses the lost one's versions again."""
    etcd, apiserver = rig.plane.etcd, rig.plane.apiserver
    async with rig.churn.paused():
        copy = copy_of(etcd)
    await rig.churn.more(8)
    async with rig.churn.overruled():
        apiserver.kill()
        etcd.kill()
        replace_data(etcd, copy)
        await to_thread(etcd.start)
        await to_thread(apiserver.start)
    yield


@fault("API server throttling", "api", "429", status=429, retry_after=1, page="Too many requests")
@fault("API server silent", "api", "is stale", silent=True)
async def apiserver_disturbed(rig, **how):
    rule = rig.proxy.add(**how)
    for watch in rig.proxy.watches if rule.silent else ():
        watch.silence()
    yield
    rig.proxy.rules.remove(rule)


_noisy = partial(
    fault, target="api", symptom="403 Forbidden: .* denied", survivable=True, long=True
)
_noisy("slow webhook in one namespace", seconds=9, code=403)(neighbours.webhook_refuses)
_noisy("policy quotes a secret")(neighbours.policy_quotes_a_secret)
_noisy("webhook answers 429", symptom="429 .* denied", code=429, details={"retryAfterSeconds": 30})(
    neighbours.webhook_refuses
)


@fault("watches end at once", "api", "ends at once", long=True, status=200, page="", watch=True)
@fault("watches leave out changes", "api", "leaves out changes", long=True, swallow=True)
@fault("gateway answers 404", "api", "404 Not Found", long=True, status=404, page="<h1>404</h1>")
@fault(
    "probes throttled",
    "api",
    "429",
    long=True,
    status=429,
    when=lambda request: request.probe,
)
async def gateway_interferes(rig, **how):
    rule = rig.proxy.add(**how)
    yield
    rig.proxy.rules.remove(rule)


@fault("an extreme pod", "api", "too large for NATS", survivable=True, long=True)
async def extreme_pod(rig):
    """On a node that does not exist, so that the judges of the answers need not know of it."""
    odd = pod("odd", node="nowhere", memory="1e1002", owner=owner("a\0b"), labels=many_labels())
    ready = {"type": "Ready", "status": "True", "lastTransitionTime": "0000-01-01T00:00:00Z"}
    await create(rig.api, odd | {"status": {"conditions": [ready]}})
    yield
    await rig.api.delete(PODS, "default/odd", gracePeriodSeconds=0)


@fault("tokens expired", "api", "401")
async def tokens_expired(rig):
    token = secrets.token_hex(16)
    rig.secrets.append(token)
    rig.proxy.tokens = {token}
    yield
    rig.proxy.write_kubeconfig(rig.proxy.kubeconfig, {"token": token})


@fault("NRT CRD reinstalled", "api", "nrt is absent", plural="noderesourcetopologies")
@fault("PodGroup CRD reinstalled", "api", "podgroup is absent", plural="podgroups")
async def crd_reinstalled(rig, plural):
    crd = next(each for each in rig.plane.crds if each["spec"]["names"]["plural"] == plural)

    async def gone():
        assert await rig.api.get(CRDS, crd["metadata"]["name"]) is None

    async with rig.churn.overruled():
        await rig.api.delete(CRDS, crd["metadata"]["name"])
        await eventually(gone)
    yield
    await to_thread(rig.plane.install_crds, [crd])


@fault("stream leader killed", "nats cluster", "NATS", survivable=True)
async def leader_killed(rig):
    async def leader():
        info = await rig.observer.jetstream(f"STREAM.INFO.{rig.stream('pod')}")
        assert [each["current"] for each in info["cluster"]["replicas"]] == [True, True], info
        return info["cluster"].get("leader", "")

    server = rig.nats.named(await eventually(leader))
    server.kill()
    yield
    await to_thread(server.start)


@fault("Sentinel failover", "sentinel", "Redis at", survivable=True)
async def failover_loses_writes(rig):
    await to_thread(rig.redis.cut_replication)
    await rig.churn.more(10)
    rig.redis.primary.kill()
    await to_thread(rig.redis.fail_over)
    yield
    await to_thread(rig.redis.follow)


def of_targets(*targets):
    return [each for each in FAULTS.values() if each.target in targets]


ON_SINGLE_SERVERS = of_targets(*SERVICES, "services", "nats", "redis", "api")
ON_REPLICATED_SERVERS = of_targets("nats cluster", "sentinel")


async def suffer(rig, one):
    """One fault alone. Returns `Rig.recovery`, from its start if it is survivable, else its end."""
    async with one.inject(rig):
        if one.survivable:
            seconds = await rig.recovery()
        await asyncio.gather(rig.shows(one.symptom), rig.churn.more(5))
    ended = time.time()
    if not one.survivable:
        seconds = await rig.recovery()
    await rig.settle(ended)
    return seconds


async def suffer_together(rig, faults, rng):
    """Each starts and ends at a time of its own. Some outlast a lease and --stale-after."""

    async def one_of_them(one, delay, length):
        await asyncio.sleep(delay)
        async with one.inject(rig):
            await asyncio.sleep(length)

    timed = [(one, rng.uniform(0, 2), rng.choice((0.1, 0.5, 1, 2, 4, 9))) for one in faults]
    await asyncio.gather(*(one_of_them(*each) for each in timed))
    ended = time.time()
    seconds = await rig.recovery()
    await rig.settle(ended)
    return seconds
