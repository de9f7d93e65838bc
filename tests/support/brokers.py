"""NATS and Redis under a cluster name of the test's own, for tests that need no API server."""

import secrets

import pytest

from schedbus.bus.connection import Bus
from schedbus.bus.streams import Stream, streams_of
from schedbus.runtime.settings import Settings
from schedbus.store.connection import Store


@pytest.fixture
def settings(nats_server, redis_server):
    name = f"t-{secrets.token_hex(4)}"
    return Settings(cluster_name=name, nats_url=nats_server.url, redis_url=redis_server.url)


@pytest.fixture
async def bus(settings):
    async with Bus(settings) as bus:
        yield bus
        for kind in await streams_of(bus):
            await Stream(bus, kind).delete()


@pytest.fixture
async def store(settings):
    async with Store(settings) as store:
        yield store
        await store.drop_everything()
