"""`helm upgrade` from the released chart, and from there to passwords of one's own."""

import pytest

from schedbus.client import Client
from schedbus.kube import Api
from schedbus.model.resources import PODGROUPS
from schedbus.runtime.settings import Settings
from tests.deploy.charting import NAMESPACE, helm, released
from tests.support import objects
from tests.support.waiting import eventually
from tests.upgrade.released import unpack

SERVICES = ("watcher", "cache", "reconciler")
VALUES = {"controllers": ["podgroup"]} | {name: {"replicas": 1} for name in SERVICES}
USERS = (*SERVICES, "observer", "reader", "admin", "redis")


@pytest.fixture
def kubelet(plane, controller_manager, tmp_path):
    (tmp_path / "old").mkdir()
    old = unpack(tmp_path / "old") / "deploy/schedbus"
    with released(plane, tmp_path) as made:
        helm("install", "schedbus", values=VALUES, kubeconfig=plane.kubeconfig, chart=old)
        yield made


@pytest.mark.long
async def test_old_values_serve_and_new_ones_run_with_the_new_rights(plane, kubelet):
    before = kubelet.secret("schedbus-trial")
    helm("upgrade", "schedbus", "--reuse-values", values={}, kubeconfig=plane.kubeconfig)
    assert kubelet.secret("schedbus-trial") == before

    # NATS would read such a word as a number, if it could.
    passwords = {f"{user}-password": f"1e9-{user}" for user in USERS}
    secret = objects.manifest("v1", "Secret", "mine", NAMESPACE) | {"stringData": passwords}
    async with Api(str(plane.kubeconfig)) as api:
        await objects.create(api, secret)
        values = VALUES | {"trial": {"existingSecret": "mine"}, "commonLabels": {"team": "a"}}
        helm("upgrade", "schedbus", values=values, kubeconfig=plane.kubeconfig)
        await kubelet.start(*SERVICES, "nats", "redis", selector="team=a")

        await objects.create(api, objects.pod("train", schedulerName="volcano"))
        await eventually(lambda: api.list(PODGROUPS))

    url = f"nats://observer:1e9-observer@{kubelet.address('schedbus-nats', 4222)}"
    async with Client(Settings(nats_url=url)) as client:

        async def all_is_readable():
            status = await client.status()
            assert status.ready
            states = {each.kind: each.state for each in status.kinds}
            assert (states["pendingpod"], states["reservation"]) == ("synced", "synced")
            assert "forbidden" not in states.values()

        await eventually(all_is_readable)
