"""A brief poll, which names the busy kinds alone, misses no write to another."""

import pytest

from schedbus.store import feed as feed_module
from schedbus.store.feed import Feed
from schedbus.store.layout import LAST_WRITE, Checkpoint, new_token
from schedbus.store.writer import KindWriter, Update
from tests.cache.test_recount import dump, restore


async def write(store, kind):
    token, writer = new_token(), KindWriter(store, kind)
    new = Checkpoint(token=token, epoch="e", version=token, incarnation="i")
    await writer.write(await writer.checkpoint(), new, Update())
    return token


async def tokens(feed):
    return {kind: e.checkpoint and e.checkpoint.token for kind, e in (await feed.poll()).items()}


async def calm_feed(store):
    feed = Feed(store, ["nrt", "pod"])
    written = {kind: await write(store, kind) for kind in ("pod", "nrt")}
    assert [await tokens(feed) for _ in range(3)] == [written, {}, {}]
    return feed


@pytest.fixture
def always_brief(monkeypatch):
    monkeypatch.setattr(feed_module, "_BRIEF_SECONDS", 3600)


@pytest.mark.parametrize("kind", ["pod", "nrt"])
async def test_a_write_shows_in_the_next_poll(store, always_brief, kind):
    feed = await calm_feed(store)
    token = await write(store, kind)
    assert await tokens(feed) == {kind: token}


async def test_so_does_a_rollback_of_a_quiet_kind(store, always_brief):
    feed = await calm_feed(store)
    saved, before = await dump(store), (await KindWriter(store, "nrt").checkpoint()).token
    token = await write(store, "nrt")
    assert [await tokens(feed) for _ in range(3)] == [{"nrt": token}, {}, {}]
    await restore(store, saved)
    assert await tokens(feed) == {"nrt": before}


async def test_a_forgotten_kind_comes_again(store, always_brief):
    feed = await calm_feed(store)
    feed.forget("nrt")
    assert list(await tokens(feed)) == ["nrt"]


async def test_a_write_of_0_1_shows_once_brief_polls_have_had_their_time(store, monkeypatch):
    monkeypatch.setattr(feed_module, "_BRIEF_SECONDS", 0)
    feed = await calm_feed(store)
    last = await store.command("HGET", store.key("sizes"), LAST_WRITE)
    token = await write(store, "nrt")
    await store.command("HSET", store.key("sizes"), LAST_WRITE, last)
    assert await tokens(feed) == {"nrt": token}
