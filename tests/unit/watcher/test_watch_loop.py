"""The watch loop in virtual time, with the default --stale-after of 60 s: a watch lasts 20 s."""

import asyncio
from dataclasses import dataclass, field

import msgspec
import pytest

from schedbus.kube import ApiError, UnreachableError
from schedbus.kube.watch import ListMeta, Page, WatchEvent
from schedbus.model.errors import UnavailableError
from schedbus.runtime.health import TaskHealth
from schedbus.runtime.tasks import stop
from schedbus_watcher.progress import Progress
from schedbus_watcher.watch_loop import WatchLoop
from tests.support.clock import FakeClock

RESET = UnreachableError("reset")
REFUSED = UnreachableError("refused", refused=True)
LARGE = 500


def answer(status, retry_after=""):
    return ApiError("GET", b"", status, retry_after)


def item(version):
    return msgspec.Raw(b'{"metadata":{"resourceVersion":"%d"}}' % version)


@dataclass
class Script:
    """Stands in for a Collection. Other kinds move the version: it is 1000 plus the time."""

    size: int = 3
    changes: dict = field(default_factory=dict)  # An event's type, by the second of its version.
    watches: str = "work"  # Or "are silent", or "end at once".
    bookmarks: bool = False  # Whether they move, as they do with an etcd that reports progress.
    watch_errors: list = field(default_factory=list)  # One for each request; None lets it pass.
    probe_errors: list = field(default_factory=list)
    probe_seconds: float = 0
    base: int = 1000
    path: str = "/things"
    clock: FakeClock = field(default_factory=FakeClock)
    requests: list = field(default_factory=list)

    def version(self):
        return self.base + int(self.clock.monotonic())

    def page(self, limit):
        versions = [1] * self.size
        for second, change in self.changes.items():
            if second <= self.clock.monotonic():
                versions = versions if change == "ADDED" else versions[:-1]
                versions += [] if change == "DELETED" else [self.base + second]
        left = max(len(versions) - limit, 0)
        meta = ListMeta(str(self.version()), "more" if left else "", left or None)
        return Page(meta, [item(each) for each in versions[:limit]])

    async def probe(self, limit):
        self.requests.append("probe")
        await self.clock.sleep(self.probe_seconds)
        if self.probe_errors and (error := self.probe_errors.pop(0)):
            raise error
        return self.page(limit)

    async def pages(self, metadata_only):
        self.requests.append("census")
        yield self.page(10**6)

    async def watch(self, version, seconds, grace):
        self.requests.append("watch")
        if self.watch_errors and (error := self.watch_errors.pop(0)):
            raise error
        sent = int(version)
        for left in range(0 if self.watches == "end at once" else seconds, 0, -1):
            due = [s for s in self.changes if sent < self.base + s <= self.version()]
            batch = [WatchEvent(self.changes[s], item(self.base + s)) for s in due]
            if self.bookmarks and left == 2:
                batch.append(WatchEvent("BOOKMARK", item(self.version())))
            if batch and self.watches == "work":
                sent = self.version()
                yield batch
            await self.clock.sleep(1)


@dataclass
class Result:
    confirmed: list = field(default_factory=list)
    relayed: list = field(default_factory=list)
    relist: str = ""
    problem: str = ""


async def play(script, seconds):
    clock, result, health = script.clock, Result(), TaskHealth("things")
    progress = Progress(0, "1000", script.size)

    async def relay(changes):
        result.relayed += [clock.monotonic()] * len(changes)

    async def on_confirmed():
        result.confirmed.append(progress.confirmed_at)

    loop = WatchLoop(
        script,
        progress,
        relay=relay,
        on_confirmed=on_confirmed,
        stale_after=60,
        task_health=health,
        clock=clock,
    )
    task = asyncio.create_task(loop.run())
    await clock.advance(seconds)
    if task.done():
        assert isinstance(task.exception(), UnavailableError)
        result.relist = str(task.exception())
    await stop(task)
    result.problem = health.problem
    return result


BUSY = dict.fromkeys(range(1, 80, 3), "MODIFIED")


