"""Rosters on a bus in memory, in time that the test moves."""

import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

import msgspec
import pytest

from schedbus.bus.membership import Membership
from schedbus.bus.roster import Roster
from schedbus.bus.subjects import Subjects
from schedbus.model.errors import UnavailableError
from schedbus.model.status import Replica
from schedbus.runtime.health import Health
from schedbus.runtime.tasks import stop
from tests.support.clock import FakeClock


def replica(name):
    return Replica(v=1, id=name.rstrip("!"), service="cache", leaving=name.endswith("!"))


@pytest.mark.parametrize(
    ("heard", "peers", "lapsed"),
    [
        pytest.param([(1, "a"), (5, "me")], ["a"], False, id="a peer lasts for its lease"),
        pytest.param([(1, "a"), (5, "me"), (8, "me")], [], False, id="and no longer"),
        pytest.param([(1, "a"), (5, "me"), (7, "a"), (8, "me")], ["a"], False, id="it renews"),
        pytest.param([(1, "a"), (2, "a!")], [], False, id="one that leaves goes at once"),
        pytest.param([(1, "a"), (5, "me"), (9, "b")], ["a", "b"], False, id="only an echo expires"),
        pytest.param([(7, "a")], ["a"], True, id="hearing others does not renew our lease"),
        pytest.param([(1, "a"), (9, "me")], ["a"], True, id="nor does an echo that comes too late"),
    ],
)
def test_who_is_alive(heard, peers, lapsed):
    members = Membership(replica("me"))
    members.joined([], 0)
    for now, name in heard:
        if name == "me":
            members.announced(now)
        members.heard(replica(name), now)
    assert ([each.id for each in members.replicas[1:]], members.lapsed(now)) == (peers, lapsed)


@pytest.mark.parametrize(("name", "at_once"), [("known", False), ("new", True), ("gone!", False)])
def test_only_a_newcomer_brings_our_announcement_forward(name, at_once):
    members = Membership(replica("me"))
    members.joined([replica("known"), replica("me")], 0)
    members.announced(0)
    members.heard(replica(name), 0.5)
    assert (members.announce_at <= 0.5) == at_once


class MemoryBus:
    """While it is not `connected`, what it sends and what is sent to it are lost."""

    cluster, subjects = "c", Subjects("c")

    def __init__(self, listeners):
        self.connected, self._listeners = True, listeners

    @asynccontextmanager
    async def subscription(self, subject, handler):
        self._listeners.append(listener := (self, subject, handler))
        yield
        self._listeners.remove(listener)

    def _deliver(self, subject, data):
        heard = (hear for bus, to, hear in self._listeners if to == subject and bus.connected)
        return [hear(subject, data) for hear in heard if self.connected]

    async def publish(self, subject, message):
        self._deliver(subject, msgspec.json.encode(message))

    async def request(self, subject, data, timeout):
        for reply in filter(None, self._deliver(subject, data)):
            return SimpleNamespace(data=reply)
        raise UnavailableError("nobody answers")

    async def client(self):
        if not self.connected:
            await asyncio.Event().wait()

    flush = client


@pytest.fixture
async def pair():
    """Two replicas that have shared four duties between them."""
    clock, listeners, replicas = FakeClock(), [], []
    for _ in range(2):
        bus, working = MemoryBus(listeners), []

        async def work(_, working=working):
            working.append(1)
            try:
                await asyncio.Event().wait()
            finally:
                working.pop()

        roster = Roster(bus, Health(), "cache", clock=clock)
        task = asyncio.create_task(roster.run(lambda work=work: dict.fromkeys("abcd", work)))
        replicas.append(SimpleNamespace(bus=bus, task=task, working=working))
        await clock.advance(0)
    yield clock, *replicas
    await stop(*(each.task for each in replicas))


@pytest.mark.parametrize(
    ("event", "seconds", "expected"),
    [
        pytest.param("nothing", 0, (2, 2), id="a newcomer has its share with no wait"),
        pytest.param("nothing", 60, (2, 2), id="and keeps it"),
        pytest.param("leaves", 0, (4, 0), id="a handover needs no wait"),
        pytest.param("is cut off", 5, (2, 2), id="a short silence moves nothing"),
        pytest.param("is cut off", 7, (4, 0), id="after a lease one takes over and one lets go"),
        pytest.param("both stall", 1, (2, 2), id="both join again after a long stall"),
        pytest.param("the time of day jumps", 2, (2, 2), id="leases ignore the time of day"),
    ],
)
async def test_who_does_the_work(pair, event, seconds, expected):
    clock, first, second = pair
    match event:
        case "leaves":
            await stop(second.task)
        case "is cut off":
            second.bus.connected = False
        case "both stall":
            clock.step(60)
        case "the time of day jumps":
            clock.start = clock.start.replace(year=2040)
    await clock.advance(seconds)
    assert (len(first.working), len(second.working)) == expected
