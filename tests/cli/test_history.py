"""`tail --since`, and the stream that `--history` keeps for it."""

import json
from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from schedbus.bus.history import History, reach_of
from schedbus.bus.streams import StreamInfo
from schedbus.model.resources import PODS
from schedbus_sandbox.brokers import NatsServer
from tests.support.objects import create, node, pod
from tests.support.pipeline import Pipeline
from tests.support.waiting import eventually

CORE = ("pod", "node")


async def keeping(pipeline, **settings):
    await pipeline.start(kinds=CORE, history=3600, **settings)
    return await eventually(History(pipeline.bus).info)


def names(text):
    return [json.loads(line)["name"] for line in text.splitlines() if line.startswith("{")]


async def test_it_replays_with_the_same_filters_and_keeps_no_query(api, pipeline):
    await keeping(pipeline)
    await create(api, node("n1"))
    for name, place in (("here", "n1"), ("far", "n2")):
        await create(api, pod(name, node=place))
    await api.delete(PODS, "default/here", gracePeriodSeconds=0)
    await pipeline.client.status()

    async def replayed():
        done = await pipeline.command("tail", "pod", "--since=10m", "--no-follow", "--node=n1")
        assert done.code == 0, done.err
        lines = [line.split()[1:4] for line in done.out.splitlines()]
        assert lines[:1] + lines[-1:] == [["pod", t, "default/here"] for t in ("added", "deleted")]
        assert "far" not in done.out
        return done

    done = await eventually(replayed)
    assert done.err.startswith("The history goes back only to")
    assert "none was kept before" in done.err
    streams = (await pipeline.bus.client()).jsm()
    kept = (await streams.stream_info(pipeline.bus.subjects.history, ">")).state.subjects
    assert {subject.split(".")[2] for subject in kept} <= {"pod", "node", "capacity"}
    assert (await pipeline.command("tail", "pod", "--since=1ms", "--no-follow")).out == ""

    await pipeline.services[1].stop()
    assert "no cache is running" in (await pipeline.command("nodes")).err


async def test_it_goes_on_live_with_no_gap_or_repeat_across_a_restart_of_nats(
    api, empty_plane, redis_server, tmp_path
):
    made = [f"p{n}" for n in range(60)]
    with NatsServer(tmp_path / "nats") as nats:
        async with Pipeline(empty_plane.kubeconfig, nats.url, redis_server.url, tmp_path) as own:
            await keeping(own)
            for name in made[:50]:
                if name == "p10":
                    tail = own.spawn("tail", "pod", "--since=1h", "--type=added", "-o", "json")
                await create(api, pod(name, node="n1"))
            await eventually(lambda: names(tail.output()) == made[:50])

            tail.freeze()
            nats.restart()
            await own.synced()
            for name in made[50:]:
                await create(api, pod(name, node="n1"))
            tail.resume()
            await eventually(lambda: names(tail.output()) == made)
            assert "lost" not in tail.output().replace("connection was lost", "")

            await History(own.bus).delete()
            await eventually(lambda: "Events may have been lost here" in tail.output())
            await create(api, pod("after", node="n1"))
            await eventually(lambda: names(tail.output()) == [*made, "after"])


async def test_it_is_bounded_in_bytes_and_says_so(api, pipeline):
    await keeping(pipeline, history_max_bytes=2**16)
    labels = {f"label-{n}": "x" * 60 for n in range(100)}
    for number in range(12):
        await create(api, pod(f"p{number}", node="n1", labels=labels))

    async def cut_short():
        done = await pipeline.command("tail", "pod", "--since=1h", "--no-follow", "-o", "json")
        assert "--history-max-bytes keeps no more" in done.err
        assert "p11" in names(done.out)
        assert "p0" not in names(done.out)

    await eventually(cut_short)
    await pipeline.services[0].stop()
    before = reach_of(await History(pipeline.bus).info(), datetime.now(UTC))
    pipeline.run("watcher", kinds=CORE, history=7200)

    async def widened():
        info = await History(pipeline.bus).info()
        assert info.config["max_age"] == 7200 * 10**9
        assert reach_of(info, datetime.now(UTC)).since >= before.since

    await eventually(widened)


def test_age_ends_the_history():
    now = datetime.now(UTC)
    description = json.dumps({"wholeSince": (now - timedelta(days=1)).isoformat()})
    config = {"description": description, "max_age": 3600 * 10**9, "max_bytes": 2**20}
    state = {"messages": 1, "last_seq": 9, "first_seq": 9, "bytes": 900, "first_ts": now}
    info = msgspec.convert({"config": config, "state": state}, StreamInfo)

    assert reach_of(info, now) == (now - timedelta(hours=1), "--history keeps no more")


@pytest.mark.parametrize(
    ("flag", "code", "advice"),
    [("--since=5m", 1, "give its watchers --history 1h"), ("--no-follow", 2, "needs --since")],
)
async def test_what_is_missing_is_named(pipeline, flag, code, advice):
    done = await pipeline.command("tail", flag)
    assert (done.code, advice in done.err) == (code, True)
