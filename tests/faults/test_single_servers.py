"""Each fault once, one after another, on the same running services. `-s` shows the times."""

import pytest
import pytest_asyncio

from tests.faults.catalogue import ON_SINGLE_SERVERS, suffer
from tests.faults.setups import single_servers
from tests.support.ensembles import tell
from tests.support.waiting import eventually

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def rig(tmp_path_factory):
    async with single_servers(tmp_path_factory.mktemp("faults"), seed=1) as rig:
        yield rig


async def test_the_checker_finds_what_is_planted(rig):
    memory = f"schedbus:v1:{{{rig.cluster}}}:memory:batchresource"
    context = '{"uid": "gone", "lastSync": "2020-01-01T00:00:00Z"}'

    async def objects():
        tell(rig.redis, "HSET", memory, "nrt/nowhere", context)  # A resync would clear it.
        with pytest.raises(AssertionError) as caught:
            await rig.check()
        assert "nrt/nowhere has outlived" in str(caught.value)

    async with rig.churn.paused():
        await eventually(rig.check)
        await eventually(objects)
        tell(rig.redis, "HDEL", memory, "nrt/nowhere")


@pytest.mark.parametrize(
    "fault",
    [
        pytest.param(each, id=each.name, marks=[pytest.mark.long] * each.long)
        for each in ON_SINGLE_SERVERS
    ],
)
async def test_no_wrong_answer_and_a_full_recovery(rig, fault):
    answers, controllers = await suffer(rig, fault)
    print(f"\n{fault.name}: answers in {answers:.1f} s, controllers in {controllers:.1f} s")
