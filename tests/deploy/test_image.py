"""The Dockerfile's two targets, built, and running what the chart and compose tell them to."""

import re
import shutil

import pytest

from schedbus.kube import Api
from schedbus.model.resources import PODGROUPS
from schedbus.runtime.version import VERSION
from tests.deploy.building import Builder
from tests.deploy.charting import helm, released
from tests.deploy.composing import Project, read_config
from tests.deploy.containers import ROOT
from tests.support.objects import create, pod
from tests.support.waiting import eventually


def test_the_base_is_pinned_and_a_plain_build_is_for_production():
    first, *_, last = re.findall("^FROM (.*)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)

    assert re.match(r"python:\d+\.\d+\.\d+-slim", first)
    assert last.endswith("AS production")
    assert read_config()["services"]["watcher"]["build"]["target"] == "development"


@pytest.fixture(scope="module")
def builder(tmp_path_factory):
    with Builder(tmp_path_factory.mktemp("images")) as made:
        yield made


@pytest.mark.long
@pytest.mark.timeout(1800)
async def test_the_production_image_is_small_and_runs_the_chart(
    builder, plane, controller_manager, tmp_path
):
    image = builder.build()

    megabytes = int(image.run("du", "-sm", "/opt/schedbus").split()[0])
    print(f"The environment takes {megabytes} MB, on {builder.base}.")
    assert megabytes < 300
    assert image.run("id", "-u") == "65532"
    assert image.run("schedbus", "version") == f"schedbus {VERSION}"
    assert not re.search("rattler|textual", image.run("sh", "-c", "ls /opt/schedbus/lib/*/*"))
    image.run("python", "-c", "import schedbus_cache.karmada.server, cel_expr_python")

    values = {"controllers": ["podgroup"]}
    values |= {name: {"replicas": 1} for name in ("watcher", "cache", "reconciler")}
    with released(plane, tmp_path, image) as kubelet:
        helm("install", "schedbus", values=values, kubeconfig=plane.kubeconfig)
        await kubelet.start("watcher", "cache", "reconciler", "nats", "redis")
        async with Api(str(plane.kubeconfig)) as api:
            await create(api, pod("train", schedulerName="volcano"))
            await eventually(lambda: api.list(PODGROUPS))


@pytest.mark.long
@pytest.mark.timeout(1800)
async def test_the_development_image_runs_compose(builder, tmp_path):
    checkout = tmp_path / "checkout"
    for folder in ("libs", "services", "tools"):
        shutil.copytree(ROOT / folder, checkout / folder)
    config = read_config(folder=checkout)
    recipe = config["services"]["watcher"]["build"]
    image = builder.build(recipe["target"], **recipe["args"])

    with Project(config, tmp_path, image) as project:
        await project.up()
        async with Api(str(checkout / "deploy/compose/kubeconfig")) as api:
            await eventually(lambda: api.list(PODGROUPS))
