"""What a follower is told, for each thing that a state stream can do to it."""

from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from schedbus import POD, Added, Deleted, Pod, Reset, Stale, Synced, Updated
from schedbus.bus.mirror import Mirror
from schedbus.model.events import Event, Marker
from schedbus.model.tally import Tally, digest

START = datetime(2030, 1, 1, tzinfo=UTC)


class Stream:
    """Plays the watcher. A message with `lost=True` is replaced or expires before it is read."""

    def __init__(self, end=0, **filters):
        self.mirror = Mirror(POD, 60, **filters)
        self.now, self.sequence, self.live = START, 0, {}
        assert list(self.mirror.resume("first", end, self.now)) == []

    def put(self, name, uid="u", node="", views=(), how="updated", lost=False, spec=None):
        self.sequence += 1
        version = str(self.sequence)
        self.live[name] = digest(name, uid, version)
        if how in ("deleted", "filtered"):
            del self.live[name]
        meta = {"name": name, "uid": uid, "resourceVersion": version}
        obj = {"metadata": meta, "spec": spec or {"nodeName": node}}
        place = {"cluster": "c", "kind": "pod", "namespace": "", "name": name, "uid": uid}
        crossed = {"views": views, "entered": (), "left": ()}
        event = Event(
            v=1, type=how, resource_version=version, time=self.now, object=obj, **place, **crossed
        )
        data = msgspec.json.encode(event)
        return [] if lost else brief(self.mirror.event(self.sequence, data))

    def mark(self, state="synced", age=0):
        self.sequence += 1
        tally = Tally()
        for each in self.live.values():
            tally.add(each)
        marker = Marker(
            v=1,
            cluster="c",
            kind="pod",
            state=state,
            count=tally.count,
            hash=tally.hash,
            time=self.now,
            confirmed_at=self.now - timedelta(seconds=age),
            cluster_uid="",
            informer_mode="shared",
        )
        told = self.mirror.marker(self.sequence, msgspec.json.encode(marker), self.now)
        return brief(told) + brief(self.mirror.tick(self.now))


def brief(notices):
    def one(notice):
        if isinstance(notice, Added | Updated | Deleted):
            return type(notice), notice.object.metadata.name, notice.object.metadata.uid
        return type(notice)

    return [one(notice) for notice in notices]


@pytest.fixture
def synced():
    stream = Stream()
    stream.put("a")
    assert stream.mark() == [(Added, "a", "u"), Synced]
    return stream


def test_the_first_objects_are_the_current_ones_whatever_came_before():
    stream = Stream()
    early = [stream.put("b"), stream.put("a"), stream.put("b"), stream.put("x", how="deleted")]
    assert early == [[]] * 4
    assert stream.mark() == [(Added, "a", "u"), (Added, "b", "u"), Synced]


def test_a_marker_from_before_the_streams_end_confirms_nothing():
    stream = Stream(end=2)
    assert stream.mark() + stream.put("a") == []
    assert stream.mark() == [(Added, "a", "u"), Synced]


@pytest.mark.parametrize(
    ("name", "event", "expected"),
    [
        pytest.param("a", {"how": "added"}, [(Updated, "a", "u")], id="a known UID is updated"),
        pytest.param("b", {}, [(Added, "b", "u")], id="an unknown name is added"),
        pytest.param("a", {"uid": "v"}, [(Deleted, "a", "u"), (Added, "a", "v")], id="a new UID"),
        pytest.param("a", {"uid": "v", "how": "deleted"}, [(Deleted, "a", "u")], id="ours goes"),
        pytest.param("a", {"how": "filtered"}, [(Deleted, "a", "u")], id="filtered is deleted"),
        pytest.param("b", {"how": "deleted"}, [], id="what was never given is not taken"),
    ],
)
def test_an_events_type_is_only_a_hint(synced, name, event, expected):
    assert synced.put(name, **event) == expected
    assert synced.mark() == []


@pytest.mark.parametrize(
    "filters",
    [{"view": "assigned"}, {"where": lambda pod: pod.spec.node_name}],
    ids=["view", "where"],
)
def test_crossing_a_filter_is_an_add_or_a_delete(filters):
    stream = Stream(**filters)
    stream.put("a")
    assert stream.mark() == [Synced]
    assert stream.put("a", node="n1", views=("assigned",)) == [(Added, "a", "u")]
    assert stream.put("a") == [(Deleted, "a", "u")]
    assert stream.mark() == []


def test_a_lost_delete_is_a_reset_at_the_second_marker(synced):
    synced.put("a", how="deleted", lost=True)
    assert [synced.mark(), synced.mark()] == [[], [Reset]]
    assert synced.mirror.sequence == 0


def test_a_version_that_was_overtaken_is_no_reset(synced):
    synced.put("a", lost=True)
    assert synced.mark() + synced.put("a") + synced.mark() == [(Updated, "a", "u")]


@pytest.mark.parametrize(
    ("incarnation", "end", "expected"),
    [("first", 2, []), ("first", 1, [Reset]), ("new", 9, [Reset])],
)
def test_only_the_same_stream_is_resumed(synced, incarnation, end, expected):
    assert brief(synced.mirror.resume(incarnation, end, START)) == expected


def test_silence_is_told_once_and_so_is_its_end(synced):
    synced.now += timedelta(seconds=61)
    assert [brief(synced.mirror.tick(synced.now)) for _ in range(2)] == [[Stale], []]
    assert synced.mark() == [Synced]


@pytest.mark.parametrize("marker", [{"state": "absent"}, {"state": "forbidden"}, {"age": 61}])
def test_what_the_watcher_cannot_vouch_for_is_never_synced(marker):
    stream = Stream()
    stream.put("a")
    assert stream.mark(**marker) == [Stale]


def test_an_object_that_does_not_fit_the_struct_is_a_stub_and_garbage_is_skipped(synced):
    synced.put("b", spec={"nodeName": 5})
    assert list(synced.mirror.event(synced.sequence, b"\xff{")) == []
    assert list(synced.mirror.marker(synced.sequence, b"[]", START)) == []
    assert synced.mark() == []
    fresh = Stream()
    fresh.mark()
    data = msgspec.json.encode(
        {"v": 1, "type": "added", "time": START, "views": [], "entered": [], "left": []}
        | dict.fromkeys(("cluster", "kind", "namespace", "name", "uid", "resourceVersion"), "x")
        | {"object": {"spec": 5}}
    )
    [added] = fresh.mirror.event(2, data)
    assert (type(added.object), added.object.key, added.stub) == (Pod, "x/x", "unreadable")
