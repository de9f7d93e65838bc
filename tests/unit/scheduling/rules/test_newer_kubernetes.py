"""Fields of Kubernetes 1.35 to 1.37, which the tests' API server would drop."""

import msgspec
import pytest

from schedbus import read_workload
from schedbus.kinds import POD, Filters
from schedbus.model.requests import effective_request
from schedbus.model.status import Replica
from schedbus.status import newer_servers
from tests.support.clusters import ask, component, resident, taint
from tests.support.objects import container, node, pod


def published(manifest):
    return POD.read(msgspec.json.encode(manifest), Filters())


@pytest.mark.parametrize(
    ("operator", "bound", "value", "expected"),
    [
        ("Gt", "900", "950", 8),
        ("Gt", "950", "950", 0),
        ("Lt", "5", "-1", 8),
        ("Lt", "5", "04", 0),
        ("Gt", "5", "high", 0),
    ],
)
def test_a_toleration_may_compare_numbers(operator, bound, value, expected):
    toleration = {"key": "sla", "operator": operator, "value": bound}
    cluster = [node("a", taints=[taint("sla", value)])]
    assert ask(cluster, component(cpu="1", tolerations=[toleration])).replicas == expected


@pytest.mark.parametrize(
    ("wanted", "reason", "expected"),
    [("500", "Infeasible", 1000), ("3", "Deferred", 3000), ("500m", "", 1000), ("1", "", 1000)],
)
def test_a_pod_level_resize(wanted, reason, expected):
    resizing = resident("p", "a", resources={"requests": {"cpu": wanted}})
    resizing["status"] |= {
        "resources": {"requests": {"cpu": "1"}},
        "allocatedResources": {"cpu": "1"},
        "conditions": [{"type": "PodResizePending", "status": "True", "reason": reason}],
    }
    assert effective_request(published(resizing)) == {"cpu": expected}


def test_a_status_that_only_repeats_the_spec_is_not_published():
    steady = resident("p", "a", cpu="1")
    reported = {"resources": {"requests": {"cpu": "1"}}, "allocatedResources": {"cpu": "1"}}
    assert published(steady | {"status": steady["status"] | reported}) == published(steady)


def test_what_a_claim_takes_of_the_nodes_own_resources_is_held():
    holder = resident("p", "a", cpu="1")
    holder["status"]["nodeAllocatableResourceClaimStatuses"] = [
        {
            "containers": ["main", "other"],
            "mapping": [{"name": "cpu", "quantity": "2"}],
            "overhead": [{"name": "memory", "perPod": "100", "perContainer": "10"}],
        }
    ]
    assert effective_request(published(holder)) == {"cpu": 3000, "memory": 120}


def test_a_pod_goes_only_to_nodes_that_declare_what_it_needs():
    main = container("main", cpu="8", restartPolicyRules=[{"action": "RestartAllContainers"}])
    [needy] = read_workload(pod("p", containers=[main])).components
    new = node("new")
    new["status"]["declaredFeatures"] = ["RestartAllContainersOnContainerExits"]
    answer = ask([new, node("old")], needy)
    assert answer.nodes == {"new": 1}
    assert answer.excluded == {"node does not declare RestartAllContainersOnContainerExits": 1}
    assert ask([node("old")], needy).nodes == {"old": 1}


@pytest.mark.parametrize(
    ("version", "newer"),
    [
        ("v1.37.9", False),
        ("v1.38.0-eks-4f2a", True),
        ("v2.0.0", True),
        ("v1.4.0", False),
        ("", False),
    ],
)
def test_status_says_when_the_server_is_newer_than_the_rules(version, newer):
    problems = newer_servers([Replica(v=1, id="w", service="watcher", kubernetes_version=version)])
    assert [version in each and "1.37" in each for each in problems] == [True] * newer
