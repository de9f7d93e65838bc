import msgspec
import pytest

from schedbus.bus.reader import Entry
from schedbus.bus.subjects import Subjects
from schedbus.kinds import NODE, Filters
from schedbus.kube.watch import WatchEvent
from schedbus.model.audit import Place
from schedbus.model.events import Marker
from schedbus_watcher.position import Position, recipe_of
from schedbus_watcher.progress import Progress
from schedbus_watcher.published import PublishedIndex
from schedbus_watcher.replay import Replay
from tests.support.clock import START

SUBJECTS = Subjects("c")


def raw(name, version):
    meta = {
        "name": name,
        "uid": name,
        "resourceVersion": str(version),
        "labels": {"v": str(version)},
    }
    return msgspec.Raw(msgspec.json.encode({"metadata": meta}))


class Writer:
    """Makes a stream's messages, and has a standby read them."""

    def __init__(self):
        self.index, self.replay = (
            PublishedIndex("c", NODE, Filters()),
            Replay(SUBJECTS, NODE, Filters()),
        )

    def send(self, event):
        entry = Entry(1, SUBJECTS.state("node", "", event.name), msgspec.json.encode(event))
        self.replay.take([entry], None, Place("", 1))

    def put(self, name, version):
        self.send(self.index.saw(self.index.read(raw(name, version)), START))

    def mark(self, version, count=None):
        tally, times = self.index.tally, {"time": START, "confirmed_at": START}
        watch = Position(Progress(0, version, tally.count), "v1", "r").mark()
        facts = {"v": 1, "cluster": "c", "kind": "node", "cluster_uid": "", "informer_mode": ""}
        sums = {"count": count or tally.count, "hash": tally.hash}
        self.replay.take(
            [], Marker(state="synced", watch=watch, **facts, **sums, **times), Place("", 1)
        )


def test_what_follows_the_last_marker_that_added_up_is_not_published_twice():
    writer = Writer()
    writer.put("a", 1)
    writer.mark("1")
    writer.put("a", 3)
    writer.mark("3", count=9)
    anchor = writer.replay.anchor
    assert (anchor.marker.watch.resource_version, anchor.ahead) == ("1", {"a": 3})

    position = Position(progress := Progress(0, "1", 1), "v1", "r", anchor.ahead)
    assert [position.is_published("a", version) for version in "234"] == [True, True, False]
    assert position.mark() is None, "a successor of this one would not know what is ahead"
    position.advance([WatchEvent("MODIFIED", raw("a", 3)), WatchEvent("ADDED", raw("b", 4))])
    assert (position.mark().resource_version, position.mark().objects) == ("4", 2)
    progress.advance("9", 1)
    assert position.mark().resource_version == "9"


@pytest.mark.parametrize("doubt", ["a delete that a list found", "a marker with no version"])
def test_a_standby_cannot_go_on_after(doubt):
    writer = Writer()
    writer.put("a", 1)
    writer.mark("1")
    if "delete" in doubt:
        writer.send(writer.index.missed("a", None, START))
    else:
        writer.mark("")
    assert writer.replay.anchor is None


def test_other_filters_are_another_recipe():
    assert recipe_of(NODE, Filters()) != recipe_of(NODE, Filters(keep_annotation=("a",)))
