"""Koordinator's ConfigMap under another name, in another namespace."""

from schedbus.model.koordinator import BATCH_CPU, CONFIG_KEY
from schedbus.model.resources import CONFIGMAPS
from tests.support.objects import colocation, node, nodemetric
from tests.support.waiting import eventually

KEY = "default/ack-slo-config"
CPU = "cpuReclaimThresholdPercent"


async def test_the_named_configmap_rules_and_an_invalid_entry_in_it_does_not(lender):
    entry = {"nodeSelector": {}, CPU: 50, "midCPUThresholdPercent": 150}
    config = colocation(**{CPU: 65}, nodeConfigs=[entry])
    config["metadata"] = {"namespace": "default", "name": "ack-slo-config"}
    decoy = colocation(**{CPU: 10})
    await lender.create(node("n", cpu="100"), nodemetric("n"), decoy, config)

    async def lends(cpu):
        assert (await lender.on_node()).get(BATCH_CPU) == cpu

    try:
        await lender.pipeline.start("batchresource", colocation_config=KEY)
        await eventually(lambda: lends("65k"))
        verified = await lender.pipeline.command("verify")
        assert verified.code == 0, verified.out + verified.err
    finally:
        await lender.api.delete(CONFIGMAPS, KEY)
    await eventually(lambda: lends(None))


async def test_a_reconciler_that_expects_it_elsewhere_says_so(lender):
    await lender.create(colocation())
    await lender.pipeline.start()
    lender.run(colocation_config=KEY)
    assert await eventually(lender.failing) == {
        CONFIG_KEY: f"the watcher's --colocation-config is {CONFIG_KEY}, not {KEY}"
    }
    problems = (await lender.pipeline.status()).problems
    assert any("replicas disagree on colocationConfig" in each for each in problems), problems
