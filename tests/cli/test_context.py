"""--context and --kubeconfig never get an answer about another cluster."""

import asyncio

import pytest
import yaml
from aiohttp import web

from tests.kube.gateways import serving
from tests.kube.kubeconfigs import saved
from tests.support.objects import create, node
from tests.support.waiting import eventually


@pytest.fixture
async def kubeconfig(plane, tmp_path):
    """Has the contexts `sandbox`, `ml` and `nobody` on that cluster, and `other` on another."""

    async def kube_system(_):
        return web.json_response({"metadata": {"uid": "another"}})

    async with serving(kube_system) as url:
        config = yaml.safe_load(plane.kubeconfig.read_text())
        config["clusters"].append({"name": "other", "cluster": {"server": url}})
        config["users"].append({"name": "nobody", "user": {"token": plane.token, "as": "nobody"}})
        config["contexts"] += [
            {"name": "ml", "context": config["contexts"][0]["context"] | {"namespace": "ml"}},
            {"name": "other", "context": {"cluster": "other"}},
            {"name": "nobody", "context": {"cluster": "sandbox", "user": "nobody"}},
        ]
        yield saved(tmp_path / "config", config | {"current-context": "other"})


async def test_only_the_cached_cluster_is_answered_for(api, pipeline, kubeconfig, tmp_path):
    await create(api, node("n1"))
    await pipeline.start(kinds=("pod", "node"))
    other = "context 'other' is not the cluster called"
    cases = [
        (["nodes"], 0, "n1"),
        (["estimate", "--request=cpu=1", "--all-clusters", "--context=other"], 0, pipeline.cluster),
        (["estimate", "--like", "pod/web", "--context", "ml"], 2, "for that, add -n ml"),
        (["nodes", "--context", "sandbox"], 0, "n1"),
        (["--context", "other", "nodes"], 2, other),
        (["estimate", "--request", "cpu=1", "--kubeconfig", kubeconfig], 2, other),
        (["reset", "--yes", "--context", "other"], 2, other),
        (["topology", "--context", "typo"], 2, "no context named 'typo'"),
        (["tail", "--kubeconfig", tmp_path / "gone"], 2, "gone: no such file"),
        (["nodes", "--context", "nobody"], 2, "cannot tell whether context 'nobody'"),
    ]
    runs = (pipeline.command(*arguments, kubeconfig=kubeconfig) for arguments, _, _ in cases)
    for (arguments, code, text), done in zip(cases, await asyncio.gather(*runs), strict=True):
        assert done.code == code, (arguments, done)
        assert text in (done.err if code else done.out), (arguments, done)
        assert not (done.out if code else done.err), (arguments, done)
    assert (await pipeline.client.status()).cluster_uid == await api.cluster_uid()

    await pipeline.stop()
    assert other in (await pipeline.command("tail", "--kubeconfig", kubeconfig)).err


async def test_a_wait_for_a_cluster_that_turns_out_to_be_another_fails(pipeline, kubeconfig):
    waiting = pipeline.spawn("status", "--wait", "60s", "--kubeconfig", kubeconfig)
    await eventually(lambda: "cannot tell yet" in waiting.output())
    await pipeline.start(kinds=("pod", "node"))
    assert await eventually(lambda: waiting.returncode) == 2
    assert "context 'other' is not the cluster called" in waiting.output()
