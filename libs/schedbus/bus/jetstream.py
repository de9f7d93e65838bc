"""Requests to JetStream, and what its refusals mean to whoever runs schedbus."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from enum import IntEnum
from typing import TypeVar

import msgspec
from nats.js.errors import APIError
from nats.js.manager import JetStreamManager

from schedbus.bus.connection import REQUEST_SECONDS, Bus, NobodyThereError
from schedbus.model.errors import InputError, SchedbusError, UnavailableError

T = TypeVar("T")


class Code(IntEnum):
    """The `err_code` of a refusal."""

    ACCOUNT_FULL = 10002
    INSUFFICIENT_RESOURCES = 10023
    TOO_MANY_CONSUMERS = 10026
    TOO_MANY_STREAMS = 10027
    NO_MESSAGE = 10037
    NO_SEQUENCE = 10043
    INSUFFICIENT_STORAGE = 10047
    NOT_DELETED = 10057
    NO_STREAM = 10059
    NOT_CLUSTERED = 10074
    MAX_BYTES_REQUIRED = 10113
    NO_TIER = 10120
    MAX_BYTES_TOO_HIGH = 10122


_ADVICE: dict[int, str] = {
    Code.ACCOUNT_FULL: "raise the account's storage limit, or lower --stream-max-bytes",
    Code.INSUFFICIENT_RESOURCES: "give JetStream more storage, or lower --stream-max-bytes",
    Code.INSUFFICIENT_STORAGE: "raise JetStream's storage limit, or lower --stream-max-bytes",
    Code.TOO_MANY_CONSUMERS: "each reader of a kind needs one, so raise the account's limit",
    Code.TOO_MANY_STREAMS: "each kind needs one, so raise the account's limit or shorten --kinds",
    Code.MAX_BYTES_REQUIRED: "set --stream-max-bytes",
    Code.MAX_BYTES_TOO_HIGH: "lower --stream-max-bytes",
    Code.NO_TIER: "set --stream-replicas to a tier that the account has, such as 3 for R3",
}


class Failure(msgspec.Struct):
    err_code: int = 0
    description: str = ""


class Reply(msgspec.Struct):
    error: Failure | None = None


class JetStreamError(UnavailableError):
    """JetStream answered, and refused."""

    def __init__(self, what: str, error: Failure) -> None:
        advice = _ADVICE.get(error.err_code)
        super().__init__(": ".join(filter(None, ("NATS", what, error.description, advice))))
        self.code = error.err_code


@asynccontextmanager
async def manager(bus: Bus, what: str) -> AsyncIterator[JetStreamManager]:
    """nats-py's stream management, with our errors."""
    client = await bus.client()
    with bus.translated(what):
        try:
            async with bus.deadline(None):
                yield client.jsm(prefix=bus.jetstream_prefix, timeout=REQUEST_SECONDS)
        except APIError as error:
            if error.err_code is None:
                raise _silence(bus) from None
            raise _refusal(what, Failure(error.err_code, error.description or "")) from None


async def call(bus: Bus, method: str, body: object, reply: type[T]) -> T:
    """One request, for where nats-py's own leaves out a field that we send or read."""
    try:
        message = await bus.request(f"{bus.jetstream_prefix}.{method}", msgspec.json.encode(body))
    except NobodyThereError:
        raise _silence(bus) from None
    if error := msgspec.json.decode(message.data, type=Reply).error:
        raise _refusal(method, error)
    return msgspec.json.decode(message.data, type=reply)


def _refusal(what: str, error: Failure) -> SchedbusError:
    if error.err_code == Code.NOT_CLUSTERED:
        return InputError("--stream-replicas: this NATS server is not part of a cluster")
    return JetStreamError(what, error)


def _silence(bus: Bus) -> UnavailableError:
    if bus.domain:
        return UnavailableError(
            f"NATS: JetStream does not answer in the domain {bus.domain!r}; check --nats-domain, "
            "and that the leaf node is connected"
        )
    return UnavailableError(
        "NATS: JetStream does not answer; is it enabled? Behind a leaf node, set --nats-domain"
    )
