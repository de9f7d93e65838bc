"""Which changes to a pod or an owner wake its group."""

import pytest

from schedbus.control import Change
from schedbus.model.volcano import GROUP_ANNOTATION
from schedbus_reconciler.podgroup.derive import MIN_MEMBER, QUEUE
from schedbus_reconciler.podgroup.triggers import only_joined, owner_facts, pod_facts
from tests.podgroup.build import owner, pod, reference

JOINED = {"annotations": {GROUP_ANNOTATION: "podgroup-uid-p"}}


@pytest.mark.parametrize(
    ("before", "after", "wakes"),
    [
        pytest.param({}, {"node": "n1", "phase": "Running"}, False, id="it starts"),
        pytest.param({}, {"labels": {"app": "x"}}, False, id="an unrelated label"),
        pytest.param({}, JOINED, False, id="our own patch"),
        pytest.param({}, JOINED | {"cpu": "1"}, True, id="our patch together with a resize"),
        pytest.param(JOINED, {}, True, id="the annotation is taken off"),
        pytest.param({}, {"annotations": {QUEUE: "q"}}, True, id="a queue is named"),
        pytest.param({}, {"phase": "Succeeded"}, True, id="it finishes"),
        pytest.param({}, {"meta": {"ownerReferences": [reference()]}}, True, id="it is adopted"),
    ],
)
def test_a_pods_change(before, after, wakes):
    change = Change("default/p", pod_facts(pod(**before)), pod_facts(pod(**after)))
    assert (change.before != change.after and not only_joined(change)) is wakes


def test_a_missed_version_may_have_been_anything():
    assert not only_joined(Change("default/p", pod_facts(pod()), pod_facts(pod(**JOINED)), True))


@pytest.mark.parametrize(
    ("changed", "wakes"),
    [
        pytest.param(owner(replicas=5), False, id="scaled up"),
        pytest.param(owner({"team": "x"}), False, id="an unrelated annotation"),
        pytest.param(owner(replicas=0), True, id="scaled to zero"),
        pytest.param(owner({MIN_MEMBER: "2"}), True, id="min-member"),
        pytest.param(owner(revision="v2"), True, id="a new revision"),
    ],
)
def test_an_owners_change(changed, wakes):
    assert (owner_facts(changed) != owner_facts(owner())) is wakes
