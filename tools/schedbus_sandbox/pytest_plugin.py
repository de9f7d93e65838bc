"""Fixtures that put a real API server, NATS and Redis under code that is built on the bus.

pytest loads this wherever schedbus is installed, so it imports nothing until a test asks.
"""

from collections.abc import AsyncIterator, Callable, Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from schedbus.kube import Api
    from schedbus_sandbox.control_plane import ControlPlane
    from schedbus_sandbox.testing import Pipeline


def _async_fixture(function: Callable[..., AsyncIterator[Any]]) -> object:
    try:
        import pytest_asyncio
    except ImportError:

        def missing() -> None:
            pytest.fail("this fixture needs pytest-asyncio: install schedbus[testing]", False)

        return pytest.fixture(missing, name=function.__name__)
    return pytest_asyncio.fixture(function, loop_scope="function")


@pytest.fixture(scope="session")
def schedbus_crds() -> list[dict[str, Any]]:
    """Your own CustomResourceDefinitions. Override this in conftest.py."""
    return []


@pytest.fixture(scope="session")
def schedbus_plane(
    tmp_path_factory: pytest.TempPathFactory, schedbus_crds: list[dict[str, Any]]
) -> Iterator["ControlPlane"]:
    """etcd and kube-apiserver. `.scheduler` and `.controller_manager` run once you start them."""
    from schedbus_sandbox.control_plane import ControlPlane
    from schedbus_sandbox.crds import minimal_crds

    crds = {crd["metadata"]["name"]: crd for crd in (*minimal_crds(), *schedbus_crds)}
    with ControlPlane(tmp_path_factory.mktemp("plane"), crds=list(crds.values())) as plane:
        yield plane


@pytest.fixture(scope="session")
def _schedbus_urls(tmp_path_factory: pytest.TempPathFactory) -> Iterator[tuple[str, str]]:
    from schedbus_sandbox.brokers import NatsServer, RedisServer

    folder = tmp_path_factory.mktemp("brokers")
    with NatsServer(folder / "nats") as nats, RedisServer(folder / "redis") as redis:
        yield nats.url, redis.url


@_async_fixture
async def schedbus_api(
    schedbus_plane: "ControlPlane", schedbus_crds: list[dict[str, Any]]
) -> AsyncIterator["Api"]:
    """An administrator's client of the cluster, emptied of what earlier tests left."""
    from schedbus.kube import Api
    from schedbus_sandbox.testing.wipe import wipe

    wipe(schedbus_plane.apiserver, schedbus_crds)
    async with Api(str(schedbus_plane.kubeconfig)) as api:
        yield api


@_async_fixture
async def schedbus_pipeline(
    schedbus_plane: "ControlPlane", schedbus_api: "Api", _schedbus_urls: tuple[str, str]
) -> AsyncIterator["Pipeline"]:
    """schedbus on that cluster. Nothing runs until `await schedbus_pipeline.start(...)`."""
    from schedbus_sandbox.testing import Pipeline

    async with Pipeline(schedbus_plane.kubeconfig, *_schedbus_urls) as pipeline:
        yield pipeline
