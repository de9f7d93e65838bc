"""Claims on the real servers: a StatefulSet's, and what the watcher may see and pass on."""

import asyncio

from schedbus import read_workload
from schedbus.bus.streams import Stream
from schedbus.model.resources import EVENTS, PODS
from schedbus.runtime.tasks import stop
from schedbus.scheduling import registry
from schedbus_sandbox.kubernetes_servers import ControllerManager
from tests.support.clusters import HOST, kind_of
from tests.support.objects import container, create, locate, node, pod, resourcequota
from tests.support.provisioner import provision
from tests.support.rights import allow_reading
from tests.support.storage import (
    STATIC,
    attachment,
    bound,
    claim,
    claim_spec,
    csi_driver,
    csi_node,
    ephemeral,
    mounting,
    node_driver,
    only_in,
    storage_capacity,
    storage_class,
    volume,
    with_claims,
)
from tests.support.streams import entries
from tests.support.waiting import eventually

KINDS = tuple(kind.name for kind in registry.DEFAULT.kinds)
CONTROLLERS = ("persistentvolume-binder", "resourcequota", "statefulset")
DEFAULT = {"storageclass.kubernetes.io/is-default-class": "true"}


def database(case, of, **options):
    """A StatefulSet with no pods yet, and two nodes of its own with room for two pods each."""
    where = {"namespace": case, "nodeSelector": {"case": case}}
    built = with_claims("db", {"data": claim_spec("2Gi", of)}, replicas=0, **where, **options)
    return built, [node(f"{case}-{each}", pods=2, labels={"case": case}) for each in "ab"]


def left_behind(case, ordinal):
    name = f"{case}-{ordinal}"
    held = volume(name, "2Gi", on={HOST: [f"{case}-a"]})
    return [held, claim(f"data-db-{ordinal}", "2Gi", "", namespace=case, volumeName=name)]


def stateful_sets():
    """By case: the set, its nodes, and the other objects."""
    sizes = enumerate(["1Gi", "2Gi", "3Gi", "4Gi"])
    local = [
        volume(f"v{at}", size, "local", on={HOST: [f"static-{'ab'[at % 2]}"]}) for at, size in sizes
    ]
    defaults = [
        storage_class("older", STATIC, annotations=DEFAULT),
        storage_class("newer", annotations=DEFAULT, allowedTopologies=only_in(HOST, "classless-b")),
    ]
    reused, nodes = database("reused", "disk")
    reused["spec"]["ordinals"] = {"start": 5}
    quota = resourcequota("claims", {"requests.storage": "7Gi"}, namespace="quota")
    return {
        # The template replaces the pod's own volume, whose claim does not exist.
        "static": (*database("static", "local", volumes=[mounting("data")]), local),
        "classless": (*database("classless", None), defaults),
        "reused": (reused, nodes, [obj for at in (5, 6, 7) for obj in left_behind("reused", at)]),
        "quota": (*database("quota", "disk"), [*left_behind("quota", 0), quota]),
    }


async def is_settled(api, manifest):
    status = (await api.get(*locate(manifest))).get("status", {})
    if manifest["kind"] == "ResourceQuota":
        return status.get("used")
    return status.get("phase") != "Pending"


async def grow(api, stateful_set):
    """Scale up until a pod is refused or unschedulable, and return how many were bound."""
    namespace = stateful_set["metadata"]["namespace"]
    start = stateful_set["spec"].get("ordinals", {}).get("start", 0)

    async def verdict(ordinal):
        if not (made := await api.get(PODS, f"{namespace}/db-{ordinal}")):
            events = await api.list(EVENTS, namespace)
            return any("exceeded quota" in each["message"] for each in events) and "refused"
        if made["spec"].get("nodeName"):
            return "bound"
        # The scheduler may hear of a pod before its claim.
        said = [c for c in made["status"].get("conditions", ()) if c["reason"] == "Unschedulable"]
        return said and "not found" not in said[0]["message"] and "unschedulable"

    count = 0
    while True:
        await api.patch(*locate(stateful_set), {"spec": {"replicas": count + 1}})
        if await eventually(lambda ordinal=start + count: verdict(ordinal)) != "bound":
            return count
        count += 1


