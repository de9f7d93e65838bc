"""The group that a pod and its owners call for."""

import msgspec
import pytest

from schedbus.model.volcano import GROUP_ANNOTATION, NetworkTopology
from schedbus_reconciler.podgroup.derive import (
    MIN_MEMBER,
    QUEUE,
    TOPOLOGY_MODE,
    TOPOLOGY_TIER,
    choose_sample,
    derive_group,
    is_member,
    lacks_group,
    min_resources,
)
from tests.podgroup.build import owner, pod, reference
from tests.support.objects import container

COUNTS = {"count/pods": "1", "pods": "1"}
LEAVING = {"deletionTimestamp": "2026-01-01T00:00:00Z"}


def test_a_bare_pod_owns_its_group():
    group = derive_group(pod(namespace="team", priorityClassName="high"), [])
    assert msgspec.json.decode(msgspec.json.encode(group)) == {
        "metadata": {
            "name": "podgroup-uid-p",
            "namespace": "team",
            "ownerReferences": [
                {
                    "apiVersion": "v1",
                    "kind": "Pod",
                    "name": "p",
                    "uid": "uid-p",
                    "controller": True,
                    "blockOwnerDeletion": True,
                }
            ],
        },
        "spec": {"minMember": 1, "minResources": COUNTS, "priorityClassName": "high"},
        "status": {"phase": "Pending"},
    }


@pytest.mark.parametrize(
    ("references", "name", "owners"),
    [
        pytest.param(
            [reference("Job", "job", False), reference()],
            "podgroup-rs",
            ["job", "rs"],
            id="a controller names the group, and all owners carry over",
        ),
        pytest.param(
            [reference(controller=False)],
            "podgroup-uid-p",
            ["uid-p"],
            id="with no controller among its owners a pod is bare",
        ),
    ],
)
def test_name_and_owners(references, name, owners):
    meta = derive_group(pod(meta={"ownerReferences": references}), []).metadata
    assert (meta.name, [each.uid for each in meta.owner_references]) == (name, owners)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("3", 3),
        ("+3", 3),
        ("0", 0),
        ("2147483647", 2147483647),
        *((text, 1) for text in ("", "-2", "2147483648", "2.0", " 2", "1_0", "٣", "9" * 5000)),
    ],
    ids=lambda value: repr(value)[:14],
)
def test_min_member_is_an_int32_or_else_one(text, expected):
    assert derive_group(pod(), [owner({MIN_MEMBER: text})]).spec.min_member == expected


def test_each_annotation_counts_only_where_volcano_reads_it():
    owners = [owner({QUEUE: "owners", "scheduling.volcano.sh/group-min-resources": '{"cpu":9}'})]
    group = derive_group(pod(annotations={MIN_MEMBER: "5"}), owners)
    assert (group.spec.min_member, group.spec.queue) == (1, "")
    assert (group.spec.min_resources, group.metadata.annotations) == (COUNTS, {})
    assert derive_group(pod(annotations={QUEUE: "pods"}), owners).spec.queue == "pods"


@pytest.mark.parametrize(
    ("of_owners", "of_pod", "expected"),
    [
        pytest.param(
            [{"volcano.sh/a": "1", "other.io/b": "2"}],
            {"volcano.sh/c": "3"},
            {"volcano.sh/a": "1"},
            id="any volcano key of an owner, but not of a pod",
        ),
        pytest.param(
            [{"volcano.sh/a": "first"}, {"volcano.sh/a": "second", "volcano.sh/b": "2"}],
            {},
            {"volcano.sh/a": "first", "volcano.sh/b": "2"},
            id="the first owner wins a clash",
        ),
        pytest.param(
            [{"volcano.sh/preemptable": "false"}],
            {"volcano.sh/preemptable": "true", "volcano.sh/revocable-zone": "*"},
            {"volcano.sh/preemptable": "true", "volcano.sh/revocable-zone": "*"},
            id="the pod overrides its owner",
        ),
        pytest.param(
            [],
            {"volcano.sh/jdb-min-available": "1", "volcano.sh/jdb-max-unavailable": "2"},
            {"volcano.sh/jdb-min-available": "1"},
            id="min-available shuts out max-unavailable",
        ),
        pytest.param(
            [],
            {"volcano.sh/jdb-max-unavailable": "2", "volcano.sh/cooldown-time": "5s"},
            {"volcano.sh/jdb-max-unavailable": "2", "volcano.sh/cooldown-time": "5s"},
            id="max-unavailable counts alone",
        ),
    ],
)
def test_annotations(of_owners, of_pod, expected):
    group = derive_group(pod(annotations=of_pod), [owner(each) for each in of_owners])
    assert group.metadata.annotations == expected


def test_two_labels_carry_over():
    kept = {"volcano.sh/preemptable": "true", "volcano.sh/cooldown-time": "5s"}
    labels = kept | {"app": "web", "volcano.sh/other": "x"}
    assert derive_group(pod(labels=labels), []).metadata.labels == kept


