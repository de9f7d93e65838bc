"""Looking at groups and their pods on the API server."""

from schedbus.model.resources import PODGROUPS
from schedbus.model.volcano import GROUP_ANNOTATION
from tests.support import objects
from tests.support.controlled import Controlled
from tests.support.waiting import eventually


def volcano_pod(name, **options):
    return objects.pod(name, **{"schedulerName": "volcano", "cpu": "500m", **options})


def group_name(owner):
    return f"podgroup-{owner['metadata']['uid']}"


def group_key(owner):
    return f"{owner['metadata']['namespace']}/{group_name(owner)}"


class Groups(Controlled):
    async def of(self, owner, **spec):
        """Wait for an owner's group to have these fields, and return it."""

        async def found():
            group = await self.api.get(PODGROUPS, group_key(owner))
            assert group
            assert {name: group["spec"].get(name) for name in spec} == spec
            return group

        return await eventually(found)

    async def names(self):
        return {each["metadata"]["name"] for each in await self.api.list(PODGROUPS)}

    async def named_by(self, pod):
        return (await self.get(pod))["metadata"].get("annotations", {}).get(GROUP_ANNOTATION)

    async def joined(self, pod, owner=None):
        """Wait for a pod to be annotated, and return it."""

        async def annotated():
            assert await self.named_by(pod) == group_name(owner or pod)

        await eventually(annotated)
        return await self.get(pod)

    async def workload(self, manifest, **pod):
        """An owner with one pod, once the cache shows the pod in its group."""
        owner = await self.create(manifest)
        await self.cached(owner)
        member = await self.create(
            volcano_pod(f"{owner['metadata']['name']}-0", owner=owner, **pod)
        )
        member = await self.joined(member, owner)
        await self.cached(member, await self.of(owner))
        return owner, member
