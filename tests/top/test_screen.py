"""`top` under Textual's pilot, and once on a real terminal."""

import re

from schedbus import NODE, Controller, TerminalError, on
from schedbus_cli.top.feed import Feed
from schedbus_cli.top.table import Table
from schedbus_sandbox.brokers import NatsServer
from tests.support.objects import create, node, nrt, pod
from tests.support.pipeline import SCHEDBUS, Pipeline
from tests.support.terminal import terminal
from tests.top.screens import GPU, summary, top

KINDS = ("pod", "node", "nrt")


async def test_it_follows_the_cluster_and_opens_a_node(api, pipeline):
    await create(api, node("gpu-1", extended={GPU: "4"}, labels={"pool": "gpu"}))
    await create(api, nrt("gpu-1"))
    await pipeline.start(kinds=KINDS)
    async with top(pipeline.settings) as screen:
        await screen.shows("LIVE", "1 node", "GPU")

        await create(api, pod("train", node="gpu-1", cpu="2", extended={GPU: "3"}))
        await create(api, node("late"))
        await api.patch(NODE.resource, "gpu-1", {"spec": {"unschedulable": True}})
        await screen.shows("2 nodes", "75%", "Cordoned", "pod           added    default/train")
        percents = [word for word in screen.row("gpu-1") if word.endswith("%")]
        assert percents == ["25%", "0%", "0%", "75%"]

        await screen.press("e", "enter")
        await screen.shows("Node gpu-1", "default/train", "Fingerprint:  missing", "node-0")
        await screen.press("end")
        await screen.shows("pool=gpu")
        await api.delete(NODE.resource, "gpu-1")
        await screen.press("home")
        await screen.shows("!! no node is named 'gpu-1'")
        await screen.press("escape")
        await screen.shows("1 node", ">late", without=["gpu-1"])


async def test_a_users_controller_has_its_place_and_its_error_stays_text(api, pipeline):
    async def reconcile(key, ctx):
        raise TerminalError("[bold]x[/] [/nope] \x1b[2J " + "word " * 20 + "the-end")

    await create(api, node("n1"))
    await pipeline.start(kinds=KINDS)
    async with top(pipeline.settings) as screen:
        await screen.shows("LIVE")
        pipeline.run("reconciler", Controller("mine", [on(NODE)], reconcile))
        await screen.shows("1 failing", "mine", r"[bold]x[/] [/nope] \x1b[2J")
        await screen.press("w")
        await screen.shows("! mine n1: attempt 1", r"[bold]x[/] [/nope] \x1b[2J", "the-end")


async def test_each_outage_is_named_and_it_recovers_with_what_it_missed(
    api, plane, redis_server, tmp_path
):
    await create(api, node("n1"))
    given = {"kinds": KINDS, "stale_after": 3}
    with NatsServer(tmp_path / "nats") as nats:
        async with (
            Pipeline(plane.kubeconfig, nats.url, redis_server.url, tmp_path, **given) as pipeline,
            top(pipeline.settings) as screen,
        ):
            await screen.shows("!! NO ANSWER !!", "no cache is running", without=["TOTAL"])
            cache = pipeline.run("cache")
            await screen.shows("!! SYNCING !!", "no watcher is running", without=["TOTAL"])
            await cache.stop()
            watcher = pipeline.run("watcher")
            await screen.shows("added    n1", without=["TOTAL"])
            pipeline.run("cache")
            await screen.shows("LIVE", "1 node")

            await watcher.stop()
            await screen.shows("!! STALE !!", "last live", ">n1")
            nats.kill()
            await screen.shows("!! DISCONNECTED !!", ">n1", without=["LIVE"])

            await api.delete(NODE.resource, "n1")
            await create(api, node("n2"))
            nats.start()
            pipeline.run("watcher")
            await screen.shows("LIVE", ">n2", "1 node", without=["!!"])


class Large(Feed):
    async def run(self):
        made = (summary(f"n{n:04}", cpu=n % 97, pool=f"p{n % 3}") for n in range(5000))
        self.nodes, self.version = {each.name: each for each in made}, 1


async def test_the_keys_on_5000_nodes_draw_only_what_is_in_sight(settings, monkeypatch):
    drawn, line = set(), Table.line
    monkeypatch.setattr(Table, "line", lambda self, at: drawn.add(at) or line(self, at))
    async with top(settings, Large, sort="nonsense") as screen:
        await screen.shows("5000 nodes", ">n0000", "'nonsense' is not one of name, cpu")
        await screen.press("end", "up")
        await screen.shows(">n4998")
        assert len(drawn) <= 2 * 24

        del screen.app.feed.nodes["n0001"]
        screen.app.feed.version += 1
        await screen.shows("4999 nodes", ">n4998")

        await screen.click("#nodes", offset=(5, 0))
        await screen.shows(">n49", without=[">n4998"])

        await screen.press("s")
        await screen.shows("CPU↓", ">n0096")
        await screen.press("r")
        await screen.shows("CPU↑", ">n0000")

        await screen.press("g", "p", "o", "right", "enter")
        await screen.shows("group: pool", "▸ p0", "1667 nodes", without=["n0000"])
        await screen.press("slash", *"n4999", "enter", "enter")
        await screen.shows("filter: n4999", ">▾ p1", "   n4999")
        await screen.press("slash", "(")
        await screen.shows("selector")
        await screen.press("escape", "g", "escape")
        await screen.resize(160, 10)
        await screen.shows("4999 nodes", "0/100", without=["filter:", "group:"])


async def test_events_hold_still_for_someone_who_has_scrolled(settings):
    async with top(settings, Large) as screen:
        events = screen.app.feed.events
        events.extend((f"schedbus.c.pod.added.old-{number}", b"") for number in range(50))
        await screen.shows("old-0")
        await screen.press("tab", "down")
        events.appendleft(("schedbus.c.pod.added.new", b""))
        screen.app.redraw()
        await screen.shows("tab to leave", "old-1", without=["old-0"])
        await screen.press("home")
        await screen.shows("added.new", "old-0")


async def test_on_a_terminal_without_colour_it_sets_none_and_q_ends_it(api, pipeline):
    await create(api, node("n1"))
    await pipeline.start(kinds=KINDS)
    async with terminal(*SCHEDBUS, "top", env=pipeline.env() | {"NO_COLOR": "1"}) as screen:
        await screen.writes(">n1")
        await screen.type("/q", until="filter: q")
        await screen.type("\r", until="q quit")
        await screen.type("q")
        assert await screen.child.wait() == 0
    output = screen.output
    codes = {int(n) for each in re.findall(rb"\x1b\[([0-9;]+)m", output) for n in each.split(b";")}
    assert codes <= {0, 1, 2, 4, 7, 39, 49}

    piped = await pipeline.command("top")
    assert (piped.code, "needs a terminal" in piped.err) == (2, True)
