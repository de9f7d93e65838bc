"""What a reconcile did is always reported."""

import asyncio

from schedbus.control import Controller
from schedbus.store.queue import Queue
from tests.support.waiting import eventually


async def test_a_lease_that_ended_with_its_work_is_not_taken_for_lost(pipeline, monkeypatch):
    succeed, renew = Queue.succeed, Queue.renew
    finished, renewed = asyncio.Event(), asyncio.Event()

    async def slow_to_return(queue, *arguments):
        delay = await succeed(queue, *arguments)
        finished.set()
        await renewed.wait()
        return delay

    async def late_renewal(queue, claims):
        await finished.wait()
        lost = await renew(queue, claims)
        asyncio.get_running_loop().call_soon(renewed.set)
        return lost

    async def reconcile(key, ctx):
        if not finished.is_set():
            ctx.report("did", "Something", key)

    monkeypatch.setattr(Queue, "succeed", slow_to_return)
    monkeypatch.setattr(Queue, "renew", late_renewal)
    await pipeline.start(Controller("once", [], reconcile))
    await pipeline.queue("once").add(["a"])

    outcome = (await eventually(lambda: pipeline.outcomes))[0]
    assert [each.verb for each in outcome.actions] == ["did"]
