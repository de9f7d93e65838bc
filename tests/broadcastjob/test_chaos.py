"""Three reconciler processes, killed and frozen in the middle of their passes."""

import asyncio
import random
from collections import Counter

import msgspec
import pytest

from schedbus.kube.watch import Collection
from schedbus.model.pod import Pod
from schedbus.model.resources import PODS
from schedbus_reconciler.broadcastjob.pods import node_of
from tests.broadcastjob.site import KINDS, NAME
from tests.broadcastjob.values import TAINT
from tests.support.objects import create, node
from tests.support.waiting import eventually

FITTING = [f"node-{at:03}" for at in range(200)]
PARALLELISM = 20
FAULTS = ["kill"] * 4 + ["freeze"] * 3 + ["empty Redis"]


class Witness:
    """Follows each pod event at the API server, and ends the pods in a random order."""

    def __init__(self, api, chance):
        self.created = Counter()
        self.most_active = 0
        self._api, self._chance = api, chance
        self._active = {}

    async def watch(self):
        pods = Collection(self._api, PODS.collection("default"))
        version = await pods.version(30)
        while True:  # The API server closes a watch that falls behind.
            async for events in pods.watch(version, seconds=600, grace=10):
                for event in events:
                    pod = msgspec.json.decode(event.object, type=Pod)
                    version = pod.metadata.resource_version
                    if event.type != "BOOKMARK":
                        self._see(event.type, pod)

    def _see(self, change, pod):
        if change == "ADDED":
            self.created[node_of(pod)] += 1
        self._active[pod.key] = pod
        if pod.finished or change == "DELETED":
            del self._active[pod.key]
        self.most_active = max(self.most_active, len(self._active))

    def _all_served(self):
        return len(self.created) == len(FITTING)

    async def end_pods(self):
        done = {"status": {"phase": "Succeeded"}}
        while True:
            # Only at the limit, and after lingering there, so that one pod too many would show.
            await eventually(lambda: len(self._active) >= PARALLELISM or self._all_served())
            await asyncio.sleep(0.2)
            bound = sorted(key for key, pod in self._active.items() if pod.spec.node_name)
            chosen = self._chance.sample(bound, min(len(bound), self._chance.randint(4, 16)))
            await asyncio.gather(*(self._api.patch(PODS, key, done, "status") for key in chosen))


class Saboteur:
    """Strikes whichever replica is creating a pod, when the pod for a chosen node is asked for."""

    def __init__(self, pipeline, proxy, chance, tasks):
        # One in each stretch, so that no pass meets three freezes and leaves nobody awake.
        stretch = PARALLELISM + 1
        self._pending = {
            FITTING[at * stretch + chance.randrange(stretch)]: fault
            for at, fault in enumerate(chance.sample(FAULTS, len(FAULTS)))
        }
        self._pipeline, self._proxy, self._chance, self._tasks = pipeline, proxy, chance, tasks
        self._replicas = {token: self._spawn(token) for token in ("one", "two", "three")}
        self.strikes = []
        proxy.tokens = set(self._replicas)
        proxy.add("POST", "/pods$", when=self._notice)

    def _spawn(self, token):
        path = self._pipeline.folder / f"{token}.kubeconfig"
        return self._pipeline.spawn(
            "reconciler",
            controllers=NAME,
            kubeconfig=self._proxy.write_kubeconfig(path, {"token": token}),
            key_lease=1,
            kube_api_qps=0,
        )

    def _notice(self, request):
        target = node_of(msgspec.json.decode(request.body, type=Pod))
        if fault := self._pending.pop(target, None):
            self.strikes.append(self._tasks.create_task(self._strike(fault, request.token)))

    async def _strike(self, fault, token):
        await asyncio.sleep(self._chance.uniform(0, 0.01))
        replica = self._replicas[token]
        if fault == "kill":
            replica.kill()
            replica.start()
        elif fault == "freeze":
            replica.freeze()
            await self._overtaken(token)
            replica.resume()
        else:
            await self._pipeline.store.drop_everything()

    async def _overtaken(self, token):
        """Wait until another replica has made a pass of its own, up to writing the status."""
        since = len(self._proxy.requests)
        await eventually(
            lambda: any(
                each.token != token and each.method == "PATCH" and each.status == 200
                for each in self._proxy.requests[since:]
            )
        )


@pytest.mark.long
@pytest.mark.parametrize("seed", range(1, 8))
async def test_each_fitting_node_gets_one_pod_within_the_limit(site, scheduler, proxy, seed):
    api, pipeline = site.api, site.pipeline
    nodes = [*map(node, FITTING), *(node(f"tainted-{at}", taints=[TAINT]) for at in range(10))]
    await asyncio.gather(*(create(api, each) for each in nodes))
    await pipeline.start(kinds=KINDS)
    witness = Witness(api, random.Random(seed))

    async def three_replicas():
        return [each.service for each in (await pipeline.status()).replicas].count(
            "reconciler"
        ) == 3

    async with asyncio.TaskGroup() as tasks:
        endless = [tasks.create_task(witness.watch()), tasks.create_task(witness.end_pods())]
        saboteur = Saboteur(pipeline, proxy, random.Random(seed), tasks)
        await eventually(three_replicas)
        job = await site.submit(parallelism=PARALLELISM)
        for served in range(50, len(FITTING) + 1, 50):
            await eventually(lambda served=served: len(witness.created) >= served)
        await job.reaches(phase="completed", desired=200, active=0, succeeded=200, failed=0)
        await asyncio.gather(*saboteur.strikes)
        await job.pass_again()
        for task in endless:
            task.cancel()

    assert len(saboteur.strikes) == len(FAULTS)
    await job.runs_on(FITTING)
    assert witness.created == Counter(FITTING)
    assert witness.most_active == PARALLELISM
    assert not [each.log for each in pipeline.processes if "Traceback" in each.output()]
