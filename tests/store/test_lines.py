"""Scripts that share a round trip to Redis."""

import asyncio
import signal

import pytest

from schedbus.model.errors import UnavailableError
from schedbus.runtime.settings import Settings
from schedbus.store.connection import Script, Store
from schedbus_sandbox.brokers import RedisServer
from tests.support.ensembles import tell

_ECHO = Script(
    """
    if args.word == 'bad' then return redis.error_reply('ERR a bad word') end
    redis.call('SADD', KEYS[1], args.word)
    return args.word
    """
)


@pytest.fixture
def server(tmp_path):
    with RedisServer(tmp_path) as server:
        yield server


@pytest.fixture
async def echo(server):
    async with Store(Settings(redis_url=server.url)) as store:

        def echo(word):
            return asyncio.create_task(store.run_often(_ECHO, ["wörds"], word=word))

        for _ in range(2):  # The first call loads the script, and the second connects.
            await echo("first")
        yield echo


def numbers(count):
    return [str(at) for at in range(count)]


async def test_calls_of_one_turn_need_one_connection_and_get_their_own_replies(server, echo):
    before = len(tell(server, "CLIENT LIST"))
    assert await asyncio.gather(*map(echo, numbers(50))) == [e.encode() for e in numbers(50)]
    assert len(tell(server, "CLIENT LIST")) <= before


async def test_a_refusal_reaches_its_own_caller_alone(echo):
    one, bad, two = await asyncio.gather(*map(echo, ("1", "bad", "2")), return_exceptions=True)
    assert (one, two) == (b"1", b"2")
    assert isinstance(bad, UnavailableError)
    assert "a bad word" in str(bad)


async def test_a_call_that_is_cancelled_in_time_is_not_sent(server, echo):
    dropped, kept = echo("dropped"), echo("kept")
    await asyncio.sleep(0)
    dropped.cancel()
    assert await kept == b"kept"
    assert set(tell(server, "SMEMBERS", "wörds")) == {"first", "kept"}


async def test_a_call_that_is_cancelled_too_late_shifts_no_reply(server, echo):
    server.send(signal.SIGSTOP)
    late, kept = echo("late"), echo("kept")
    for _ in range(10):
        await asyncio.sleep(0)
    late.cancel()
    server.send(signal.SIGCONT)
    assert (await kept, await echo("next")) == (b"kept", b"next")
    assert "late" in tell(server, "SMEMBERS", "wörds")


async def test_calls_go_on_after_redis_has_forgotten_the_script(server, echo):
    tell(server, "SCRIPT FLUSH")
    assert await asyncio.gather(*map(echo, "ab")) == [b"a", b"b"]


async def test_a_silent_redis_fails_every_call_and_leaves_no_reply_behind(server, echo):
    server.send(signal.SIGSTOP)
    calls = []
    for word in numbers(20):  # More turns than there are connections.
        calls.append(echo(word))
        for _ in range(3):
            await asyncio.sleep(0)
    endings = await asyncio.gather(*calls, return_exceptions=True)
    server.send(signal.SIGCONT)
    assert {type(each) for each in endings} == {UnavailableError}
    assert await asyncio.gather(*map(echo, "ab")) == [b"a", b"b"]
