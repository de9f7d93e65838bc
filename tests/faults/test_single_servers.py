"""Each fault once, one after another, on the same running services. `-s` shows the times."""

import pytest
import pytest_asyncio

from tests.faults.catalogue import ON_SINGLE_SERVERS, suffer
from tests.faults.setups import single_servers

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def rig(tmp_path_factory):
    async with single_servers(tmp_path_factory.mktemp("faults"), seed=1) as rig:
        yield rig


@pytest.mark.parametrize("fault", ON_SINGLE_SERVERS, ids=lambda fault: fault.name)
async def test_no_wrong_answer_and_a_full_recovery(rig, fault):
    answers, controllers = await suffer(rig, fault)
    print(f"\n{fault.name}: answers in {answers:.1f} s, controllers in {controllers:.1f} s")
