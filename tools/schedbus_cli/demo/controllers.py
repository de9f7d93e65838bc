"""Steps that give the controllers something to do."""

import re
from collections.abc import Collection

import msgspec

from schedbus.kube import ApiError
from schedbus.model.koordinator import BATCH_CPU, BATCH_MEMORY, LastSync
from schedbus.model.pod import Pod
from schedbus.model.resources import NRTS, PODGROUPS, PODS, RESOURCEQUOTAS
from schedbus.model.volcano import GROUP_ANNOTATION, PodGroup, generated_group
from schedbus.model.zones import NodeTopology
from schedbus.store.last_sync import last_syncs
from schedbus_cli.demo.tour import Story, Tour
from schedbus_cli.output import amount, table
from schedbus_sandbox import manifests, sample
from schedbus_sandbox.polling import until
from schedbus_sandbox.seeding import create

_REFUSALS = 6


async def podgroup(tour: Tour) -> Story:
    async def grouped() -> list[Pod] | None:
        pods = await _pods(tour, labelSelector="app=training")
        return pods if all(GROUP_ANNOTATION in pod.metadata.annotations for pod in pods) else None

    pods = await until("the pods to name their group", grouped)
    name = pods[0].metadata.annotations[GROUP_ANNOTATION]
    body = await until("the PodGroup", lambda: tour.box.api.get(PODGROUPS, f"default/{name}"))
    spec = msgspec.convert(body, PodGroup).spec
    yield f"The {len(pods)} pods of training have schedulerName volcano, and now name this group:"
    needs = [f"{each} {spec.min_resources[each]}" for each in ("cpu", "memory", sample.GPU)]
    yield f"{name}\nminMember {spec.min_member}; minResources {', '.join(needs)}"


async def refusal(tour: Tour) -> Story:
    api = tour.box.api
    none = {"count/podgroups.scheduling.volcano.sh": "0"}
    await create(api, manifests.resourcequota("no-groups", none, used=none, namespace="lab"))
    await until("the quota to take effect", lambda: _groups_are_refused(tour, "lab"))
    pod = msgspec.convert(await create(api, sample.notebook("lab")), Pod)
    key = f"lab/{generated_group(pod)}"
    yield "A pod arrives in a namespace whose ResourceQuota allows no PodGroup:"

    def refused() -> list[tuple[int, str, str]]:
        return [
            (each.attempt, _gist(each.error), f"{each.delay * 1000:.0f} ms")
            for each in tour.outcomes(key)
            if each.error and each.delay
        ]

    await until("the retries", lambda: len(refused()) >= _REFUSALS)
    await api.delete(RESOURCEQUOTAS, "lab/no-groups")
    done, _ = await until("a retry to succeed", lambda: tour.deed(key, "create", "PodGroup"))
    yield table(("ATTEMPT", "API SERVER", "RETRY IN"), refused())
    yield f"The quota was then deleted, and attempt {done.attempt} created the PodGroup."


async def zones(tour: Tour) -> Story:
    async def written() -> list[NodeTopology] | None:
        items = (await tour.box.client.topology()).items
        filled = (BATCH_CPU in zone.allocatable for each in items for zone in each.zones)
        return items if all(filled) and len(items) == len(sample.pool("numa")) else None

    items = await until("batch values in every zone", written)
    yield "Colocation is on, so each NodeResourceTopology (NRT) now offers batch pods:"
    resources = ("cpu", "memory", BATCH_CPU, BATCH_MEMORY)
    yield table(
        ("NRT", "ZONE", "CPU", "MEMORY", "BATCH-CPU (MILLICORES)", "BATCH-MEMORY"),
        [
            (
                each.name,
                zone.name,
                *(amount(name, zone.allocatable[name]) for name in resources),
            )
            for each in items
            for zone in each.zones
        ],
    )


async def cleanup(tour: Tour) -> Story:
    name = sample.pool("numa")[-1]

    async def last_sync() -> LastSync | None:
        return (await last_syncs(tour.store, [name]))[0]

    async def cleared() -> bool:
        return await last_sync() is None

    before = await until("a sync context", last_sync)
    # Otherwise the node's agent would publish a new NRT before we could look.
    async with tour.box.agents.pause:
        await tour.box.api.delete(NRTS, name)
        _, action = await until("the cleanup", lambda: tour.deed(name, "delete", "SyncContext"))
        await until("the context to go", cleared)
    after = await until("a new sync context", last_sync)
    yield f"Redis keeps the time of the last write to {name}, under its NRT's UID:"
    yield table(
        ("WHEN", "SYNC CONTEXT"),
        [
            ("before", f"UID {before.uid}"),
            ("the NRT is deleted", "none"),
            ("its agent publishes a new one", f"UID {after.uid}"),
        ],
    )
    yield f"The controller reported it on the bus: {action.verb} {action.kind} {action.key}."


async def broadcast(tour: Tour) -> Story:
    api, pool = tour.box.api, {sample.POOL: "cpu"}
    job = manifests.broadcastjob(
        "prefetch",
        template=manifests.pod_spec(cpu="100m", nodeSelector=pool),
        completionPolicy={"type": "Never"},
    )
    uid = (await create(api, job))["metadata"]["uid"]

    async def finished_on(nodes: Collection[str]) -> list[tuple[str, str, str]] | None:
        rows = sorted(
            (pod.spec.node_name, pod.metadata.name, pod.status.phase)
            for pod in await _pods(tour)
            if pod.finished and (owner := pod.metadata.controller) and owner.uid == uid
        )
        return rows if [row[0] for row in rows] == sorted(nodes) else None

    header, added = ("NODE", "POD", "PHASE"), "cpu-3"
    yield "The job prefetch runs once on each node of the cpu pool:"
    first = await until("a pod on each node", lambda: finished_on(sample.pool("cpu")))
    yield table(header, first)
    await create(api, sample.cpu_node(added, "east"))
    yield f"The node {added} joins the pool, and gets its pod:"
    then = await until("a pod on the new node", lambda: finished_on([*sample.pool("cpu"), added]))
    yield table(header, [row for row in then if row not in first])


def _gist(error: str) -> str:
    """The status of an API error, which goes on for longer than a line."""
    status = re.search(r"(?<=: )\d{3} \w+", error)
    return status[0] if status else error


async def _pods(tour: Tour, **params: str) -> list[Pod]:
    return msgspec.convert(await tour.box.api.list(PODS, "default", **params), list[Pod])


async def _groups_are_refused(tour: Tour, namespace: str) -> bool:
    trial = manifests.podgroup("trial", namespace=namespace)
    try:
        await tour.box.api.call(
            "POST", PODGROUPS.collection(namespace), trial, params={"dryRun": "All"}
        )
    except ApiError as error:
        return error.status == 403
    return False
