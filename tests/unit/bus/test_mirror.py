"""What a follower is told, for each thing that a state stream can do to it."""

import msgspec
import pytest

from schedbus import POD, Added, Deleted, Pod, Reset, Stale, Synced, Updated
from schedbus.bus.mirror import Mirror
from schedbus.model.events import Event
from schedbus.model.freshness import Confirmation
from schedbus.model.tally import Tally, digest
from tests.support.clock import START, FakeClock


class Stream:
    """Plays the watcher."""

    def __init__(self, **filters):
        self.clock, self.sequence, self.live = FakeClock(), 0, {}
        self.mirror = Mirror(POD, 60, clock=self.clock, **filters)

    def put(self, name, uid="u", node="", views=(), how="updated", spec=None):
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
            v=1, type=how, resource_version=version, time=START, object=obj, **place, **crossed
        )
        return brief(self.mirror.event(msgspec.json.encode(event)))

    def mark(self, state="synced", age=0):
        tally = Tally()
        for each in self.live.values():
            tally.add(each)
        assert self.mirror.tally.hash == tally.hash
        confirmed = Confirmation(self.clock.monotonic() - age, START)
        return brief(self.mirror.confirm(state, confirmed)) + brief(self.mirror.tick())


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


def test_a_copy_that_proves_wrong_is_reset(synced):
    assert brief(synced.mirror.refute()) == [Reset]
    assert synced.put("a") + synced.mark() == [(Added, "a", "u"), Synced]


def test_a_first_read_that_proves_wrong_has_nothing_to_take_back():
    stream = Stream()
    stream.put("a")
    assert brief(stream.mirror.refute()) == [Stale]


def test_the_time_of_day_has_no_say_in_staleness(synced):
    synced.clock.start = START.replace(year=2040)
    assert brief(synced.mirror.tick()) == []


def test_silence_is_told_once_and_so_is_its_end(synced):
    synced.clock.step(61)
    assert [brief(synced.mirror.tick()) for _ in range(2)] == [[Stale], []]
    assert synced.mark() == [Synced]


@pytest.mark.parametrize("marker", [{"state": "absent"}, {"state": "forbidden"}, {"age": 61}])
def test_what_the_watcher_cannot_vouch_for_is_never_synced(marker):
    stream = Stream()
    stream.put("a")
    assert stream.mark(**marker) == [Stale]


def test_an_object_that_does_not_fit_the_struct_is_a_stub_and_garbage_is_skipped(synced):
    synced.put("b", spec={"nodeName": 5})
    assert list(synced.mirror.event(b"\xff{")) == []
    assert synced.mark() == []
    fresh = Stream()
    fresh.mark()
    data = msgspec.json.encode(
        {"v": 1, "type": "added", "time": START, "views": [], "entered": [], "left": []}
        | dict.fromkeys(("cluster", "kind", "namespace", "name", "uid", "resourceVersion"), "x")
        | {"object": {"spec": 5}}
    )
    [added] = fresh.mirror.event(data)
    assert (type(added.object), added.object.key, added.stub) == (Pod, "x/x", "unreadable")
