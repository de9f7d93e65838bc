"""Seeded changes to pods, nodes, NRTs and workloads, with a history of what was true when."""

import asyncio
import itertools
import time
from contextlib import asynccontextmanager

from schedbus.model.resources import (
    NODEMETRICS,
    NODES,
    NRTS,
    PODGROUPS,
    PODS,
    REPLICASETS,
    STATEFULSETS,
)
from schedbus_sandbox.seeding import tolerating
from tests.faults.history import History
from tests.support import objects
from tests.support.waiting import eventually

ANCHOR = "anchor"
"""The node that stays."""

_MIN_MEMBER = "scheduling.volcano.sh/group-min-member"
# Few names, so that each comes back under a new UID again and again.
_NODES = [f"n{number}.example" for number in range(5)]
_PODS = [f"p{number}" for number in range(24)]
_WORKLOADS = [(kind, f"{kind.plural}{n}") for kind in (REPLICASETS, STATEFULSETS) for n in range(3)]
_KINDS = (PODS, NODES, NRTS, NODEMETRICS, REPLICASETS, STATEFULSETS)
# What the API server says while a CRD is going, gone or coming back.
_NO_CRD = (403, 404, 405, 429, 503)


class Churn:
    """The only writer of what `history` holds. It also plays the garbage collector."""

    def __init__(self, api, rng):
        self.history = History()
        self.rng = rng
        self.steps = 0
        self.pause = 0.06
        self._api = api
        self._live = {kind: {} for kind in _KINDS}
        self._turn = asyncio.Lock()
        # Each pod asks for an amount of memory of its own, which tells it apart in an answer.
        self._serials = itertools.count(1_000_001)

    async def seed(self):
        await objects.create(self._api, objects.colocation(degradeTimeMinutes=1440))
        await self._add_node(ANCHOR)
        for _ in range(40):
            await self._step()

    async def run(self):
        while True:
            async with self._turn:
                await self._step()
            await asyncio.sleep(self.pause)

    async def more(self, steps):
        """Return after that many more changes."""
        goal = self.steps + steps
        await eventually(lambda: self.steps >= goal, timeout=180)

    @asynccontextmanager
    async def paused(self):
        async with self._turn:
            yield

    @asynccontextmanager
    async def overruled(self):
        """For a block that changes the cluster behind our back."""
        async with self._turn:
            began = time.time()
            yield
            for kind in _KINDS:
                self._live[kind] = {}
                with tolerating(*(_NO_CRD if kind is NRTS else ())):
                    found = await self._api.list(kind)
                    self._live[kind] = {each["metadata"]["name"]: each for each in found}
            self._note(began)

    async def probe(self):
        """A new pod that needs a group. Returns its memory request."""
        async with self._turn:
            await self._delete(PODS, "probe")
            return await self._add_pod("probe", node=ANCHOR, schedulerName="volcano")

    async def _step(self):
        changes = (self._pod, self._workload, self._node, self._nrt, self._groups)
        await self.rng.choices(changes, weights=(10, 4, 2, 3, 1))[0]()
        self.steps += 1

    async def _pod(self):
        name, roll = self.rng.choice(_PODS), self.rng.random()
        pod, node = self._live[PODS].get(name), self.rng.choice(_NODES)
        if pod and not pod["spec"].get("nodeName") and roll < 0.7:
            began, key = time.time(), _key(PODS, name)
            binding = {"metadata": {"name": name}, "target": {"name": node}}
            await self._api.call("POST", PODS.path(key, "binding"), binding)
            pod["spec"]["nodeName"] = node
            self._note(began)
        elif pod and roll < 0.3:
            await self._patch(PODS, name, {"status": {"phase": "Succeeded"}}, "status")
        elif pod and roll < 0.6:
            await self._delete(PODS, name)
        else:
            await self._delete(PODS, name)
            scheduler = self.rng.choice(("volcano", "default-scheduler", "default-scheduler"))
            await self._add_pod(name, node=self.rng.choice((node, None)), schedulerName=scheduler)

    async def _workload(self):
        (kind, name), roll = self.rng.choice(_WORKLOADS), self.rng.random()
        wanted = {_MIN_MEMBER: str(self.rng.randint(1, 4))}
        if name not in self._live[kind]:
            await self._create(kind, objects.workload(kind.kind, name, annotations=wanted))
            await self._scale(kind, name, 2)
        elif roll < 0.3:
            await self._patch(kind, name, {"metadata": {"annotations": wanted}})
        elif roll < 0.8:
            await self._scale(kind, name, self.rng.randint(0, 2))
        else:
            await self._delete(kind, name)
            for ordinal in range(2):
                await self._delete(PODS, f"{name}-{ordinal}")

    async def _scale(self, kind, name, replicas):
        await self._patch(kind, name, {"spec": {"replicas": replicas}})
        for ordinal in range(2):
            if ordinal >= replicas:
                await self._delete(PODS, f"{name}-{ordinal}")
            elif f"{name}-{ordinal}" not in self._live[PODS]:
                owner, node = self._live[kind][name], self.rng.choice(_NODES)
                await self._add_pod(
                    f"{name}-{ordinal}", owner=owner, node=node, schedulerName="volcano"
                )

    async def _node(self):
        name, roll = self.rng.choice(_NODES), self.rng.random()
        if name in self._live[NODES] and roll < 0.5:
            allocatable = {"cpu": str(self.rng.randint(4, 64))}
            await self._patch(NODES, name, {"status": {"allocatable": allocatable}}, "status")
            return
        for kind in (NODES, NODEMETRICS):
            await self._delete(kind, name)
        if roll < 0.85:
            await self._add_node(name)

    async def _nrt(self):
        name, keep = self.rng.choice(_NODES), self.rng.random() < 0.75
        with tolerating(*_NO_CRD):
            await self._delete(NRTS, name)
            if keep:
                await self._create(NRTS, objects.nrt(name))

    async def _groups(self):
        """Collect the groups whose owner is gone, and one more, which has to come back."""
        owners = {each["metadata"]["uid"] for kind in self._live.values() for each in kind.values()}
        roll = self.rng.random()
        with tolerating(*_NO_CRD):
            names = [group["metadata"]["name"] for group in await self._api.list(PODGROUPS)]
            for at, name in enumerate(names):
                if name.removeprefix("podgroup-") not in owners or at == int(roll * len(names)):
                    await self._api.delete(PODGROUPS, _key(PODGROUPS, name))

    async def _add_node(self, name):
        await self._create(NODES, objects.node(name, cpu=str(self.rng.randint(4, 64))))
        await self._create(NODEMETRICS, objects.nodemetric(name))

    async def _add_pod(self, name, **spec):
        memory, cpu = next(self._serials), f"{self.rng.randint(1, 300)}m"
        await self._create(PODS, objects.pod(name, cpu=cpu, memory=str(memory), **spec))
        return memory

    async def _create(self, kind, manifest):
        began = time.time()
        self._live[kind][manifest["metadata"]["name"]] = await objects.create(self._api, manifest)
        self._note(began)

    async def _patch(self, kind, name, patch, subresource=""):
        began = time.time()
        self._live[kind][name] = await self._api.patch(kind, _key(kind, name), patch, subresource)
        self._note(began)

    async def _delete(self, kind, name):
        if name in self._live[kind]:
            began = time.time()
            await self._api.delete(kind, _key(kind, name), gracePeriodSeconds=0)
            del self._live[kind][name]
            self._note(began)

    def _note(self, began):
        cluster = (self._live[kind].values() for kind in (PODS, NODES, NRTS))
        self.history.record(began, time.time(), *cluster)


def _key(kind, name):
    return f"default/{name}" if kind.namespaced else name
