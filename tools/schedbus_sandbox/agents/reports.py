"""What a node's agents report about it, given the pods that run there."""

from collections.abc import Sequence

import msgspec

from schedbus.kube import Json
from schedbus.model.pod import Pod
from schedbus.model.quantity import Amounts, amounts, format_amount
from schedbus.model.requests import spec_request
from schedbus.scheduling.rules.numa.fingerprint import of_pods
from schedbus_sandbox import manifests

NUMA_ZONES = "sandbox.schedbus/numa-zones"
"""A node label: how many NUMA zones it has. Only a node with this label gets an NRT."""

_SYSTEM_USAGE = {"cpu": "250m", "memory": "1Gi"}


def topology(node: Json, running: Sequence[Json], current: Json | None) -> Json | None:
    """The node's NRT. Resources that others added to the zones of the `current` one are kept."""
    label = node["metadata"].get("labels", {}).get(NUMA_ZONES, "")
    if not label.isdecimal() or not 0 < (count := int(label)) <= 64:
        return None
    pods = msgspec.convert(running, list[Pod])
    share = {
        name: amount // count
        for name, amount in amounts(node["status"].get("allocatable", {})).items()
        if name in ("cpu", "memory") or ("/" in name and "kubernetes.io/" not in name)
    }
    zones = [
        manifests.zone(index, _quantities(share), _quantities(free))
        for index, free in enumerate(_free_by_zone(share, count, pods))
    ]
    before = {zone["name"]: zone.get("resources", ()) for zone in (current or {}).get("zones", ())}
    for zone in zones:
        zone["resources"] += [r for r in before.get(zone["name"], ()) if r["name"] not in share]
        zone["resources"].sort(key=lambda resource: resource["name"])
    return manifests.nrt(
        node["metadata"]["name"],
        zones,
        fingerprint=of_pods(pods),
        policy="single-numa-node",
        scope="pod",
    )


def usage(node: Json, running: Sequence[Json]) -> Json:
    """The node's NodeMetric, in which each pod uses half of what it asked for."""
    used = {}
    for pod in msgspec.convert(running, list[Pod]):
        asked = spec_request(pod.spec)
        used[pod.key] = _quantities({name: asked.get(name, 0) // 2 for name in _SYSTEM_USAGE})
    return manifests.nodemetric(node["metadata"]["name"], system=_SYSTEM_USAGE, pods=used)


def _free_by_zone(share: Amounts, count: int, pods: Sequence[Pod]) -> list[Amounts]:
    """Pin each pod to the first zone with room. Only a Guaranteed pod pins cpu and memory."""
    zones = [dict(share) for _ in range(count)]
    for pod in sorted(pods, key=lambda pod: (pod.metadata.creation_timestamp, pod.key)):
        pinned = {
            name: amount
            for name, amount in spec_request(pod.spec).items()
            if name in share and ("/" in name or pod.status.qos_class == "Guaranteed")
        }
        for free in zones:
            if all(free[name] >= amount for name, amount in pinned.items()):
                free.update({name: free[name] - amount for name, amount in pinned.items()})
                break
    return zones


def _quantities(values: Amounts) -> dict[str, str]:
    return {name: format_amount(name, amount) for name, amount in values.items()}
