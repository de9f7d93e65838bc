"""The installed chart at work. Each service has its own token and its own NATS user, no more."""

import asyncio
import json
import os
from contextlib import aclosing, asynccontextmanager

import grpc
import nats
import pytest

from schedbus import POD, Synced, follow
from schedbus.client import Client
from schedbus.kube import Api, ApiError
from schedbus.model.resources import BROADCASTJOBS, NODES, NRTS, PODGROUPS, PODS, STATEFULSETS
from schedbus.runtime.settings import Settings
from schedbus_sandbox.agents import NUMA_ZONES, NodeAgents
from schedbus_sandbox.credentials import Authority
from tests.deploy.charting import CONTROLLERS, NAMESPACE, helm, released
from tests.karmada.wire import Karmada, requirements, toleration
from tests.support import objects
from tests.support.objects import create
from tests.support.pipeline import SCHEDBUS
from tests.support.waiting import eventually

SERVICES = ("watcher", "cache", "reconciler")
TOLERANT = {"tolerations": [{"operator": "Exists"}]}
VALUES = {
    "clusterName": "member",
    "controllers": CONTROLLERS,
    "karmada": {"enabled": True, "tlsSecret": "estimator"},
    "settings": {"history": "1h"},
    "monitoring": {"dashboard": True},
    "watcher": {"replicas": 1},
    "cache": {"replicas": 1},
    "reconciler": {"autoscaling": {"enabled": True}},
}


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("pki"))


@pytest.fixture(scope="module")
def kubelet(plane, scheduler, controller_manager, authority, tmp_path_factory):
    pair = authority.issue("estimator")
    files = {"ca.crt": authority.cert, "tls.crt": pair.cert, "tls.key": pair.key}
    secret = objects.manifest("v1", "Secret", "estimator", NAMESPACE)
    secret["stringData"] = {key: file.read_text() for key, file in files.items()}

    async def install():
        async with Api(str(plane.kubeconfig)) as api:
            for each in (secret, objects.colocation()):
                await create(api, each)
            # The taint keeps the chart's own pods out of the sums below.
            taint = {"key": "tests", "effect": "NoSchedule"}
            await create(api, objects.node("n1", labels={NUMA_ZONES: "2"}, taints=[taint]))
        helm("install", "schedbus", values=VALUES, kubeconfig=plane.kubeconfig)
        await kubelet.start(*SERVICES, "nats", "redis")
        assert (await command(kubelet, "admin", "status", "--wait=120s"))["ready"]
        assert "Violation" not in kubelet.containers["nats"].process.output()

    with released(plane, tmp_path_factory.mktemp("pods")) as kubelet:
        asyncio.run(install())
        yield kubelet


@pytest.fixture
async def admin(plane, kubelet):
    """With the node agents at work. Meanwhile, no service may be refused anything."""
    server = kubelet.containers["nats"].process
    before = len(server.output())
    async with Api(str(plane.kubeconfig)) as api, NodeAgents(api, period=1):
        yield api
    for name in SERVICES:
        assert "forbidden" not in kubelet.containers[name].process.output().lower()
    assert "Violation" not in server.output()[before:]


def url_of(kubelet, user):
    return kubelet.containers["cache"].localize(kubelet.secret("schedbus-trial")[user])


def settings_of(kubelet, user):
    return Settings(cluster_name="member", nats_url=url_of(kubelet, user))


async def command(kubelet, user, *arguments):
    """Only `admin` has Redis's password."""
    redis = url_of(kubelet, "url") if user == "admin" else kubelet.address("schedbus-redis", 6379)
    env = {
        "SCHEDBUS_CLUSTER_NAME": "member",
        "SCHEDBUS_NATS_URL": url_of(kubelet, user),
        "SCHEDBUS_REDIS_URL": redis if "://" in redis else f"redis://{redis}",
    }
    child = await asyncio.create_subprocess_exec(
        *SCHEDBUS, *arguments, "-o", "json", env=os.environ | env, stdout=asyncio.subprocess.PIPE
    )
    out, _ = await child.communicate()
    assert child.returncode == 0, out
    return json.loads(out)


