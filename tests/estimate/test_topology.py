"""`schedbus topology`, and what a node's fingerprint does to estimates."""

import pytest

from schedbus.kinds import BUILTIN
from schedbus.model.errors import NotReadyError
from schedbus.model.estimates import EstimateQuery
from schedbus.model.resources import NRTS
from schedbus.scheduling.rules.numa import fingerprint
from tests.support.clusters import aligned, component, resident
from tests.support.objects import colocation, create, node, nodemetric, nrt
from tests.support.waiting import eventually

PINNED = {"cpu": "2", "memory": "1Gi", "guaranteed": True}
EXCLUSIVE = {"attributes": {fingerprint.METHOD_ATTRIBUTE: fingerprint.EXCLUSIVE_PODS}}
ANNOTATED = {"annotations": {fingerprint.ANNOTATION: fingerprint.compute([])}}


async def busy_node(api, name, saw, **report):
    """A node with a pinned pod, an unpinned one, a finished one and one that is starting."""
    await create(api, node(name, cpu="16", labels={"kind": "busy"}))
    await create(api, resident(f"{name}-pinned", name, **PINNED))
    await create(api, resident(f"{name}-loose", name, cpu="1"))
    await create(api, resident(f"{name}-done", name, phase="Succeeded", **PINNED))
    await create(api, resident(f"{name}-starting", name, phase="Pending"))
    await create(api, aligned(name, 6, 8, saw=[f"{name}-{each}" for each in saw], **report))


async def fingerprints(pipeline, **options):
    listing = await pipeline.client.topology(**options)
    return {item.name: item.fingerprint for item in listing.items}


async def test_both_modes_and_both_methods(api, pipeline):
    await busy_node(api, "shared-all", ["pinned", "loose"])
    await busy_node(api, "shared-exclusive", ["pinned"], **EXCLUSIVE)
    await busy_node(api, "dedicated-all", ["pinned", "loose", "done"])
    await busy_node(api, "dedicated-exclusive", ["pinned", "done"], **EXCLUSIVE)
    pipeline.run("cache")
    for mode in ("shared", "dedicated"):
        watcher = pipeline.run("watcher", informer_mode=mode)
        await pipeline.synced()

        async def judged_by_this_mode(mode=mode):
            found = await fingerprints(pipeline)
            assert len(found) == 4
            for name, each in found.items():
                expected = ("match", False) if name.startswith(mode) else ("mismatch", True)
                assert (each.state, each.other_mode_matches) == expected, name
                query = EstimateQuery(components=(component(node=name, **PINNED),))
                assert (await pipeline.client.estimate(query)).exact is name.startswith(mode)

        await eventually(judged_by_this_mode)
        await watcher.stop()


async def test_zones_count_as_current_only_on_a_match(api, pipeline):
    async def estimated(*expected):
        async def check():
            answer = await pipeline.client.estimate(
                EstimateQuery(components=(component(**PINNED),))
            )
            assert (answer.replicas, answer.exact) == expected

        await eventually(check)

    await create(api, node("n1", cpu="16"))
    await pipeline.start()
    await estimated(8, True)
    await create(api, aligned("n1", 7, 5))
    await estimated(5, True)
    await create(api, resident("new", "n1", **PINNED))
    await estimated(3, False)
    report = aligned("n1", 5, 5, saw=["new"])
    await api.patch(NRTS, "n1", {part: report[part] for part in ("zones", "attributes")})
    await estimated(4, True)
    await api.delete(NRTS, "n1")
    await estimated(7, True)
    assert await fingerprints(pipeline) == {}


async def test_the_command(api, pipeline):
    await busy_node(api, "n1", ["pinned", "loose", "done"])
    await create(api, nrt("n2", **ANNOTATED))
    await create(api, nrt("n3", []))
    await create(api, nrt("n4", fingerprint="\x1b[2Jnot one"))
    await create(api, nrt("n5", fingerprint="pfp0v002ef46db3751d8e999"))
    await pipeline.start()

    answer = (await pipeline.command("topology", "-o", "json")).json
    states = [item["fingerprint"]["state"] for item in answer["items"]]
    assert states == ["mismatch", "match", "missing", "malformed", "incompatible"]
    first = answer["items"][0]
    assert (first["policy"], first["scope"], first["lastSync"]) == ("single-numa-node", "pod", None)
    assert first["zones"][0]["available"] == {"cpu": 6000, "memory": 64 << 30}
    assert first["fingerprint"]["pods"] == ["default/n1-loose", "default/n1-pinned"]
    assert (answer["stale"], bool(answer["asOf"])) == (False, True)

    lines = (await pipeline.command("topology", "-l", "kind=busy")).out.splitlines()
    assert " ".join(lines[1].split()) == "n1 single-numa-node pod 2 6,8 64Gi,64Gi mismatch never"
    assert lines[2:] == [
        "",
        "n1: we hashed default/n1-loose, default/n1-pinned",
        "n1: it would match with --informer-mode dedicated",
    ]

    shown = " ".join((await pipeline.command("topology", "n1")).out.split())
    assert "--informer-mode dedicated Pods hashed: default/n1-loose default/n1-pinned" in shown
    assert "node-0 Node cpu 6 8 8" in shown
    assert "\\x1b[2Jnot one" in (await pipeline.command("topology", "n4")).out

    missing = await pipeline.command("topology", "n9")
    assert (missing.code, missing.out) == (1, "")
    assert "no NodeResourceTopology is named 'n9'" in missing.err


async def test_last_sync_is_when_the_controller_wrote_the_nrt(api, pipeline):
    for manifest in (colocation(), node("n1"), nodemetric("n1"), nrt("n1")):
        await create(api, manifest)
    await pipeline.start()

    async def last_sync():
        return (await pipeline.client.topology("n1")).items[0].last_sync

    assert await last_sync() is None
    pipeline.run("reconciler", "batchresource")
    assert (await eventually(last_sync)).tzinfo is not None


async def test_without_the_kind_it_says_so(pipeline):
    await pipeline.start(kinds=tuple(BUILTIN.keys() - {"nrt"}))
    with pytest.raises(NotReadyError, match=r"nrt .* --kinds leaves it out"):
        await pipeline.client.topology()
