"""A cluster as the tests of this controller handle it. They play the kubelets themselves."""

import asyncio
from dataclasses import dataclass

from schedbus.kinds import NODE
from schedbus.model.resources import BROADCASTJOBS, EVENTS, NODES, PODS
from tests.support.objects import broadcastjob, create, node, pod
from tests.support.waiting import eventually

NAME = "broadcastjob"
KINDS = ("pod", "node", "broadcastjob")


class Site:
    def __init__(self, api, pipeline, kubeconfig):
        self.api = api
        self.pipeline = pipeline
        self._kubeconfig = kubeconfig

    async def start(self, nodes="", controller=NAME, **settings):
        """Make a node for each name, then start the pipeline."""
        await asyncio.gather(*(create(self.api, node(name)) for name in nodes))
        await self.pipeline.start(kinds=KINDS)
        self.run(controller, **settings)

    def run(self, controller=NAME, **settings):
        self.reconciler = self.pipeline.run(
            "reconciler", controller, kubeconfig=self._kubeconfig, **settings
        )

    async def add_node(self, name, **options):
        await create(self.api, node(name, **options))
        await self.pipeline.cached(NODE, name)

    async def edit_node(self, name, labels=None, **spec):
        patch = {"metadata": {"labels": labels or {}}, "spec": spec}
        return await self.api.patch(NODES, name, patch)

    async def submit(self, name="sweep", **spec):
        return Job(self, await create(self.api, broadcastjob(name, **spec)))

    async def failing(self, key):
        """Wait until the queue shows a key as failing, and return that entry."""

        async def entry():
            failing = (await self.pipeline.queue(NAME).status()).failing
            return next((each for each in failing if each.key == key), None)

        return await eventually(entry)


@dataclass
class Job:
    site: Site
    manifest: dict

    def __post_init__(self):
        self.api = self.site.api
        self.name, self.uid = (self.manifest["metadata"][field] for field in ("name", "uid"))
        self.key = f"default/{self.name}"
        self.labels = {"broadcastjob-name": self.name, "broadcastjob-controller-uid": self.uid}

    async def edit(self, **spec):
        await self.api.patch(BROADCASTJOBS, self.key, {"spec": spec})

    async def reaches(self, **wanted):
        """Wait for these values in the status, and return all of it."""

        async def status():
            found = (await self.api.get(BROADCASTJOBS, self.key)).get("status", {})
            assert {field: found.get(field) for field in wanted} == wanted
            return found

        return await eventually(status)

    async def is_gone(self):
        return await self.api.get(BROADCASTJOBS, self.key) is None

    async def pods(self):
        selector = f"broadcastjob-controller-uid={self.uid}"
        return await self.api.list(PODS, "default", labelSelector=selector)

    async def runs_on(self, nodes, *, leaving=""):
        """Wait until exactly these nodes have one pod each, and return the pods by node."""

        async def bound():
            pods = await self.pods()
            going = [each for each in pods if "deletionTimestamp" in each["metadata"]]
            assert sorted(map(_node, pods)) == sorted([*nodes, *leaving])
            assert sorted(map(_node, going)) == sorted(leaving)
            return [{_node(each): each for each in pods}]

        return (await eventually(bound))[0]

    async def pod_on(self, name):
        async def bound():
            return next((each for each in await self.pods() if _node(each) == name), None)

        return f"default/{(await eventually(bound))['metadata']['name']}"

    async def end(self, nodes, phase="Succeeded"):
        for name in nodes:
            await self.report(name, phase=phase)

    async def restart(self, name, count):
        main = {"name": "main", "image": "pause", "ready": False, "restartCount": count}
        await self.report(name, phase="Running", containerStatuses=[main])

    async def report(self, name, **status):
        await self.api.patch(PODS, await self.pod_on(name), {"status": status}, "status")

    async def remove_pod(self, name):
        await self.api.delete(PODS, await self.pod_on(name), gracePeriodSeconds=0)

    async def add_foreign_pod(self, name, on):
        """A pod as kruise-manager would have made it."""
        made = pod(name, labels=self.labels, owner=self.manifest, node=on, restartPolicy="Never")
        return await create(self.api, made)

    async def events(self, reason):
        about = f"involvedObject.uid={self.uid},reason={reason}"
        return await self.api.list(EVENTS, "default", fieldSelector=about)

    async def told(self, reason):
        """Wait for an Event with this reason, and return all that there are."""
        return await eventually(lambda: self.events(reason))

    async def pass_again(self):
        """Have one more whole pass made, to show that it changes nothing."""
        await self.site.pipeline.queue(NAME).add([self.key])
        await self.site.pipeline.idle(NAME)


def _node(made):
    return made["spec"].get("nodeName", "(unbound)")
