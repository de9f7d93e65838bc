"""Three NATS servers with replicated streams, and Redis behind a sentinel."""

import pytest
import pytest_asyncio

from tests.faults.catalogue import ON_REPLICATED_SERVERS, suffer
from tests.faults.setups import replicated_servers

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def rig(plane, tmp_path_factory):
    async with replicated_servers(plane, tmp_path_factory.mktemp("replicated"), seed=2) as rig:
        yield rig


@pytest.mark.parametrize("fault", ON_REPLICATED_SERVERS, ids=lambda fault: fault.name)
async def test_no_wrong_answer_and_a_full_recovery(rig, fault):
    answers, controllers = await suffer(rig, fault)
    print(f"\n{fault.name}: answers in {answers:.1f} s, controllers in {controllers:.1f} s")