async def test_statefulsets_grow_as_far_as_was_said(api, plane, pipeline, tmp_path):
    cases = stateful_sets()
    others = [each for _, nodes, objects in cases.values() for each in nodes + objects]
    sets = [each for each, _, _ in cases.values()]
    for each in [storage_class("disk"), storage_class("local", STATIC), *others, *sets]:
        await create(api, each)
    with ControllerManager(tmp_path, plane.apiserver, controllers=CONTROLLERS):
        for each in others:
            await eventually(lambda each=each: is_settled(api, each))
        await pipeline.start(kinds=KINDS)
        answers = [await pipeline.client.estimate(read_workload(each).query()) for each in sets]
        await pipeline.stop()
        assert [(each.exact, each.ignored) for each in answers] == [(True, [])] * len(sets)
        provisioner = asyncio.create_task(provision(api))
        try:
            with plane.scheduler:
                grown = await asyncio.gather(*(grow(api, each) for each in sets))
        finally:
            await stop(provisioner)
    assert [each.replicas for each in answers] == grown == [3, 2, 2, 3]


def private_storage(secret):
    """An object of each kind, with `secret` in all that is no scheduling fact."""
    notes, reference = {"note": secret}, {"name": secret, "namespace": secret}
    csi = {"driver": "disk.example.com", "volumeHandle": secret, "volumeAttributes": notes}
    csi |= {"nodeStageSecretRef": reference, "controllerExpandSecretRef": reference}
    source = {"kind": "PersistentVolumeClaim", "name": secret}
    scratch = ephemeral("scratch", of="disk", dataSource=source)
    scratch["ephemeral"]["volumeClaimTemplate"]["metadata"] = {"annotations": notes}
    target = {"targetPortal": secret, "iqn": "iqn.2001-04.com.example:a", "lun": 0}
    volumes = [
        mounting("data") | {"name": f"{secret}-claim"},
        scratch,
        {"name": secret, "secret": {"secretName": secret}},
        {"name": "host", "hostPath": {"path": f"/{secret}"}},
        {"name": "inline", "csi": {"driver": "disk.example.com", "volumeAttributes": notes}},
        {"name": "iscsi", "iscsi": target | {"secretRef": {"name": secret}}},
    ]
    mounts = [{"name": "scratch", "mountPath": f"/{secret}", "subPath": secret}]
    objects = [
        storage_class("disk", parameters=notes, mountOptions=[secret]),
        *bound(claim("data", dataSource=source), volume("held", csi=csi, mountOptions=[secret])),
        volume("shared", driver=None, nfs={"server": secret, "path": f"/{secret}"}),
        csi_driver(tokenRequests=[{"audience": secret}]),
        csi_node("n1", node_driver(limit=9) | {"nodeID": secret}),
        storage_capacity("pool", "disk", {}, capacity="1Ti"),
        attachment("held", "n1") | {"status": {"attached": True, "attachmentMetadata": notes}},
        pod("web", node="n1", containers=[container(volumeMounts=mounts)], volumes=volumes),
    ]
    for each in objects:
        each["metadata"].setdefault("annotations", {}).update(notes)
    return objects


async def test_only_scheduling_facts_of_storage_leave_the_watcher(api, pipeline, caplog):
    caplog.set_level("DEBUG", "schedbus")
    objects = private_storage("hunter2")
    for each in objects:
        await create(api, each)
    kinds = {kind_of(each) for each in objects}
    await pipeline.start(kinds=("node", *(kind.name for kind in kinds)))
    for kind in kinds:
        stored = await entries(Stream(pipeline.bus, kind.name))
        cached = await pipeline.store.command("HVALS", pipeline.store.key(kind.name, "objects"))
        assert len(cached) == sum(each["kind"] == kind.resource.kind for each in objects)
        assert "hunter2" not in repr([stored, cached]), kind.name
    assert "hunter2" not in caplog.text


async def test_without_rights_to_storage_the_rest_is_counted(api, plane, pipeline, tmp_path):
    released = ("namespaces", "pods", "nodes", "noderesourcetopologies", "resourcequotas")
    token = allow_reading(plane, "released-watcher", *released)
    kubeconfig = plane.apiserver.write_kubeconfig(tmp_path / "released", {"token": token})
    for each in [node("n1", cpu="4"), claim("data")]:
        await create(api, each)
    await pipeline.start(kinds=KINDS, kubeconfig=kubeconfig)

    async def ask(*volumes):
        workload = read_workload(pod("web", cpu="1", volumes=list(volumes)))
        return await pipeline.client.estimate(workload.query())

    plain, claiming = await ask({"name": "tmp", "emptyDir": {}}), await ask(mounting("data"))
    unseen = {f"{kind} objects, which are not watched" for kind in ("pvc", "pv", "storageclass")}
    assert (plain.replicas, claiming.replicas) == (4, 4)
    assert set(claiming.ignored) - set(plain.ignored) == unseen