@pytest.mark.parametrize(
    ("annotations", "expected"),
    [
        pytest.param({}, None, id="none unless asked for"),
        pytest.param({TOPOLOGY_MODE: "SoFt"}, NetworkTopology("soft"), id="any case"),
        pytest.param({TOPOLOGY_MODE: "firm"}, NetworkTopology("hard"), id="an unknown mode"),
        pytest.param({TOPOLOGY_TIER: "2"}, NetworkTopology("hard", 2), id="a tier alone"),
        pytest.param({TOPOLOGY_TIER: "0"}, NetworkTopology("hard", 0), id="tier zero"),
        pytest.param({TOPOLOGY_TIER: "top"}, NetworkTopology("hard"), id="not an integer"),
        pytest.param({TOPOLOGY_TIER: "-1"}, NetworkTopology("hard"), id="a negative tier"),
    ],
)
def test_network_topology(annotations, expected):
    assert derive_group(pod(annotations=annotations), []).spec.network_topology == expected


def asking(requests, limits=None, **fields):
    return container(resources={"requests": requests, "limits": limits or {}}, **fields)


def both(name, amount):
    return {name: amount, f"requests.{name}": amount}


def test_min_resources_of_three_gpu_pods():
    spec = pod(containers=[asking({"cpu": "500m", "a.io/gpu": 1}, {"cpu": 1, "a.io/gpu": 1})]).spec
    threes = dict.fromkeys(("count/pods", "pods", "limits.cpu"), "3")
    assert min_resources(spec, 3) == threes | both("a.io/gpu", "3") | both("cpu", "1500m")
    assert min_resources(spec, 0) == {}


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        pytest.param(
            {"containers": [asking({"hugepages-2Mi": "4Mi"}, {"hugepages-2Mi": "4Mi"})]},
            both("hugepages-2Mi", "4Mi"),
            id="hugepages have no limits key",
        ),
        pytest.param(
            {"containers": [asking({"ephemeral-storage": "1Gi"}, {"ephemeral-storage": "2Gi"})]},
            both("ephemeral-storage", "1Gi") | {"limits.ephemeral-storage": "2Gi"},
            id="ephemeral storage has one",
        ),
        pytest.param(
            {"extended": {"kubernetes.io/batch-cpu": "500"}}, {}, id="batch-cpu is left out"
        ),
        pytest.param(
            {"extended": {"deviceclass.resource.kubernetes.io/gpu": "2"}},
            both("deviceclass.resource.kubernetes.io/gpu", "2"),
            id="a DRA device class is not",
        ),
        pytest.param(
            {
                "cpu": "1",
                "initContainers": [
                    container(cpu="500m", restartPolicy="Always"),
                    container(cpu="2"),
                ],
            },
            both("cpu", "2500m"),
            id="sidecars and init containers count",
        ),
        pytest.param(
            {
                "containers": [asking({"cpu": "1", "memory": "1Gi"}, {"cpu": "2"})],
                "overhead": {"cpu": "100m", "memory": "1Gi"},
            },
            both("cpu", "1100m") | both("memory", "2Gi") | {"limits.cpu": "2100m"},
            id="overhead raises only the limits that are set",
        ),
    ],
)
def test_min_resources(spec, expected):
    assert min_resources(pod(**spec).spec, 1) == COUNTS | expected


def born(name, year, revision="", **options):
    meta = {"creationTimestamp": f"{year}-01-01T00:00:00Z", **options.pop("meta", {})}
    return pod(name, meta=meta, labels={"controller-revision-hash": revision}, **options)


@pytest.mark.parametrize(
    ("pods", "controller", "expected"),
    [
        pytest.param([born("a", 2021), born("b", 2020)], None, "b", id="the oldest"),
        pytest.param(
            [born("a", 2020, phase="Succeeded"), born("b", 2021)], None, "b", id="never finished"
        ),
        pytest.param([born("a", 2020, meta=LEAVING), born("b", 2021)], None, "b", id="nor leaving"),
        pytest.param([born("a", 2020, phase="Failed")], None, None, id="so perhaps none"),
        pytest.param(
            [born("a", 2020, "v1"), born("b", 2021, "v2")],
            owner(revision="v2"),
            "b",
            id="a StatefulSet's newest revision",
        ),
        pytest.param(
            [born("a", 2020, "v1")], owner(revision="v2"), "a", id="or the old, until there is one"
        ),
    ],
)
def test_choose_sample(pods, controller, expected):
    sample = choose_sample(pods, controller)
    assert (sample and sample.metadata.name) == expected


@pytest.mark.parametrize(
    ("options", "member", "joining"),
    [
        pytest.param({}, True, True, id="no annotation"),
        pytest.param({"annotations": {GROUP_ANNOTATION: ""}}, True, True, id="an empty one"),
        pytest.param(
            {"annotations": {GROUP_ANNOTATION: "podgroup-uid-p"}}, True, False, id="the generated"
        ),
        pytest.param({"annotations": {GROUP_ANNOTATION: "mine"}}, False, False, id="a user's own"),
        pytest.param({"meta": LEAVING}, True, False, id="being deleted"),
        pytest.param({"schedulerName": "default-scheduler"}, False, True, id="another scheduler"),
        pytest.param({"meta": {"ownerReferences": [reference()]}}, False, True, id="another owner"),
    ],
)
def test_membership(options, member, joining):
    candidate = pod(**options)
    assert is_member(candidate, "podgroup-uid-p", ["batch", "volcano"]) is member
    assert lacks_group(candidate) is joining
