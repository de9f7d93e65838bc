"""Count how many pods fit by letting kube-scheduler bind them."""

import asyncio
import contextlib
import copy
from collections import Counter, defaultdict

import msgspec

from schedbus.kube import ApiError
from schedbus.kube.watch import Collection, version_of
from schedbus.model.pod import Pod
from schedbus.model.resources import PODS
from schedbus_sandbox.seeding import tolerating
from tests.support.objects import create, locate


async def build(api, case):
    for manifest in case.before:
        with tolerating(409):
            await create(api, manifest)
    for manifest in case.nodes + case.residents + case.after:
        await create(api, manifest)
        if "deletionTimestamp" in manifest["metadata"]:
            # With no kubelet to confirm it, the pod stays terminating.
            await api.delete(*locate(manifest), gracePeriodSeconds=3600)


def numbered(manifest, number):
    numbered = copy.deepcopy(manifest)
    numbered["metadata"]["name"] += f"-{number}"
    return numbered


class Prober:
    def __init__(self, api, is_transient):
        self._api, self._is_transient = api, is_transient
        self._verdicts = defaultdict(asyncio.get_running_loop().create_future)

    async def fill(self, manifest):
        """Create pods until one is refused or unschedulable, and return how many each node got.

        One at a time: a pod that is refused after all the earlier ones were bound is the proof
        that no more fit. In a crowd, a refusal may only mean "not yet".
        """
        bound = Counter()
        while node := await self.place(numbered(manifest, bound.total())):
            bound[node] += 1
        return dict(bound)

    async def place(self, manifest):
        """Create one pod, and return its node; "" if it is refused or unschedulable."""
        try:
            created = await create(self._api, manifest)
        except ApiError as error:
            if error.status not in (403, 422):
                raise
            return ""
        verdict = self._verdicts[created["metadata"]["uid"]]
        await asyncio.wait([verdict], timeout=120)
        assert verdict.done(), (await self._api.get(*locate(created)))["status"]
        return verdict.result()

    async def follow(self, pods, version):
        # The server ends a watch that falls behind, as this one may on a busy machine.
        while True:
            async for events in pods.watch(version, seconds=60, grace=60):
                for event in events:
                    version = version_of(event.object)
                    if event.type != "BOOKMARK":
                        whole = msgspec.json.decode(event.object)
                        self._note(msgspec.convert(whole, Pod), whole)

    def _note(self, pod, whole):
        scheduled, verdict = pod.condition("PodScheduled"), self._verdicts[pod.metadata.uid]
        refused = (
            scheduled and scheduled.reason == "Unschedulable" and not self._is_transient(whole)
        )
        if (pod.spec.node_name or refused) and not verdict.done():
            verdict.set_result(pod.spec.node_name)


@contextlib.asynccontextmanager
async def probing(api, is_transient=lambda pod: False):
    """`is_transient` says whether an unschedulable pod may yet be bound."""
    pods, prober = Collection(api, PODS.collection()), Prober(api, is_transient)
    async with asyncio.TaskGroup() as group:
        following = group.create_task(prober.follow(pods, await pods.version(timeout=30)))
        yield prober
        following.cancel()
