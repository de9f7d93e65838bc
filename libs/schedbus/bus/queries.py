"""Request and reply: both ends of `query.*`, which is a NATS micro service."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial

import msgspec
from nats import micro
from nats.aio.client import Client
from nats.errors import Error as NatsError
from nats.micro.request import Request

from schedbus.bus.connection import Bus, NobodyThereError, Undo
from schedbus.bus.subjects import may_reply_to
from schedbus.model.answers import Refusal
from schedbus.model.errors import InputError, NotReadyError, SchedbusError, UnavailableError
from schedbus.runtime.tasks import stop
from schedbus.runtime.version import VERSION

Endpoint = Callable[[bytes, int], Awaitable[bytes | Refusal]]
"""Takes a query and the most bytes that a reply may have."""

_ASK_AGAIN_SECONDS = 2.0
_ALONE_SECONDS = 0.005
_MAX_UNDER_WAY = 256
_ERRORS = {400: InputError, 503: NotReadyError}


@asynccontextmanager
async def answering(bus: Bus, endpoints: Mapping[str, Endpoint]) -> AsyncIterator[None]:
    """Answer queries, in turn with the other replicas, for the length of the block."""
    under_way: set[asyncio.Task[None]] = set()

    async def begin(endpoint: Endpoint, max_bytes: int, request: Request) -> None:
        if not may_reply_to(request._msg.reply):
            return
        # An endpoint's next request waits for this call, but must not wait for a slow answer.
        task = asyncio.create_task(_answer(endpoint, max_bytes, request))
        under_way.add(task)
        task.add_done_callback(under_way.discard)
        crowded = len(under_way) >= _MAX_UNDER_WAY
        await asyncio.wait([task], timeout=None if crowded else _ALONE_SECONDS)

    async def arrange(client: Client) -> Undo:
        service = await micro.add_service(
            client, name="schedbus", version=VERSION, metadata={"cluster": bus.cluster}
        )
        for name, endpoint in endpoints.items():
            handler = partial(begin, endpoint, client.max_payload)
            await service.add_endpoint(name=name, subject=bus.subjects.query(name), handler=handler)
        return service.stop

    try:
        async with bus.arrangement(arrange):
            yield
    finally:
        await stop(*under_way)


async def _answer(endpoint: Endpoint, max_bytes: int, request: Request) -> None:
    answer = await endpoint(request.data, max_bytes)
    if isinstance(answer, bytes) and len(answer) > max_bytes:
        error = f"the answer has {len(answer)} bytes, and NATS carries {max_bytes}: ask for less"
        answer = Refusal(code=400, error=error)
    # Without a connection there is nobody to tell.
    with suppress(NatsError):
        if isinstance(answer, Refusal):
            await request.respond_error(str(answer.code), answer.error, msgspec.json.encode(answer))
        else:
            await request.respond(answer)


async def ask(bus: Bus, name: str, query: object, timeout: float) -> bytes:
    """The answer's JSON. A frozen replica swallows its share, so a slow query is sent again."""
    subject, payload = bus.subjects.query(name), msgspec.json.encode(query)
    if len(payload) > (limit := (await bus.client()).max_payload):
        raise InputError(f"the query has {len(payload)} bytes, and NATS carries {limit}")
    attempts: list[asyncio.Task[bytes]] = []
    try:
        while True:
            attempts.append(asyncio.create_task(_ask_once(bus, subject, payload, timeout)))
            done, _ = await asyncio.wait(
                attempts, timeout=_ASK_AGAIN_SECONDS, return_when=asyncio.FIRST_COMPLETED
            )
            if done:
                return done.pop().result()
    finally:
        await stop(*attempts)


async def _ask_once(bus: Bus, subject: str, payload: bytes, timeout: float) -> bytes:
    try:
        reply = await bus.request(subject, payload, timeout)
    except NobodyThereError:
        raise UnavailableError(f"no cache is running for cluster {bus.cluster!r}") from None
    if not reply.headers or "Nats-Service-Error-Code" not in reply.headers:
        return reply.data
    try:
        refusal = msgspec.json.decode(reply.data, type=Refusal)
    except ValueError:
        refusal = Refusal(code=500, error=reply.headers.get("Nats-Service-Error", ""))
    raise _ERRORS.get(refusal.code, SchedbusError)(refusal.error)
