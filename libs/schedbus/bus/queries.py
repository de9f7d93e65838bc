"""Request and reply: both ends of `query.*`, which is a NATS micro service."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial

import msgspec
from nats import micro
from nats.aio.client import Client
from nats.errors import Error as NatsError
from nats.errors import NoRespondersError
from nats.micro.request import Request

from schedbus.bus.askers import PRESENCE_HEADER, TIMEOUT_HEADER, Asker
from schedbus.bus.connection import Bus, NobodyThereError, Undo
from schedbus.bus.protocol import SturdyClient
from schedbus.bus.subjects import may_reply_to
from schedbus.bus.turns import Turns
from schedbus.model.answers import Refusal
from schedbus.model.errors import InputError, NotReadyError, SchedbusError, UnavailableError
from schedbus.runtime.tasks import stop
from schedbus.runtime.version import VERSION

_ASK_AGAIN_SECONDS = 2.0
_PROBE_SECONDS = 0.5
_HEADER_ROOM = 256
_ANSWERED_BY_ANY_RELEASE = ("status", "nodes", "topology", "estimate")
_ERRORS = {400: InputError, 503: NotReadyError}


@dataclass(frozen=True)
class Endpoint:
    answer: Callable[[bytes, int], Awaitable[bytes | Refusal]]
    """Takes a query and the most bytes that a reply may have.

    It is cancelled at the query's deadline, or once the asker has left.
    """
    turn_seconds: float = 0.05
    """How long one query may keep the endpoint's next one from starting."""


@asynccontextmanager
async def answering(bus: Bus, endpoints: Mapping[str, Endpoint]) -> AsyncIterator[None]:
    """Answer queries, in turn with the other replicas, for the length of the block."""
    under_way: set[asyncio.Task[None]] = set()

    async def begin(client: Client, endpoint: Endpoint, turns: Turns, request: Request) -> None:
        if may_reply_to(request._msg.reply):
            task = asyncio.create_task(_serve(client, endpoint, turns, request))
            under_way.add(task)
            task.add_done_callback(under_way.discard)

    async def arrange(client: Client) -> Undo:
        service = await micro.add_service(
            client, name="schedbus", version=VERSION, metadata={"cluster": bus.cluster}
        )
        for name, endpoint in endpoints.items():
            handler = partial(begin, client, endpoint, Turns(endpoint.turn_seconds))
            await service.add_endpoint(name=name, subject=bus.subjects.query(name), handler=handler)
        return service.stop

    try:
        async with bus.arrangement(arrange):
            yield
    finally:
        await stop(*under_way)


async def _serve(client: Client, endpoint: Endpoint, turns: Turns, request: Request) -> None:
    """The work is cancelled at the deadline, or once the asker has left."""
    asker, loop = Asker.of(request._msg.reply, request.headers or {}), asyncio.get_running_loop()
    ends_at, has_left = loop.time() + asker.seconds, False
    watching: list[asyncio.Task[None]] = []

    async def watch() -> None:
        nonlocal has_left
        deadline.reschedule(ends_at)
        await _departure(client, asker)
        if has_left := not deadline.expired():
            deadline.reschedule(0)

    # Most queries end long before this, and so cost one timer and no second task.
    timer = loop.call_later(
        min(_PROBE_SECONDS, asker.seconds), lambda: watching.append(asyncio.create_task(watch()))
    )
    try:
        async with asyncio.timeout(None) as deadline:
            try:
                async with turns.take(asker.name, len(request.data)):
                    answer = await endpoint.answer(request.data, client.max_payload)
                    await _reply(client, request, answer)
            finally:
                timer.cancel()
                await stop(*watching)
    except TimeoutError:
        late = f"no answer within the deadline of {asker.seconds:g} s"
        cause = "the asker seems to have left" if has_left else late
        await _reply(client, request, Refusal(code=503, error=cause))
    except NotReadyError as error:
        await _reply(client, request, Refusal(code=503, error=str(error)))


async def _departure(client: Client, asker: Asker) -> None:
    """Return once no answer could reach the asker. It need not respond: NATS says who listens."""
    while client.is_connected:
        if asker.presence:
            try:
                await client.request(asker.presence, b"", _PROBE_SECONDS)
            except NoRespondersError:
                return
            except NatsError:
                pass  # A timeout is the usual outcome.
        await asyncio.sleep(_PROBE_SECONDS)


async def _reply(client: Client, request: Request, answer: bytes | Refusal) -> None:
    if isinstance(answer, bytes) and len(answer) > (max_bytes := client.max_payload):
        error = f"the answer has {len(answer)} bytes, and NATS carries {max_bytes}: ask for less"
        answer = Refusal(code=400, error=error)
    # Without a connection there is nobody to tell.
    with suppress(NatsError):
        if isinstance(answer, Refusal):
            await request.respond_error(str(answer.code), answer.error, msgspec.json.encode(answer))
        else:
            await request.respond(answer)
        if isinstance(client, SturdyClient):
            client.write_now()


async def ask(bus: Bus, name: str, query: object, timeout: float) -> bytes:
    """The answer's JSON. A frozen replica swallows its share, so a slow query is sent again."""
    subject, payload = bus.subjects.query(name), msgspec.json.encode(query)
    client = await bus.client()
    if len(payload) > (limit := client.max_payload - _HEADER_ROOM):
        raise InputError(f"the query has {len(payload)} bytes, and NATS carries {limit}")
    deadline = time.monotonic() + timeout
    with bus.translated("subscribe"):
        presence = await client.subscribe(client.new_inbox())
    attempts: list[asyncio.Task[bytes]] = []
    try:
        while True:
            left = max(deadline - time.monotonic(), 0)
            # A little more than we wait, so that our own timeout is always the one to end it.
            headers = {TIMEOUT_HEADER: f"{left + 1:.3f}", PRESENCE_HEADER: presence.subject}
            attempts.append(asyncio.create_task(_ask_once(bus, subject, payload, left, headers)))
            done, _ = await asyncio.wait(
                attempts, timeout=_ASK_AGAIN_SECONDS, return_when=asyncio.FIRST_COMPLETED
            )
            if done:
                return done.pop().result()
    finally:
        with suppress(NatsError):
            await presence.unsubscribe()
        await stop(*attempts)


async def _ask_once(
    bus: Bus, subject: str, payload: bytes, timeout: float, headers: dict[str, str]
) -> bytes:
    try:
        reply = await bus.request(subject, payload, timeout, headers)
    except NobodyThereError:
        is_new = subject.rpartition(".")[2] not in _ANSWERED_BY_ANY_RELEASE
        which = ", or only one that is too old for this query" if is_new else ""
        raise UnavailableError(f"no cache is running for cluster {bus.cluster!r}{which}") from None
    if not reply.headers or "Nats-Service-Error-Code" not in reply.headers:
        return reply.data
    try:
        refusal = msgspec.json.decode(reply.data, type=Refusal)
    except ValueError:
        refusal = Refusal(code=500, error=reply.headers.get("Nats-Service-Error", ""))
    raise _ERRORS.get(refusal.code, SchedbusError)(refusal.error)
