"""`tail` and `top` say when they may have missed events."""

from dataclasses import replace

from schedbus.bus.connection import Bus
from schedbus_sandbox.brokers import NatsServer
from schedbus_sandbox.process import Process
from tests.support.pipeline import SCHEDBUS
from tests.support.waiting import eventually
from tests.top.screens import top

NOTICE = "Events may have been lost here"


async def test_tail_says_that_nats_dropped_it_as_slow(settings, tmp_path):
    with NatsServer(tmp_path, config="max_pending: 2MB") as server:
        command = [*SCHEDBUS, "tail", "pod", "--nats-url", server.url]
        with Process("tail", command, log=tmp_path / "tail.log") as tail:
            await eventually(lambda: "Following" in tail.output())
            assert NOTICE not in tail.output()
            tail.freeze()
            async with Bus(replace(settings, nats_url=server.url)) as bus:

                async def dropped():
                    await bus.publish_all([("schedbus.default.pod.added._.a.b", bytes(2**19))] * 4)
                    assert "Slow Consumer" in server.output()

                await eventually(dropped)
            tail.resume()
            await eventually(lambda: NOTICE in tail.output())


async def test_top_marks_the_gap_among_its_events(settings, tmp_path):
    with NatsServer(tmp_path) as server:
        async with top(replace(settings, nats_url=server.url)) as screen:
            await screen.shows("no cache is running", without=[NOTICE])
            server.restart()
            await screen.shows(NOTICE)
