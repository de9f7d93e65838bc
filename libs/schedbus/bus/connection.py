"""A NATS connection that is made on first use, and made again after it breaks."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import NoReturn, Protocol, Self

import msgspec
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import Error as NatsError
from nats.errors import NoRespondersError, SlowConsumerError

from schedbus.bus.dial import Dialer, DialSettings, hang_up
from schedbus.bus.protocol import SturdyClient
from schedbus.bus.subjects import INBOX, SERVICE_INBOX, Subjects
from schedbus.model.errors import UnavailableError, describe

Undo = Callable[[], Awaitable[object]]
Arrangement = Callable[[Client], Awaitable[Undo]]
Handler = Callable[[str, bytes], bytes | None]
"""Takes a subject and a payload. If the sender asked for a reply, it returns one."""

REQUEST_SECONDS = 5.0


class BusSettings(DialSettings, Protocol):
    @property
    def cluster_name(self) -> str: ...
    @property
    def nats_domain(self) -> str | None: ...


class NobodyThereError(UnavailableError):
    """Nothing subscribes to the subject that we asked."""


class Bus:
    """Use as `async with Bus(settings) as bus`. A call fails with UnavailableError if NATS is away.

    Subscriptions come back with the connection. An owner that only listens runs `keep_connected`.
    """

    def __init__(self, settings: BusSettings, *, service: bool = False) -> None:
        self.cluster = settings.cluster_name
        self.subjects = Subjects(settings.cluster_name)
        self.domain = settings.nats_domain or ""
        self.jetstream_prefix = f"$JS.{self.domain}.API" if self.domain else "$JS.API"
        self.on_loss: Callable[[str], object] = lambda _cause: None
        """Is told why, whenever a subscription may have missed messages."""
        self._dialer = Dialer(settings, SERVICE_INBOX if service else INBOX)
        self._client: SturdyClient | None = None
        self._dialing = asyncio.Lock()
        self._arranged: dict[Arrangement, Undo | None] = {}
        self._denied = ""
        self._deadlines: set[asyncio.Timeout] = set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._client:
            await hang_up(self._client)

    @property
    def connected(self) -> bool:
        return self._client is not None and self._client.is_connected

    async def client(self) -> SturdyClient:
        if self._client is None or not self._client.is_connected:
            async with self._dialing:
                if not self.connected:
                    await self._connect()
        assert self._client is not None
        return self._client

    async def keep_connected(self, changed: Callable[[str | None], object]) -> NoReturn:
        """Reconnect whenever needed. `changed` gets each new problem, and None once it is over."""
        problem = None
        while True:
            before, problem = problem, None
            try:
                await self.client()
            except UnavailableError as error:
                problem = str(error)
            if problem != before:
                changed(problem)
            await asyncio.sleep(0.5)

    async def publish(self, subject: str, message: msgspec.Struct) -> None:
        await self.publish_all([(subject, msgspec.json.encode(message))])

    async def publish_all(self, messages: Iterable[tuple[str, bytes]]) -> None:
        client = await self.client()
        with self.translated("publish"):
            await client.publish_many(list(messages))

    async def request(
        self,
        subject: str,
        payload: bytes,
        timeout: float = REQUEST_SECONDS,
        headers: dict[str, str] | None = None,
    ) -> Msg:
        client = await self.client()
        with self.translated(subject):
            async with self.deadline(None):
                return await client.request(subject, payload, timeout, headers=headers)

    @asynccontextmanager
    async def deadline(self, seconds: float | None) -> AsyncIterator[None]:
        """A timeout that also ends with the connection, on which no reply can come any more."""
        async with asyncio.timeout(seconds) as deadline:
            self._deadlines.add(deadline)
            try:
                yield
            finally:
                self._deadlines.discard(deadline)

    @asynccontextmanager
    async def subscription(self, subject: str, handler: Handler) -> AsyncIterator[None]:
        async def receive(message: Msg) -> None:
            reply = handler(message.subject, message.data)
            if reply is not None and message.reply:
                await message.respond(reply)

        async def subscribe(client: Client) -> Undo:
            return (await client.subscribe(subject, cb=receive)).unsubscribe

        async with self.arrangement(subscribe):
            yield

    @asynccontextmanager
    async def arrangement(self, arrange: Arrangement) -> AsyncIterator[None]:
        """Set something up on this connection, if there is one, and on each later one."""
        self._arranged[arrange] = None
        try:
            async with self._dialing:
                if self._client and self.connected and self._arranged[arrange] is None:
                    with suppress(NatsError):  # The next connection will do it.
                        self._arranged[arrange] = await arrange(self._client)
            yield
        finally:
            if undo := self._arranged.pop(arrange):
                with suppress(NatsError):
                    await undo()

    async def flush(self) -> None:
        """Return once the server has taken in all that we sent, subscriptions included."""
        client = await self.client()
        with self.translated("flush"):
            await client.flush(int(REQUEST_SECONDS))

    @contextmanager
    def translated(self, what: str) -> Iterator[None]:
        client = self._client
        try:
            yield
        except NoRespondersError:
            raise NobodyThereError(f"NATS: nothing answers on {what}") from None
        except (NatsError, OSError) as error:
            if client and client.is_closed and client.last_error:
                cause = f"the connection was lost: {describe(client.last_error)}"
            elif isinstance(error, TimeoutError):
                # The server reports a missing permission on the side, and drops the request.
                cause, self._denied = self._denied or "no answer in time", ""
            else:
                cause = describe(error)
            raise UnavailableError(f"NATS: {what}: {cause}") from None

    async def _connect(self) -> None:
        for deadline in self._deadlines:
            if not deadline.expired():
                deadline.reschedule(0)
        if self._client:
            await hang_up(self._client)
        client = await self._dialer.dial(self._note)
        try:
            with self.translated("subscribe"):
                for arrange in list(self._arranged):
                    undo = await arrange(client)
                    if arrange in self._arranged:
                        self._arranged[arrange] = undo
                    else:
                        await undo()
        except BaseException:
            await hang_up(client)
            raise
        before, self._client = self._client, client
        if before:
            self.on_loss("the connection to NATS broke, or NATS dropped us as too slow")

    async def _note(self, error: Exception) -> None:
        if isinstance(error, SlowConsumerError):
            self.on_loss("they came faster than we could take them")
        elif type(error) is NatsError:  # nats-py has a subclass for all but a missing permission.
            self._denied = str(error).removeprefix("nats: ")
