"""Really drains and adds nodes, and waits until the controllers and the scheduler are done."""

import asyncio
from collections import Counter, defaultdict

from schedbus.kube import ApiError
from schedbus.model.resources import DAEMONSETS, NODES, PODS, Resource
from tests.support.clusters import taint
from tests.support.objects import create, locate
from tests.support.waiting import eventually

BUDGETS = Resource("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets")
CLAIMS = Resource("resource.k8s.io/v1", "ResourceClaim", "resourceclaims")
CORDON = taint("node.kubernetes.io/unschedulable")


def key_of(obj):
    return f"{obj['metadata']['namespace']}/{obj['metadata']['name']}"


def app_of(pod):
    return pod["metadata"].get("labels", {}).get("app")


def node_of(pod):
    return pod["spec"].get("nodeName")


class RealCluster:
    def __init__(self, api):
        self.api, self.pods = api, {}
        self._wanted = {}
        """By namespace and app, the pods that a controller should have."""

    async def start(self, workloads):
        for each in workloads:
            meta = each["metadata"]
            self._wanted[meta["namespace"], meta["name"]] = each["spec"].get("replicas")
        await asyncio.gather(*(create(self.api, each) for each in workloads))

    def bound(self, case):
        pods = (pod for pod in self.pods[case.name] if node_of(pod) and app_of(pod) != "agent")
        return Counter(map(app_of, pods))

    def running(self, case):
        return sum(bool(node_of(pod)) for pod in self.pods[case.name])

    async def settle(self, cases):
        """A refusal may be out of date. So waiting pods are made anew, until none of them binds."""
        await self._judged()
        while cases := [c for c in cases if not all(map(node_of, self.pods[c.name]))]:
            before = [self.bound(case) for case in cases]
            await self.delete(p for c in cases for p in self.pods[c.name] if not node_of(p))
            await self._judged()
            cases = [c for c, was in zip(cases, before, strict=True) if self.bound(c) != was]

    async def delete(self, pods):
        await asyncio.gather(*(self.api.delete(PODS, key_of(pod)) for pod in pods))

    async def add(self, manifests):
        """Returns the new nodes, which are still cordoned, once their daemons are there."""
        for each in manifests:
            await create(self.api, each)
        nodes = [each for each in manifests if each["kind"] == "Node"]

        async def have_daemons():
            await self._judged()
            for labels, name in ((e["metadata"]["labels"], e["metadata"]["name"]) for e in nodes):
                daemons = (p for p in self.pods[labels["case"]] if app_of(p) == "agent")
                assert (labels["case"], "agent") not in self._wanted or name in map(
                    node_of, daemons
                )

        await eventually(have_daemons, timeout=180)
        return nodes

    async def uncordon(self, nodes):
        for each in nodes:
            await self.api.patch(*locate(each), {"spec": {"unschedulable": False}})

    async def cordon(self, case):
        for each in (each for each in case.nodes if each["metadata"]["name"] in case.drain):
            spec = {"unschedulable": True, "taints": [*each["spec"]["taints"], CORDON]}
            await self.api.patch(NODES, each["metadata"]["name"], {"spec": spec})

    async def drain(self, cases):
        """As kubectl does. Returns the budgets that refuse for good, whose pods then go too."""

        def left(case):
            pods = self.pods[case.name]
            return [p for p in pods if node_of(p) in case.drain and app_of(p) != "agent"]

        moving = cases
        while moving:
            evicted = await asyncio.gather(*(self._evict(left(case)) for case in moving))
            await self.settle(moving)
            moving = [case for case, count in zip(moving, evicted, strict=True) if count]
        blocked = {case.name: set(map(app_of, left(case))) for case in cases}
        await self.delete(pod for case in cases for pod in left(case))
        await self.settle([case for case in cases if blocked[case.name]])
        return blocked

    async def _evict(self, pods):
        count = 0
        for pod in pods:
            body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": pod["metadata"]}
            try:
                await self.api.call("POST", PODS.path(key_of(pod), "eviction"), body)
                count += 1
            except ApiError as error:
                if error.status != 429:
                    raise
        return count

    async def _judged(self):
        await eventually(self._is_judged, timeout=180, interval=0.3)

    async def _is_judged(self):
        """Each pod runs or has been refused, and budgets and claims have caught up with that."""
        self.pods, listed = defaultdict(list), await self.api.list(PODS)
        have, running = Counter(), Counter()
        for pod in listed:
            owner, status = (pod["metadata"]["namespace"], app_of(pod)), pod["status"]
            assert "deletionTimestamp" not in pod["metadata"], key_of(pod)
            assert status["phase"] == "Running" if node_of(pod) else status.get("conditions"), pod
            self.pods[owner[0]].append(pod)
            have[owner], running[owner] = have[owner] + 1, running[owner] + bool(node_of(pod))
        for each in await self.api.list(DAEMONSETS):
            owner = each["metadata"]["namespace"], "agent"
            assert 0 < each["status"]["desiredNumberScheduled"] == running[owner], owner
        for owner, wanted in self._wanted.items():
            assert wanted in (None, have[owner]), owner
        for each in await self.api.list(BUDGETS):
            owner, status = (
                (each["metadata"]["namespace"], each["metadata"]["name"]),
                each["status"],
            )
            seen = status["currentHealthy"], status["expectedPods"], status.get("disruptedPods")
            assert seen == (running[owner], have[owner], None), owner
        uids = {pod["metadata"]["uid"] for pod in listed}
        for each in await self.api.list(CLAIMS):
            is_owned = each["metadata"]["ownerReferences"][0]["uid"] in uids
            assert is_owned or not each["status"].get("allocation"), key_of(each)
