"""Fixtures that give tests the real servers."""

import contextlib
import os
from pathlib import Path

import pytest

from schedbus.kube import Api
from schedbus_sandbox.agents import NodeAgents
from schedbus_sandbox.brokers import NatsServer, RedisServer
from schedbus_sandbox.control_plane import ControlPlane
from schedbus_sandbox.crds import read_crds
from schedbus_sandbox.testing.wipe import wipe
from tests.support.ensembles import oldest
from tests.support.proxy import Proxy


def crds_under_test():
    """The definitions in the folder that SCHEDBUS_TEST_CRDS names, or None for our own."""
    folder = os.environ.get("SCHEDBUS_TEST_CRDS")
    return read_crds(Path(folder)) if folder else None


def path_with_oldest_servers():
    folders = (str(oldest(name).parent) for name in ("etcd", "nats-server"))
    return os.pathsep.join([*folders, os.environ["PATH"]])


def pytest_addoption(parser):
    parser.addoption("--oldest-servers", action="store_true", help="use etcd 3.4 and NATS 2.9")


def pytest_configure(config):
    if config.getoption("--oldest-servers"):
        os.environ["PATH"] = path_with_oldest_servers()


@pytest.fixture(scope="session")
def plane(tmp_path_factory):
    """etcd and kube-apiserver with the CRDs, shared by all tests: leave both running."""
    with ControlPlane(tmp_path_factory.mktemp("plane"), crds=crds_under_test()) as plane:
        yield plane


@pytest.fixture(scope="session")
def nats_server(tmp_path_factory):
    with NatsServer(tmp_path_factory.mktemp("nats")) as server:
        yield server


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="module")
def scheduler(plane):
    """kube-scheduler, as `default-scheduler` and `volcano`, until the module's tests end."""
    with plane.scheduler as server:
        yield server


@pytest.fixture(scope="module")
def controller_manager(plane):
    """kube-controller-manager, until the module's tests end."""
    with plane.controller_manager as server:
        yield server


@pytest.fixture
def empty_plane(plane):
    """`plane`, without the objects that earlier tests left. Namespaces and RBAC stay."""
    wipe(plane.apiserver)
    return plane


@pytest.fixture
async def proxy(plane, tmp_path):
    async with Proxy(plane, tmp_path) as proxy:
        yield proxy


@pytest.fixture
async def api(empty_plane):
    """An administrator's client of the emptied cluster."""
    async with Api(str(empty_plane.kubeconfig)) as api:
        yield api


@pytest.fixture
async def node_agents(api):
    """`await node_agents()` plays the kubelets until the test ends.

    Add the other parts of `NodeAgents` by name: `await node_agents(nrts=True, metrics=True)`.
    """
    async with contextlib.AsyncExitStack() as stack:

        async def start(**parts):
            off = {"heartbeats": False, "nrts": False, "metrics": False}
            return await stack.enter_async_context(NodeAgents(api, **(off | parts)))

        yield start
