"""`whatif` and `estimate --grow`, as a user types them."""

import asyncio

from tests.support.clusters import disruption_budget, resident
from tests.support.objects import create, node, replicaset


async def test_a_drain_and_more_nodes(api, pipeline):
    owner = await create(api, replicaset("web", replicas=0))
    web = [resident(f"web-{n}", "a", cpu="3", labels={"app": "web"}, owner=owner) for n in (1, 2)]
    nodes = [node("a", labels={"pool": "old"}), node("b", cpu="4")]
    for each in [*nodes, *web, resident("bare", "a"), disruption_budget("web", 1, "web")]:
        await create(api, each)
    await pipeline.start()
    drained, replaced, unknown, nothing, grown = await asyncio.gather(
        pipeline.command("whatif", "--drain", "a", "--check"),
        pipeline.command("whatif", "--drain-selector=pool=old", "--add=b=1", "--check", "-ojson"),
        pipeline.command("whatif", "--drain", "c"),
        pipeline.command("whatif"),
        pipeline.command("estimate", "--request", "cpu=2", "--replicas", 8, "--grow", "b"),
    )
    assert drained.code == 3
    assert drained.out.splitlines()[0] == (
        "Draining 1 node: 1 of 2 pods would be stranded, 1 pod with no controller would be lost."
    )
    assert "web-2     a     resources  Needs 3 cpu. Only 1 cpu is free" in drained.out
    counts = [
        replaced.json[key] for key in ("displaced", "placed", "stranded", "blockedBy", "exact")
    ]
    assert (replaced.code, counts) == (0, [2, 2, [], [], True])
    assert (unknown.code, unknown.err) == (2, "schedbus: no node is named 'c'\n")
    assert nothing.code == 2
    assert grown.out.splitlines()[1] == "It would fit with 3 more nodes like b."
