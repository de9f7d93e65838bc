"""Test a controller on a real API server, NATS and Redis: pytest examples/test_gpu_labels.py"""

import pytest
from gpu_labels import CONTROLLER, GPU, LABEL

from schedbus import NODE
from schedbus_sandbox.testing import create, eventually, node, pod


@pytest.mark.asyncio
async def test_the_label_counts_free_gpus(schedbus_api, schedbus_pipeline):
    await schedbus_pipeline.start(CONTROLLER)

    await create(schedbus_api, node("n1", extended={GPU: "4"}))
    await create(schedbus_api, pod("train", node="n1", extended={GPU: "3"}))

    async def labelled():
        live = await schedbus_api.get(NODE.resource, "n1")
        assert live["metadata"]["labels"].get(LABEL) == "1"

    await eventually(labelled)
