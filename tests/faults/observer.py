"""A user of the bus, with nothing but a NATS client."""

import asyncio
import json
import time
from contextlib import asynccontextmanager, suppress

import nats

ASIDE = "aside"
"""A label for nodes that the churn does not know, and whose answers it cannot judge."""


class Observer:
    """Whatever NATS or a cache fails to do raises AssertionError, for `eventually` to repeat."""

    def __init__(self, url, cluster):
        self.cluster = cluster
        self.answers = []
        """The query, answer and time of arrival of all that `keep_asking` was told."""
        self.refusals = []
        self.pause = 0.05
        self._urls = url.split(",")
        self._client = None
        self._dialing = asyncio.Lock()

    @asynccontextmanager
    async def connected(self):
        try:
            async with self._dialing:
                if not (self._client and self._client.is_connected):
                    await self.close()
                    self._client = await nats.connect(
                        self._urls,
                        error_cb=_ignore,
                        allow_reconnect=False,
                        max_reconnect_attempts=1,
                        reconnect_time_wait=0,
                        ping_interval=2,
                    )
            yield self._client
        except (nats.errors.Error, OSError) as error:
            raise AssertionError(f"NATS: {error!r}") from None

    async def close(self):
        if self._client:
            with suppress(nats.errors.Error, OSError):
                await asyncio.wait_for(self._client.close(), 1)

    async def answer(self, query, timeout=3, **fields):
        async with self.connected() as client:
            subject = f"schedbus.{self.cluster}.query.{query}"
            reply = await client.request(subject, json.dumps(fields).encode(), timeout)
        assert "Nats-Service-Error" not in (reply.headers or {}), reply.data.decode()
        return json.loads(reply.data)

    async def jetstream(self, method, **body):
        async with self.connected() as client:
            reply = await client.request(f"$JS.API.{method}", json.dumps(body).encode(), 5)
        answer = json.loads(reply.data)
        assert "error" not in answer, answer
        return answer

    async def keep_asking(self):
        while True:
            for query, fields in (("nodes", {"pods": True}), ("topology", {})):
                try:
                    answer = await self.answer(query, timeout=1, selector=f"!{ASIDE}", **fields)
                    self.answers.append((query, answer, time.time()))
                except AssertionError as refusal:
                    self.refusals.append(str(refusal).partition("\n")[0])
                await asyncio.sleep(self.pause)


async def _ignore(_):
    pass
