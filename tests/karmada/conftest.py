import asyncio

import pytest

from schedbus_sandbox.ports import LOOPBACK, Port
from tests.karmada.wire import Karmada
from tests.support.waiting import eventually


@pytest.fixture
def port():
    return Port()


@pytest.fixture
def estimator(pipeline, port):
    """`await estimator()` runs a cache with --grpc, and returns a plaintext client of it."""

    async def listens():
        try:
            _, writer = await asyncio.open_connection(LOOPBACK, port.number)
        except OSError:
            return False
        writer.close()
        return True

    async def start(*, synced=True, **settings):
        pipeline.run("cache", grpc=(LOOPBACK, port.number), **settings)
        if synced:
            pipeline.run("watcher")
            await pipeline.synced()
        await eventually(listens)
        return Karmada(f"{LOOPBACK}:{port.number}", cluster=pipeline.cluster)

    return start