async def test_the_namespace_does_enforce_restricted(admin):
    with pytest.raises(ApiError, match="PodSecurity"):
        await create(admin, objects.pod("lax", namespace=NAMESPACE))


async def test_a_podgroup_is_made_amended_and_removed(admin):
    workload = objects.statefulset("gang", replicas=2, cpu="1", schedulerName="volcano", **TOLERANT)
    await create(admin, workload)

    async def groups_need(*expected):
        assert [each["spec"]["minMember"] for each in await admin.list(PODGROUPS)] == [*expected]

    async def pods_are_linked():
        pods = await admin.list(PODS, "default")
        assert ["group-name" in str(each["metadata"].get("annotations")) for each in pods] == [1, 1]

    await eventually(pods_are_linked)
    await groups_need(1)
    raised = {"metadata": {"annotations": {"scheduling.volcano.sh/group-min-member": "2"}}}
    await admin.patch(STATEFULSETS, "default/gang", raised)
    await eventually(lambda: groups_need(2))
    await admin.patch(STATEFULSETS, "default/gang", {"spec": {"replicas": 0}})
    await eventually(groups_need)


async def test_batch_resources_reach_the_node_and_its_zones(admin):
    async def lent():
        assert "kubernetes.io/batch-cpu" in (await admin.get(NODES, "n1"))["status"]["allocatable"]
        assert "kubernetes.io/batch-cpu" in str((await admin.get(NRTS, "n1") or {}).get("zones"))

    await eventually(lent)


async def test_a_broadcastjob_runs_and_is_removed_after_its_ttl(admin):
    policy = {"type": "Always", "ttlSecondsAfterFinished": 0}
    template = objects.pod_spec(**TOLERANT)
    await create(admin, objects.broadcastjob("sweep", template=template, completionPolicy=policy))

    async def its_pod_runs():
        pods = await admin.list(PODS, "default", fieldSelector="status.phase=Running")
        return [each for each in pods if each["metadata"]["name"].startswith("sweep")]

    async def is_gone():
        assert await admin.list(BROADCASTJOBS) == []

    [pod] = await eventually(its_pod_runs)
    done = {"status": {"phase": "Succeeded"}}
    await admin.patch(PODS, f"default/{pod['metadata']['name']}", done, "status")
    await eventually(is_gone)


async def test_karmada_finds_the_estimator_at_its_service(admin, kubelet, authority):
    pair = authority.issue("karmada-scheduler")
    pems = (file.read_bytes() for file in (authority.cert, pair.key, pair.cert))
    address = kubelet.address("karmada-scheduler-estimator-member", 10352)
    karmada = Karmada(address, grpc.ssl_channel_credentials(*pems), cluster="member")
    await create(admin, objects.deployment("giant", replicas=2, cpu="100"))

    async def both_are_unschedulable():
        assert len(await admin.list(PODS, "default", labelSelector="app=giant")) == 2
        assert await karmada.unschedulable("giant") == 2

    async def eight_fit():
        needs = requirements({"cpu": "1"}, tolerations=[toleration("tests", "", "NoSchedule")])
        assert await karmada.replicas(needs) == 8

    await eventually(both_are_unschedulable)
    await eventually(eight_fit)


async def test_an_upgrade_keeps_the_passwords(plane, kubelet):
    before = kubelet.secret("schedbus-trial")
    helm("upgrade", "schedbus", values=VALUES, kubeconfig=plane.kubeconfig)

    assert kubelet.secret("schedbus-trial") == before
    assert len({text for key, text in before.items() if key.endswith("-password")}) == 7


@asynccontextmanager
async def connected(url):
    """A plain NATS client, and the errors that the server sends it."""
    errors = []

    async def note(error):
        errors.append(str(error).lower())

    async with await nats.connect(url, error_cb=note, allow_reconnect=False) as client:
        yield client, errors


