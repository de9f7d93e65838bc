"""Devices on the real servers: where they show, and what the watcher may see and pass on."""

import json

import pytest

from schedbus import read_workload
from schedbus.bus.streams import Stream
from schedbus.kinds import devices as kinds
from schedbus_sandbox.devices import (
    DRIVER,
    claim_spec,
    claim_template,
    demand,
    device,
    device_class,
    holding,
    resource_slice,
    uses,
)
from tests.support.clusters import GPU
from tests.support.objects import create, locate, node, pod
from tests.support.rights import allow_reading
from tests.support.streams import entries
from tests.support.waiting import eventually

DEVICE_KINDS = (kinds.RESOURCESLICE, kinds.RESOURCECLAIM, kinds.RESOURCECLAIMTEMPLATE)
DEVICE_KINDS += (kinds.DEVICECLASS,)
KINDS = ("pod", "node", *(kind.name for kind in DEVICE_KINDS), kinds.DEVICETAINTRULE.name)


def gpus(pool):
    return resource_slice(pool, [device(f"gpu-{n}") for n in range(4)])


def counts(used, free):
    return {DRIVER: {"total": 4, "used": used, "free": free, "extendedResource": ""}}


@pytest.fixture
async def cluster(api):
    """Node a has a device plugin's GPUs, b and c have DRA's, and d has none."""
    objects = [node("a", extended={GPU: "2"}), node("b"), node("c"), node("d")]
    objects += [device_class(), gpus("b"), gpus("c"), pod("one", node="a", extended={GPU: "1"})]
    for each in [*objects, holding("three", gpus("c"), ["gpu-0", "gpu-1", "gpu-2"])]:
        await create(api, each)


async def test_nodes_shows_devices_by_class_and_sorts_both_sorts_of_gpu(cluster, pipeline):
    await pipeline.start(kinds=KINDS)
    header, *rows = (await pipeline.command("nodes", "--sort", "gpu")).out.splitlines()
    assert [row.split()[0] for row in rows] == ["c", "a", "b", "d", "TOTAL"]
    column = header.index(DRIVER.upper())
    cells = [row[column:].split("  ")[0] for row in rows]
    assert cells == ["3/4 (1 free)", "-", "0/4 (4 free)", "-", "3/8 (5 free)"]
    listed = json.loads((await pipeline.command("nodes", "-o", "json")).out)
    assert [each["devices"] for each in listed["items"]] == [{}, counts(0, 4), counts(3, 1), {}]


async def test_capacity_follows_claims_and_classes(api, cluster, pipeline):
    latest, bus = {}, pipeline.bus

    def hear(_, data):
        latest[json.loads(data)["name"]] = json.loads(data)["devices"]

    async with bus.subscription(bus.subjects.live("capacity.*"), hear):
        await pipeline.start(kinds=KINDS)
        await eventually(lambda: latest.get("b") == counts(0, 4))
        await create(api, holding("one", gpus("b"), ["gpu-3"]))
        await eventually(lambda: latest["b"] == counts(1, 3))
        await api.delete(*locate(device_class()))
        await eventually(lambda: latest["b"] == latest["c"] == {})


async def test_what_drivers_are_told_and_report_stays_in_the_watcher(api, pipeline, caplog):
    caplog.set_level("DEBUG", "schedbus")
    config = [{"opaque": {"driver": DRIVER, "parameters": {"key": "hunter2"}}}]
    spec, claim = claim_spec(demand()), holding("held", gpus("a"), ["gpu-0"])
    spec["devices"]["config"] = claim["spec"]["devices"]["config"] = config
    claim["status"]["allocation"]["devices"]["config"] = [config[0] | {"source": "FromClaim"}]
    reported = {"driver": DRIVER, "pool": "a", "device": "gpu-0", "data": {"key": "hunter2"}}
    claim["status"]["devices"] = [reported]
    for each in [gpus("a"), claim, claim_template("own", spec), device_class(config=config)]:
        await create(api, each)
    await pipeline.start(kinds=KINDS)
    for kind in DEVICE_KINDS:
        stored = await entries(Stream(pipeline.bus, kind.name))
        cached = await pipeline.store.command("HVALS", pipeline.store.key(kind.name, "objects"))
        assert len(cached) == 1
        assert "hunter2" not in repr([stored, cached]), kind.name
    assert "hunter2" not in caplog.text


async def test_without_rights_to_devices_the_rest_works(cluster, plane, pipeline, tmp_path):
    token = allow_reading(plane, "blind-to-devices", "namespaces", "pods", "nodes")
    kubeconfig = plane.apiserver.write_kubeconfig(tmp_path / "blind", {"token": token})
    await pipeline.start(kinds=KINDS, kubeconfig=kubeconfig)
    assert [each.devices for each in (await pipeline.client.nodes()).items] == [None] * 4

    async def ask(**options):
        return await pipeline.client.estimate(read_workload(pod("web", **options)).query())

    plain = await ask(extended={GPU: "1"})
    claiming = await ask(extended={GPU: "1"}, resourceClaims=uses(claim_template("own", {})))
    assert (plain.replicas, claiming.replicas) == (1, 1)
    unseen = set(claiming.ignored) - set(plain.ignored)
    assert unseen == {"resourceclaimtemplate objects, which are not watched"}
