import re
import shutil
from collections import Counter

import pytest

from schedbus.client import Client
from schedbus.kube import Api
from schedbus.model.errors import SchedbusError
from schedbus.model.resources import PODGROUPS, PODS
from schedbus.model.volcano import GROUP_ANNOTATION
from schedbus.runtime.settings import Settings
from schedbus_sandbox.compose import leave_for_host, write_credentials
from tests.deploy.composing import OWN_CLUSTER, Project, read_config
from tests.deploy.containers import ROOT
from tests.support.objects import create, pod
from tests.support.waiting import eventually

OURS = ("watcher", "cache", "reconciler")


def test_images_are_pinned_and_ports_stay_on_loopback():
    services = read_config()["services"]

    images = [each["image"] for each in services.values() if "build" not in each]
    assert all(re.search(r":v?\d+\.\d+\.\d+", image) for image in images), images
    ports = [port for each in services.values() for port in each.get("ports", ())]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    for name in OURS:
        assert not services[name].keys() & {"ports", "container_name", "user"}


def test_a_second_up_keeps_the_credentials(tmp_path):
    write_credentials(tmp_path, "https://kube-apiserver:6443")
    first = (tmp_path / "kubeconfig").read_text()
    write_credentials(tmp_path, "https://kube-apiserver:6443")
    leave_for_host(tmp_path / "kubeconfig", tmp_path / "copy", "https://127.0.0.1:6443")

    assert (tmp_path / "copy").read_text() == first.replace("kube-apiserver", "127.0.0.1")
    assert (tmp_path / "copy").stat().st_mode & 0o777 == 0o600


def client_of(project):
    return Client(Settings(nats_url=f"nats://{project.published(4222)}"))


async def status_of(client):
    try:
        return await client.status()
    except SchedbusError as error:
        raise AssertionError(error) from None


async def test_up_gives_a_working_system_that_scales_and_reloads(tmp_path):
    checkout = tmp_path / "checkout"
    for folder in ("libs", "services", "tools"):
        shutil.copytree(ROOT / folder, checkout / folder)
    scale = {"watcher": 2, "cache": 2, "reconciler": 3}

    with Project(read_config(folder=checkout), tmp_path, **scale) as project:
        await project.up()
        kubeconfig = checkout / "deploy/compose/kubeconfig"
        async with Api(str(kubeconfig)) as api, client_of(project) as client:

            async def training_runs_in_a_group():
                pods = [each for each in await api.list(PODS) if name_of(each) == "training-0"]
                assert [each["status"]["phase"] for each in pods] == ["Running"]
                group = pods[0]["metadata"].get("annotations", {}).get(GROUP_ANNOTATION)
                assert group in map(name_of, await api.list(PODGROUPS))

            async def replicas_run(ending=""):
                status = await status_of(client)
                running = (r.service for r in status.replicas if r.version.endswith(ending))
                assert (Counter(running), status.ready, status.problems) == (scale, True, [])

            await eventually(training_runs_in_a_group)
            await eventually(replicas_run)
            with (checkout / "libs/schedbus/runtime/version.py").open("a") as source:
                source.write('VERSION += "+edited"\n')
            await eventually(lambda: replicas_run("+edited"))


def name_of(manifest):
    return manifest["metadata"]["name"]


def test_the_override_asks_for_a_kubeconfig():
    with pytest.raises(AssertionError, match="kubectl config view"):
        read_config(OWN_CLUSTER)


@pytest.mark.parametrize("controllers", ["", "podgroup"])
async def test_the_override_writes_only_for_named_controllers(api, plane, tmp_path, controllers):
    config = read_config(
        OWN_CLUSTER,
        SCHEDBUS_KUBECONFIG_TEXT=plane.kubeconfig.read_text(),
        SCHEDBUS_CONTROLLERS=controllers,
    )
    assert config["services"].keys() == {*OURS, "nats", "redis"}
    outcomes = []

    with Project(config, tmp_path) as project:
        await project.up()
        async with client_of(project) as client:
            subject = client.bus.subjects.outcome("podgroup", "*")
            async with client.bus.subscription(subject, lambda _, data: outcomes.append(data)):
                await client.bus.flush()
                await create(api, pod("solo", schedulerName="volcano"))
                await eventually(lambda: any(b'"verb":"create"' in each for each in outcomes))

    assert len(await api.list(PODGROUPS)) == (1 if controllers else 0)