STATE = "schedbus-state.v1.member.pod.default.forged"
EVENT = "schedbus.member.pod.added.n1.default.forged"
DROP = "$JS.API.STREAM.DELETE.schedbus-v1-member-pod"
PURGE = "$JS.API.STREAM.PURGE.schedbus-v1-member-pod"
ROSTER = "schedbus-control.v1.member.replicas"
FORBIDDEN = {
    "watcher": [DROP, PURGE, "schedbus-state.v1.other.pod.a.b", "schedbus.member.capacity.n1"],
    "cache": [STATE, EVENT, DROP, "$JS.API.STREAM.UPDATE.schedbus-v1-member-pod"],
    "reconciler": [STATE, EVENT, DROP, "$JS.API.STREAM.INFO.schedbus-v1-other-pod"],
    "observer": [STATE, EVENT, ROSTER, "_INBOX.x", "$JS.API.STREAM.INFO.schedbus-v1-member-pod"],
    "reader": [STATE, EVENT, ROSTER, "_INBOX.x", DROP, PURGE],
    "admin": [STATE, EVENT, ROSTER],
}


async def test_an_observer_hears_events_and_asks_and_a_reader_follows(admin, kubelet):
    heard = []
    async with Client(settings_of(kubelet, "observer")) as client:
        async with client.bus.subscription("schedbus.member.>", lambda on, _: heard.append(on)):
            await client.bus.flush()
            await create(admin, objects.pod("seen", node="n1", labels={"is": "seen"}))
            await eventually(lambda: "schedbus.member.pod.added.n1.default.seen" in heard)
        assert [each.name for each in (await client.nodes()).items] == ["n1"]

    assert (await command(kubelet, "observer", "status"))["ready"]

    names = []
    async with aclosing(follow(POD, settings_of(kubelet, "reader"))) as notices:
        while not isinstance(notice := await anext(notices), Synced):
            names.append(notice.object.metadata.name)
    assert "seen" in names

    asked = ("tail", "pod", "--since=1h", "--node=n1", "-l", "is=seen", "--count=1")
    assert (await command(kubelet, "reader", *asked))["name"] == "seen"


async def test_an_observer_cannot_publish_through_the_cache(admin, kubelet):
    heard, capacity = [], "schedbus.member.capacity.forged"
    async with connected(url_of(kubelet, "observer")) as (client, _):

        async def hear(message):
            heard.append(message.subject)

        for subject in (capacity, "_INBOX.>"):
            await client.subscribe(subject, cb=hear)
        await client.publish("schedbus.member.query.status", reply=capacity)
        # To answer this one, the cache asks JetStream and gets replies in its own inbox.
        await client.publish("schedbus.member.query.status", reply="_INBOX.mine")
        await eventually(lambda: "_INBOX.mine" in heard)
        await client.request("schedbus.member.query.status", timeout=60)

    assert capacity not in heard
    assert not [subject for subject in heard if subject.startswith("_INBOX.schedbus.")]


async def test_an_admin_can_reset_and_the_services_rebuild(admin, kubelet):
    kinds = (await command(kubelet, "admin", "status"))["kinds"]
    assert (await command(kubelet, "admin", "reset"))["streams"] == len(kinds) + 1 > 10
    assert (await command(kubelet, "admin", "status", "--wait=120s"))["ready"]


async def test_an_observer_cannot_take_queries_from_the_caches(kubelet):
    async with connected(url_of(kubelet, "observer")) as (client, errors):
        await client.subscribe("schedbus.member.query.nodes", queue="q")
        await client.subscribe("schedbus.member.>", queue="q")
        await eventually(lambda: sum("violation for subscription" in each for each in errors) == 2)


@pytest.mark.parametrize("user", FORBIDDEN)
async def test_a_nats_user_is_refused_what_is_not_its_own(kubelet, user):
    async with connected(url_of(kubelet, user)) as (client, errors):
        for subject in FORBIDDEN[user]:
            await client.publish(subject)
            refusal = f'permissions violation for publish to "{subject.lower()}"'
            await eventually(lambda refusal=refusal: refusal in str(errors))


async def test_nats_wants_a_password(kubelet):
    with pytest.raises(nats.errors.Error, match="Authorization Violation"):
        async with connected(f"nats://{kubelet.address('schedbus-nats', 4222)}"):
            pass
