"""Volcano's and Kueue's objects, from a real API server to the answers."""

import json
import os
from pathlib import Path

import pytest
import yaml

from schedbus.kinds import BUILTIN
from schedbus.kube import Api
from schedbus_sandbox.control_plane import ControlPlane
from schedbus_sandbox.crds import minimal_crd, minimal_crds, read_crds
from tests.support.objects import create, deployment, node
from tests.support.pipeline import Pipeline
from tests.support.queues import GPU, gang, kueue_object, reserving, volcano_config, volcano_queue
from tests.unit.scheduling.queues.test_kueue import job, workload

QUEUE_KINDS = (
    "volcanoqueue",
    "clusterqueue",
    "localqueue",
    "cohort",
    "resourceflavor",
    "kueueworkload",
)


def definitions():
    """Upstream's own, where there is a copy."""
    resources = [BUILTIN[name].resource for name in QUEUE_KINDS]
    crds = minimal_crds() + [
        minimal_crd(
            each.kind,
            f"{each.plural}.{each.group}",
            [each.api_version.partition("/")[2]],
            scope="Namespaced" if each.namespaced else "Cluster",
            status=True,
        )
        for each in resources
    ]
    folder = Path(os.environ.get("SCHEDBUS_TEST_CRDS", "nowhere"), "queues")
    crds += read_crds(folder) if folder.is_dir() else ()
    for each in crds:
        each["spec"].pop("conversion", None)
    return list({each["metadata"]["name"]: each for each in crds}.values())


def kueue_objects():
    quota = {"name": "any", "resources": [{"name": GPU, "nominalQuota": 12}]}
    spec = {
        "namespaceSelector": {},
        "resourceGroups": [{"coveredResources": [GPU], "flavors": [quota]}],
    }
    return [
        kueue_object("ResourceFlavor", "any"),
        kueue_object("ClusterQueue", "team", spec=spec, status=reserving({"any": {GPU: "7"}})),
        kueue_object("LocalQueue", "team", "default", spec={"clusterQueue": "team"}),
        workload("train", 4),
    ]


@pytest.fixture
async def queued(tmp_path, nats_server, redis_server):
    volcano = [volcano_config("capacity"), volcano_queue("small", capability={GPU: "4"})]
    objects = [
        *(node(f"gpu-{at}", extended={GPU: "8"}) for at in range(4)),
        *volcano,
        *kueue_objects(),
    ]
    with ControlPlane(tmp_path, crds=definitions()) as plane:
        servers = (plane.kubeconfig, nats_server.url, redis_server.url, tmp_path)
        async with Api(str(plane.kubeconfig)) as api, Pipeline(*servers) as pipeline:
            for each in [*objects, *gang("big", "small", {GPU: "8"}, waiting=3)]:
                await create(api, each)
            await pipeline.start()
            yield pipeline


async def test_queues_limit_estimates_and_explain_what_waits(queued, tmp_path):
    marks = {"scheduling.volcano.sh/queue-name": "small"}
    big = deployment(
        "big", replicas=3, extended={GPU: "8"}, schedulerName="volcano", pod_annotations=marks
    )
    for built, words in [
        (big, "Volcano's queue small admits 0"),
        (job(4), "Kueue's queue team admits 2"),
    ]:
        (tmp_path / "work.yaml").write_text(yaml.safe_dump(built))
        said = (await queued.command("estimate", "-f", str(tmp_path / "work.yaml"))).out
        assert words in said
        assert "not modelled" not in said

    items = (await queued.client.pending()).items
    assert sorted((each.kind, each.name, each.queue, each.cause.code) for each in items) == [
        ("Job", "train", "team", "queue"),
        ("PodGroup", "big", "small", "queue"),
    ]
    shares = json.loads((await queued.command("usage", "--by", "queue", "-o", "json")).out)["items"]
    assert [(each["system"], each["waiting"][GPU], each["limit"][GPU]) for each in shares] == [
        ("volcano", 24, 4),
        ("kueue", 8, 12),
    ]
