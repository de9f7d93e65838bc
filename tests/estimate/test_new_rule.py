"""All that a new rule takes is here: its kind, the rule, and a place in the list."""

from dataclasses import replace

import numpy as np

from schedbus import EstimateQuery, Resource, custom_kind
from schedbus.kinds.kind import BY_NAMESPACE
from schedbus.scheduling import registry
from schedbus.scheduling.capacity import Reason
from schedbus.scheduling.framework import Rule
from tests.support.clusters import component
from tests.support.objects import create, node

TEMPLATES = Resource("v1", "PodTemplate", "podtemplates")
PERMIT = replace(custom_kind("permit", TEMPLATES), indexes=(BY_NAMESPACE,))


class Permits(Rule):
    """A pod labelled `licensed` needs a permit: a PodTemplate that names a node and a number."""

    kinds = (PERMIT,)

    def applies_to(self, pod_set):
        return "licensed" in pod_set.labels

    def limit(self, pod_set, capacity):
        counts = np.zeros_like(capacity.counts)
        for permit in self.cycle.objects(PERMIT).find("namespace", pod_set.namespace):
            counts[self.cycle.index.rows[permit.metadata.name]] = permit.metadata.labels["pods"]
        capacity.limit(counts, Reason("permits", "no-permit", "no permit", "permit"))


LICENSED = EstimateQuery(components=(component(cpu="1", memory="1", labels={"licensed": "y"}),))
PLAIN = EstimateQuery(components=(component(cpu="1", memory="1"),))
KINDS = ("all", f"{__name__}:PERMIT")


def plug_in(monkeypatch):
    profile = replace(registry.DEFAULT, rules=[*registry.DEFAULT.rules, Permits])
    monkeypatch.setattr(registry, "DEFAULT", profile)


async def test_a_rule_that_reads_a_new_kind_limits_an_estimate(api, pipeline, monkeypatch):
    plug_in(monkeypatch)
    for name in "ab":
        await create(api, node(name))
    await pipeline.start(kinds=KINDS)
    template = {"spec": {"containers": [{"name": "main", "image": "pause"}]}}
    metadata = {"name": "a", "namespace": "default", "labels": {"pods": "3"}}
    await api.create(TEMPLATES, {"metadata": metadata, "template": template})
    try:
        await pipeline.cached(PERMIT, "default/a")
        answer = await pipeline.client.estimate(LICENSED)
    finally:
        await api.delete(TEMPLATES, "default/a")
    assert (answer.nodes, answer.limited_by, answer.excluded) == (
        {"a": 3},
        {"permit": 1},
        {"no permit": 1},
    )
    assert {(each.rule, each.code) for each in answer.reasons} == {("permits", "no-permit")}
    assert (await pipeline.client.estimate(PLAIN)).replicas == 16


async def test_only_the_pods_that_need_a_kind_miss_it(api, pipeline, monkeypatch):
    plug_in(monkeypatch)
    await create(api, node("a"))
    await pipeline.start()
    assert (await pipeline.client.estimate(PLAIN)).ignored == []
    missed = (await pipeline.client.estimate(LICENSED)).ignored
    assert missed == ["permit objects, which are not watched"]
