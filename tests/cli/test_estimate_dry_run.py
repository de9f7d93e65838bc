"""`--server-dry-run`, on an API server that has the optional admission plugins."""

import json

import pytest
import yaml

from schedbus.client import Client
from schedbus.dry_run import dry_run
from schedbus.model.errors import UnavailableError
from schedbus.model.requests import spec_request, with_default_requests
from schedbus.model.resources import NAMESPACES, PODS
from schedbus.runtime.settings import Settings
from schedbus.workloads import read_workload
from schedbus_sandbox.control_plane import ControlPlane
from tests.support.admission import refusing_policy
from tests.support.objects import create, deployment, node, pod, resourcequota, statefulset
from tests.support.servers import crds_under_test
from tests.unit.workloads.catalogue import EXAMPLES
from tests.unit.workloads.samples import read

GPU = "nvidia.com/gpu"
PLUGINS = "--enable-admission-plugins=ExtendedResourceToleration,PodNodeSelector"


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plane")
    with ControlPlane(folder, crds=crds_under_test(), apiserver_args=[PLUGINS]) as plane:
        yield plane


async def test_the_finished_pod_is_counted(api, pipeline):
    await create(api, node("g", extended={GPU: "4"}, taints=[{"key": GPU, "effect": "NoSchedule"}]))
    await create(api, node("a", cpu="2", labels={"team": "a"}))
    await create(api, node("b", cpu="3"))
    selecting = {"scheduler.alpha.kubernetes.io/node-selector": "team=a"}
    await api.create(NAMESPACES, {"metadata": {"name": "team-a", "annotations": selecting}})
    await create(api, resourcequota("full", {"pods": "0"}, used={"pods": "0"}, namespace="tight"))
    await pipeline.start()

    done = await pipeline.command("estimate", "--request", f"{GPU}=1", "--server-dry-run")
    assert (done.code, done.err, done.out.splitlines()[0]) == (0, "", "4 more pods fit.")

    async def ask(manifest, *, finished=True):
        workload = read_workload(manifest)
        workload = await pipeline.client.dry_run(workload) if finished else workload
        return await pipeline.client.estimate(workload.query())

    guess = await ask(pod("one", extended={GPU: "1"}), finished=False)
    assert not guess.exact
    assert "ExtendedResourceToleration" in guess.inexact[0]

    stateful = statefulset("db", cpu="1", namespace="team-a")
    main = stateful["spec"]["template"]["spec"]["containers"][0]
    main["volumeMounts"] = [{"name": "from-a-claim-template", "mountPath": "/data"}]
    selected = await ask(stateful)
    assert (selected.nodes, selected.exact, selected.ignored) == ({"a": 2}, True, [])

    held = await ask(deployment("web", cpu="1", namespace="tight"))
    assert (held.replicas, held.quota.name, held.refusal) == (0, "tight/full", None)
    assert held.ignored[0].endswith("the dry run met a full quota")
    assert await api.list(PODS) == []


async def test_a_refusal_is_a_count_of_0_and_its_words_stay_off_the_bus(api, pipeline):
    await create(api, node("a"))
    await pipeline.start()
    web = json.dumps(deployment("web", cpu="1", namespace="guarded")).encode()
    async with refusing_policy(api, "guarded", "'hunter' + '2 is not allowed'"):
        done = await pipeline.command("estimate", "-f", "-", "--server-dry-run", stdin=web)
        query = (await pipeline.client.dry_run(read_workload(web))).query()
    assert done.out.startswith("0 of the 1 wanted fit.\n")
    assert "hunter2 is not allowed" in done.out
    answer = await pipeline.client.estimate(query)
    assert (answer.replicas, answer.fits) == (0, False)
    assert "guard.example.com" in answer.refusal.reason
    assert "hunter" not in repr(query)


async def test_every_operators_pods_are_legal_and_keep_their_requests(api):
    for name, files in EXAMPLES.items():
        workload = read(files)
        for ours, theirs in zip(workload.parts, (await dry_run(api, workload)).parts, strict=True):
            assert (theirs.server_says, theirs.component.admitted) == ("", True), name
            spec = with_default_requests(ours.component.template.spec)
            assert spec_request(spec) == spec_request(theirs.component.template.spec), name


async def test_a_caller_who_may_not_create_pods_gets_no_count(plane, tmp_path):
    config = yaml.safe_load(plane.kubeconfig.read_text())
    config["users"][0]["user"]["as"] = "nobody"
    (path := tmp_path / "kubeconfig").write_text(yaml.safe_dump(config))
    with pytest.raises(UnavailableError, match="the right to create pods in namespace default"):
        await Client(Settings(kubeconfig=str(path))).dry_run(read_workload(pod("a")))
