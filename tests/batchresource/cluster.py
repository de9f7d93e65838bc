"""The example node on the API server."""

from schedbus.model.koordinator import BATCH_CPU, BATCH_MEMORY
from schedbus.model.resources import NODES, NRTS
from schedbus_reconciler.batchresource.memory import SyncContext
from tests.batchresource import example
from tests.batchresource.example import batch
from tests.support.controlled import Controlled
from tests.support.objects import colocation
from tests.support.waiting import eventually

ON_NODE = batch("5600", "11Gi")
ON_ZONES = [batch("1800", "512Mi"), batch("3800", "10752Mi")]
ZEROED = [batch("0", "0")] * 2


class Lender(Controlled):
    async def seed(self, name="n"):
        await self.create(
            example.node(name),
            example.pod_a(name),
            example.pod_b(name),
            example.metric(name),
            example.nrt(name, fingerprint="pfp0v001"),
        )

    async def lending(self, config=None, **settings):
        """Start on the example, and wait until its values are written and the queue is quiet."""
        await self.seed()
        await self.create(colocation(**config or {}))
        replica = await self.start(**settings)
        await self.shows(ON_NODE, ON_ZONES)
        await self.cached(await self.api.get(NODES, "n"), await self.api.get(NRTS, "n"))
        await self.a_pass("n")
        return replica

    async def configure(self, **config):
        return await self.edit(colocation(), {"data": colocation(**config)["data"]})

    async def report(self, **options):
        metric = example.metric(**options)
        return await self.edit(metric, {"status": metric["status"]}, "status")

    async def on_node(self, name="n"):
        status = (await self.api.get(NODES, name))["status"]
        capacity, allocatable = (_batch(status[field]) for field in ("capacity", "allocatable"))
        assert capacity == allocatable
        return allocatable

    async def on_zones(self, name="n"):
        found = []
        for zone in (await self.api.get(NRTS, name))["zones"]:
            capacity, allocatable, available = (
                _batch({each["name"]: each[field] for each in zone["resources"]})
                for field in ("capacity", "allocatable", "available")
            )
            assert capacity == allocatable == available
            found.append(allocatable)
        return found

    async def shows(self, node=None, zones=None, name="n"):
        async def check():
            assert node is None or await self.on_node(name) == node
            assert zones is None or await self.on_zones(name) == zones

        await eventually(check)

    async def contexts(self, *expected, dry_run=False):
        """Wait until there are just these, and return them."""
        memory = self.pipeline.memory(self.controller, dry_run)

        async def check():
            assert {field for field in await memory.fields() if "/" in field} == set(expected)

        await eventually(check)
        return [await memory.get(field, SyncContext) for field in expected]


def _batch(resources):
    return {name: resources[name] for name in (BATCH_CPU, BATCH_MEMORY) if name in resources}
