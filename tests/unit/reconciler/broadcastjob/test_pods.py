import copy
import re

import pytest
from msgspec.structs import replace

from schedbus_reconciler.broadcastjob.pods import (
    NAME_LABEL,
    UID_LABEL,
    belongs_to,
    build_pod,
    node_of,
    pod_name,
    state_of,
)
from tests.broadcastjob.values import META, pod, requiring
from tests.support.objects import container, pod_spec

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def test_a_name_never_changes_between_releases():
    assert pod_name(META, "node-1") == "sweep-8b756a2ba404"


def test_names_differ_by_node_and_by_uid_and_are_hostnames():
    longest = replace(META, name="j" * 63)
    jobs = (longest, replace(longest, uid="another"))
    names = {pod_name(job, f"{'n' * 240}.{at}") for job in jobs for at in range(5000)}
    assert len(names) == 10_000
    assert all(re.fullmatch(r"j{50}-[0-9a-f]{12}", name) for name in names)


@pytest.mark.parametrize(
    ("options", "limit", "state"),
    [
        pytest.param({"phase": "Unknown"}, 0, "active", id="any unfinished phase"),
        pytest.param({"phase": "Failed", "terminating": True}, 0, "failed", id="a result stands"),
        pytest.param({"restarts": 9, "terminating": True}, 0, "leaving", id="terminating"),
        pytest.param({"restarts": 2}, 2, "active", id="at the restart limit"),
        pytest.param({"restarts": 2, "init_restarts": 1}, 2, "failed", id="init restarts count"),
        pytest.param({"restarts": 9, "phase": "Succeeded"}, 0, "succeeded", id="late success"),
        pytest.param({"init_restarts": 9, "restartPolicy": "Never"}, 0, "active", id="a sidecar's"),
    ],
)
def test_state(options, limit, state):
    assert state_of(pod(**options), limit) == state


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda meta: meta.labels.pop(NAME_LABEL), id="name label"),
        pytest.param(lambda meta: meta.labels.update({UID_LABEL: "x"}), id="UID label"),
        pytest.param(lambda meta: setattr(meta, "namespace", "other"), id="namespace"),
        pytest.param(lambda meta: setattr(meta.controller, "uid", "x"), id="owner's UID"),
        pytest.param(lambda meta: setattr(meta.controller, "api_version", "x/v1"), id="group"),
        pytest.param(lambda meta: setattr(meta.controller, "controller", False), id="no control"),
    ],
)
def test_a_pod_belongs_by_both_labels_and_its_controller(spoil):
    made = pod()
    assert belongs_to(META, made)
    spoil(made.metadata)
    assert not belongs_to(META, made)


def test_a_pods_node_is_where_it_is_bound_or_else_pinned():
    made = pod("pinned")
    assert node_of(made) == "pinned"
    made.spec.node_name = "bound"
    assert node_of(made) == "bound"
    assert node_of(replace(made, spec=replace(made.spec, node_name="", affinity=None))) == ""


def test_a_pod_is_its_template_pinned_to_one_node():
    affinity = requiring({"key": "disk", "operator": "Exists"}) | {"podAffinity": {"kept": 1}}
    affinity["nodeAffinity"][PREFERRED] = ["kept"]
    containers = [container("a"), container("b", imagePullPolicy="Never")]
    given = {"labels": {"a": "b"}, "annotations": {"c": "d"}, "finalizers": ["e/f"], "name": "no"}
    template = {
        "metadata": given,
        "spec": pod_spec(node="n1", affinity=affinity, containers=containers),
    }
    before = copy.deepcopy(template)

    built = build_pod(META, template, "n1")

    assert template == before
    assert built["metadata"] == {
        "name": pod_name(META, "n1"),
        "generateName": "sweep-",
        "namespace": "default",
        "labels": {"a": "b", NAME_LABEL: "sweep", UID_LABEL: "job-uid"},
        "annotations": {"c": "d"},
        "finalizers": ["e/f"],
        "ownerReferences": [
            {
                "apiVersion": "apps.kruise.io/v1beta1",
                "kind": "BroadcastJob",
                "name": "sweep",
                "uid": "job-uid",
                "controller": True,
                "blockOwnerDeletion": True,
            }
        ],
    }
    pin = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n1"]}]}
    assert built["spec"]["affinity"] == {
        "nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [pin]}, PREFERRED: ["kept"]},
        "podAffinity": {"kept": 1},
    }
    assert "nodeName" not in built["spec"]
    assert [each["imagePullPolicy"] for each in built["spec"]["containers"]] == ["Always", "Never"]


def test_without_the_scheduler_a_pod_is_born_bound():
    spec = build_pod(META, {"spec": pod_spec()}, "n1", by_scheduler=False)["spec"]
    assert spec["nodeName"] == "n1"
    assert "affinity" not in spec
