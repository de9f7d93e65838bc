import pytest

from schedbus.model.relevance import is_relevant
from schedbus.scheduling.rules.numa import fingerprint
from schedbus.scheduling.rules.numa.freshness import describe
from tests.support.clusters import GPU, aligned, resident, typed
from tests.support.objects import container, nrt, zone

EMPTY = "pfp0v001ef46db3751d8e999"
WEB_0 = "pfp0v001d5676506abe7e28f"
THREE = [("default", "web-0"), ("default", "web-1"), ("kube-system", "dns")]
EXCLUSIVE = {fingerprint.METHOD_ATTRIBUTE: fingerprint.EXCLUSIVE_PODS}
LICENCE = "example.com/licence"


@pytest.mark.parametrize(
    ("pods", "expected"),
    [
        ([], EMPTY),
        (THREE[:1], WEB_0),
        (THREE, "pfp0v0012636eb2a43c399d0"),
        (THREE[::-1], "pfp0v0012636eb2a43c399d0"),
    ],
)
def test_known_fingerprints(pods, expected):
    assert fingerprint.compute(pods) == expected


def test_duplicates_are_kept():
    assert fingerprint.compute(THREE[:1] * 2) not in (WEB_0, EMPTY)


@pytest.mark.parametrize(
    ("reported", "state"),
    [
        (WEB_0, "match"),
        (EMPTY, "mismatch"),
        ("pfp0v001D5676506ABE7E28F", "mismatch"),
        (None, "missing"),
        ("", "missing"),
        ("pfp0v001d567650", "malformed"),
        ("xfp0v001d5676506abe7e28f", "malformed"),
        ("pfp0v002d5676506abe7e28f", "incompatible"),
    ],
)
def test_states(reported, state):
    assert fingerprint.check(reported, WEB_0) == state


@pytest.mark.parametrize(
    ("pod", "shared", "dedicated"),
    [
        (resident("a", "n1"), True, True),
        (resident("a", "n1", deleted=True), True, True),
        (resident("a", "n1", phase="Pending"), False, False),
        (resident("a", "n1", phase="Succeeded"), False, True),
        (resident("a", "n1", phase="Failed"), False, True),
        (resident("a", None, phase="Failed"), False, False),
    ],
)
def test_relevance(pod, shared, dedicated):
    assert is_relevant(typed(pod), "shared") is shared
    assert is_relevant(typed(pod), "dedicated") is dedicated


@pytest.mark.parametrize(
    ("fields", "exclusive"),
    [
        pytest.param({"cpu": "2", "memory": "1Gi"}, False, id="burstable"),
        pytest.param({"cpu": "2", "memory": "1Gi", "guaranteed": True}, True, id="guaranteed"),
        pytest.param(
            {"cpu": "500m", "memory": "1Gi", "guaranteed": True}, True, id="through its memory"
        ),
        pytest.param({"extended": {GPU: "1"}}, True, id="a zoned device in any class"),
        pytest.param({"extended": {LICENCE: "1"}}, False, id="a resource that no zone lists"),
        pytest.param({"extended": {"kubernetes.io/batch-cpu": "1"}}, False, id="a native name"),
        pytest.param(
            {"initContainers": [container(extended={GPU: "1"})]}, False, id="an init container"
        ),
        pytest.param(
            {"initContainers": [container(extended={GPU: "1"}, restartPolicy="Always")]},
            True,
            id="a sidecar",
        ),
    ],
)
def test_exclusive_pods(fields, exclusive):
    zoned = {"cpu", "memory", GPU, "kubernetes.io/batch-cpu"}
    assert fingerprint.is_exclusive(typed(resident("a", "n1", **fields)), zoned) is exclusive


def test_a_resource_makes_a_pod_exclusive_once_a_zone_lists_it():
    pods = [typed(resident("web-0", "n1", cpu="1", extended={LICENCE: "1"}))]
    before = typed(nrt("n1", [zone(0, {"cpu": "4"})], fingerprint=EMPTY, attributes=EXCLUSIVE))
    after = typed(nrt("n1", [zone(0, {LICENCE: "4"})], fingerprint=EMPTY, attributes=EXCLUSIVE))
    assert describe(before, pods, "shared").fingerprint.computed == EMPTY
    assert describe(after, pods, "shared").fingerprint.computed == WEB_0


@pytest.mark.parametrize(
    ("attribute", "reported", "method"),
    [
        pytest.param(EMPTY, EMPTY, "with-exclusive-resources", id="the attribute comes first"),
        pytest.param(None, WEB_0, "all", id="the annotation always covers all pods"),
    ],
)
def test_source_of_the_fingerprint(attribute, reported, method):
    annotations = {fingerprint.ANNOTATION: WEB_0}
    report = nrt("n1", fingerprint=attribute, attributes=EXCLUSIVE, annotations=annotations)
    found = describe(typed(report), [typed(resident("web-0", "n1"))], "shared").fingerprint
    assert (found.state, found.reported, found.method) == ("match", reported, method)


@pytest.mark.parametrize(
    ("mode", "saw", "state", "listed", "other_mode_matches"),
    [
        ("shared", ["web"], "match", [], False),
        ("dedicated", ["web", "job"], "match", [], False),
        ("shared", ["web", "job"], "mismatch", ["default/web"], True),
        ("dedicated", ["web"], "mismatch", ["default/job", "default/web"], True),
        ("shared", ["other"], "mismatch", ["default/web"], False),
    ],
)
def test_a_mismatch_is_explained(mode, saw, state, listed, other_mode_matches):
    pods = [typed(resident("web", "n1")), typed(resident("job", "n1", phase="Succeeded"))]
    found = describe(typed(aligned("n1", 8, saw=saw)), pods, mode).fingerprint
    assert (found.state, found.pods) == (state, listed)
    assert found.other_mode_matches is other_mode_matches


def test_a_node_without_pods_matches_the_empty_fingerprint():
    assert describe(typed(nrt("n1", fingerprint=EMPTY)), [], "shared").fingerprint.state == "match"


def test_an_unreadable_amount_hides_nothing_else():
    report = nrt("n1", [zone(0, {"cpu": "4", "memory": "1Ki"}, {"memory": "lots"})])
    [shown] = describe(typed(report), [], "shared").zones
    assert (shown.allocatable, shown.available) == ({"cpu": 4000, "memory": 1024}, {"cpu": 4000})