@pytest.mark.parametrize(
    ("script", "confirmed", "censuses"),
    [
        pytest.param({"size": 0}, [10, 30, 50, 70], 0, id="an empty kind, by the probe"),
        pytest.param({}, [10, 30, 50, 70], 0, id="a small kind, by the probe"),
        pytest.param({"size": LARGE, "changes": BUSY}, [10, 30, 50, 70], 0, id="by its events"),
        pytest.param({"size": LARGE, "bookmarks": True}, [10, 30, 50, 70], 0, id="by bookmarks"),
        pytest.param({"size": LARGE}, [30, 70], 2, id="by a census, if nothing else can"),
        pytest.param({"changes": {5: "ADDED", 25: "DELETED"}}, [10, 30, 50, 70], 0, id="counted"),
    ],
)
async def test_a_sound_watch_is_confirmed_for_one_probe_each(script, confirmed, censuses):
    script = Script(**script)
    result = await play(script, 79)
    assert (result.confirmed, result.relist, result.problem) == (confirmed, "", "")
    counts = [script.requests.count(each) for each in ("watch", "probe", "census")]
    assert counts == [4, 4, censuses]


@pytest.mark.parametrize("size", [3, LARGE])
@pytest.mark.parametrize("change", ["ADDED", "MODIFIED", "DELETED"])
async def test_a_watch_that_keeps_a_change_back_confirms_nothing_and_is_given_up(size, change):
    result = await play(Script(size, {5: change}, "are silent"), 61)
    assert result.confirmed == []
    assert "leaves out changes" in result.relist


@pytest.mark.parametrize("size", [3, LARGE])
@pytest.mark.parametrize("change", ["ADDED", "MODIFIED", "DELETED"])
async def test_watches_that_end_at_once_confirm_nothing_and_are_named(size, change):
    script = Script(size, {5: change}, "end at once")
    result = await play(script, 90)
    assert (result.confirmed, result.relist) == ([], "")
    assert "ends at once" in result.problem
    assert script.requests.count("watch") < 40


@pytest.mark.parametrize(
    ("watch_errors", "probe_errors", "relists"),
    [
        pytest.param([answer(429, "2")] * 3, [], False, id="a throttled watch"),
        pytest.param([answer(401), answer(500)], [], False, id="an old token, or a slow etcd"),
        pytest.param([RESET], [], False, id="a broken connection"),
        pytest.param([answer(503)], [], False, id="one server of several is stopping"),
        pytest.param([RESET], [answer(429)] * 3, False, id="and the check is throttled"),
        pytest.param([], [RESET, RESET], False, id="two probes time out"),
        pytest.param([], [answer(429, "5"), answer(504)], False, id="probes meet an overload"),
        pytest.param([REFUSED], [], True, id="the server is away"),
        pytest.param([RESET], [RESET], True, id="it is away behind a load balancer"),
        pytest.param([answer(502)], [answer(502)], True, id="it is away behind a gateway"),
        pytest.param([], [REFUSED], True, id="a probe finds it away"),
        pytest.param([answer(410)], [], True, id="the version has expired"),
        pytest.param([answer(404)], [], True, id="the kind may be gone"),
        pytest.param([], [answer(403)], True, id="a permission was taken away"),
    ],
)
async def test_which_failures_cost_a_relist(watch_errors, probe_errors, relists):
    script = Script(3, {15: "ADDED"}, watch_errors=watch_errors, probe_errors=probe_errors)
    result = await play(script, 59)
    assert bool(result.relist) == relists
    if not relists:
        assert (len(result.relayed), result.problem) == (1, "")
        assert result.confirmed[-1] > 30


async def test_a_probe_that_is_queued_holds_up_no_event():
    result = await play(Script(changes={15: "ADDED", 21: "ADDED"}, probe_seconds=12), 50)
    assert (result.relayed, result.relist) == ([15, 21], "")
    assert result.confirmed == [10, 32]


async def test_a_failing_watch_stays_named_while_probes_succeed():
    result = await play(Script(watch_errors=[answer(429, "7")] * 100), 45)
    assert "429" in result.problem
    assert result.confirmed


async def test_a_server_whose_version_went_back_means_a_relist():
    assert "went back from 1000 to 510" in (await play(Script(base=500), 11)).relist
