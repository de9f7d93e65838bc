"""Plays a CSI driver's external provisioner, for claims that the scheduler has given a node."""

import msgspec

from schedbus.kinds.storage import CSINODE, PVC, STORAGECLASS
from schedbus.kube.watch import Collection
from schedbus.model.resources import NODES
from schedbus.model.volumes import SELECTED_NODE
from schedbus_sandbox.seeding import create, tolerating
from tests.support.clusters import requirement
from tests.support.storage import volume


async def following(api, resource):
    """Every object of a resource, and then each change."""
    collection = Collection(api, resource.collection())
    version = await collection.version(timeout=30)
    for obj in await api.list(resource):
        yield obj
    while True:
        async for events in collection.watch(version, seconds=60, grace=60):
            for event in events:
                obj = msgspec.json.decode(event.object)
                version = obj["metadata"]["resourceVersion"]
                if "name" in obj["metadata"]:
                    yield obj


async def provision(api):
    async for claim in following(api, PVC.resource):
        place = claim["metadata"].get("annotations", {}).get(SELECTED_NODE)
        if place and not claim["spec"].get("volumeName"):
            with tolerating(409):
                await create(api, await _volume_for(api, claim, place))


async def _volume_for(api, claim, place):
    meta, spec = claim["metadata"], claim["spec"]
    driver = (await api.get(STORAGECLASS.resource, spec["storageClassName"]))["provisioner"]
    labels = (await api.get(NODES, place))["metadata"]["labels"]
    segment = [
        requirement(key, "In", labels[key]) if key in labels else requirement(key, "DoesNotExist")
        for key in await _topology_keys(api, place, driver)
    ]
    affinity = {"required": {"nodeSelectorTerms": [{"matchExpressions": segment}]}}
    return volume(
        f"pvc-{meta['uid']}",
        spec["resources"]["requests"]["storage"],
        spec["storageClassName"],
        driver=driver,
        accessModes=spec["accessModes"],
        volumeMode=spec["volumeMode"],
        claimRef={key: meta[key] for key in ("namespace", "name", "uid")},
        nodeAffinity=affinity if segment else None,
    )


async def _topology_keys(api, place, driver):
    found = await api.get(CSINODE.resource, place)
    drivers = (found and found["spec"]["drivers"]) or ()
    return [key for each in drivers if each["name"] == driver for key in each["topologyKeys"] or ()]
