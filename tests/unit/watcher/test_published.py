from datetime import UTC, datetime

import msgspec
import pytest

from schedbus.kinds import BROADCASTJOB, NODE, POD, Filters
from schedbus.model.requests import effective_request
from schedbus.model.tally import Tally
from schedbus_watcher.published import PublishedIndex
from tests.support.objects import broadcastjob, container, node, pod

NOW = datetime(2030, 1, 1, tzinfo=UTC)
GROUP = "scheduling.k8s.io/group-name"
JOB = {"apiVersion": "apps.kruise.io/v1beta1", "kind": "BroadcastJob"} | {
    "metadata": {"name": "j", "uid": "j"}
}
REFUSED = {"conditions": [{"type": "PodScheduled", "status": "False", "message": "0/3 nodes"}]}


def raw(manifest, version="1", uid="u", **status):
    manifest["metadata"] |= {"uid": uid, "resourceVersion": version}
    manifest["status"] = manifest.get("status", {}) | status
    return msgspec.Raw(msgspec.json.encode(manifest))


def see(published, *args, **status):
    return published.saw(published.read(raw(*args, **status)), NOW)


@pytest.fixture
def pods():
    return PublishedIndex("c", POD, Filters())


@pytest.mark.parametrize(
    ("spec", "status", "mode", "expected"),
    [
        pytest.param({}, {"phase": "Pending"}, "shared", (), id="an ordinary new pod"),
        pytest.param({"node": "n"}, {"phase": "Pending"}, "dedicated", ("assigned",), id="bound"),
        pytest.param({"node": "n"}, {"phase": "Running"}, "shared", ("assigned", "relevant")),
        pytest.param({"node": "n"}, {"phase": "Failed"}, "shared", ("assigned",)),
        pytest.param({"node": "n"}, {"phase": "Failed"}, "dedicated", ("assigned", "relevant")),
        pytest.param({"schedulerName": "volcano"}, {}, "shared", ("podgroup",), id="no group"),
        pytest.param(
            {"schedulerName": "volcano", "annotations": {GROUP: "podgroup-1"}},
            {},
            "shared",
            ("podgroup",),
            id="a generated group",
        ),
        pytest.param(
            {"schedulerName": "volcano", "annotations": {GROUP: "mine"}},
            {},
            "shared",
            (),
            id="a group of the user's",
        ),
        pytest.param({"owner": JOB}, {}, "shared", ("broadcastjob",), id="a job's pod"),
        pytest.param({}, REFUSED, "shared", ("unschedulable",), id="refused by the scheduler"),
    ],
)
def test_views(spec, status, mode, expected):
    published = PublishedIndex("c", POD, Filters(informer_mode=mode))
    assert published.read(raw(pod("p", **spec), **status)).views == expected


def test_a_pod_is_published_only_while_it_is_in_a_view(pods):
    assert see(pods, pod("p")) is None
    added = see(pods, pod("p"), "2", **REFUSED)
    assert (added.type, added.entered, added.follows) == ("added", ("unschedulable",), "")
    filtered = see(pods, pod("p"), "3")
    assert (filtered.type, filtered.views, filtered.left) == ("filtered", (), ("unschedulable",))
    assert pods.deleted(filtered.object, NOW) is None
    assert pods.tally == Tally()


def test_an_update_names_the_views_that_it_crossed(pods):
    see(pods, pod("p"), **REFUSED)
    event = see(pods, pod("p", node="n"), "2", phase="Running")
    assert (event.type, event.follows) == ("updated", "1")
    assert (event.entered, event.left) == (("assigned", "relevant"), ("unschedulable",))


def test_readiness_restarts_and_other_annotations_are_no_news(pods):
    see(pods, pod("p", node="n", cpu="1"), phase="Running")
    settled = {"requests": {"cpu": "1"}}
    status = {
        "phase": "Running",
        "conditions": [{"type": "Ready", "status": "False"}],
        "containerStatuses": [{"name": "main", "restartCount": 4, "resources": settled}],
    }
    assert see(pods, pod("p", node="n", cpu="1", annotations={"a": "b"}), "2", **status) is None
    assert see(pods, pod("p", node="n", cpu="1", labels={"a": "b"}), "3", **status).follows == "1"


def test_a_resize_in_progress_survives_the_trim(pods):
    held = {"name": "main", "resources": {"requests": {"cpu": "2"}}}
    event = see(pods, pod("p", node="n", cpu="1"), containerStatuses=[held])
    assert effective_request(event.object) == {"cpu": 2000}


def test_a_heartbeat_is_no_news_and_a_condition_that_flips_is():
    nodes = PublishedIndex("c", NODE, Filters())
    see(nodes, node("n"))
    later = [
        {"type": "MemoryPressure", "status": "False"},
        {"type": "Ready", "status": "True", "lastHeartbeatTime": "2031-01-01T00:00:00Z"},
    ]
    assert see(nodes, node("n"), "2", conditions=later) is None
    assert see(nodes, node("n", ready=False), "3").object.status.conditions == ()


def test_the_allow_list_can_be_extended():
    published = PublishedIndex("c", POD, Filters(keep_annotation=("team", "cost.example/*")))
    names = ["team", "teams", "cost.example/a", "volcano.sh/preemptable", "secret"]
    event = see(published, pod("p", node="n", annotations=dict.fromkeys(names, "x")))
    assert list(event.object.metadata.annotations) == [names[0], names[2], names[3]]


def test_a_successor_that_reads_the_stream_finds_nothing_new(pods):
    manifest = pod("p", node="n", containers=[container(cpu="1", ports=[{"hostPort": 80}])])
    stored = msgspec.json.encode(see(pods, manifest))
    successor = PublishedIndex("c", POD, Filters())
    successor.restore(POD.decode_event(stored))
    assert see(successor, manifest, "9") is None
    assert successor.tally == pods.tally


def test_an_unreadable_object_becomes_a_stub_that_names_the_field_but_no_value():
    jobs = PublishedIndex("c", BROADCASTJOB, Filters())
    event = see(jobs, broadcastjob("j", paused="hunter2"))
    assert (event.name, event.stub) == ("j", "unreadable at $.spec.paused")
    assert b"hunter2" not in msgspec.json.encode(event)
    assert see(jobs, broadcastjob("j"), "2").stub == ""
    assert jobs.stubs == {}
