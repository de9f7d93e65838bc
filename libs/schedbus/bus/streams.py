"""State streams as a whole: making, inspecting and deleting them, and single messages in them."""

import base64
import re
import secrets
from datetime import datetime
from typing import Any, NamedTuple, TypeVar

import msgspec
from nats.aio.client import Client

from schedbus.bus.connection import Bus, NobodyThereError
from schedbus.model.errors import InputError, UnavailableError

T = TypeVar("T")

_NO_STREAM = {10059}
_NO_MESSAGE = {10037}
_NOT_DELETED = {10043, 10057}
_NOT_CLUSTERED = 10074
_FIRST_SAFE_CLUSTER = (2, 10, 23)


class JetStreamError(UnavailableError):
    """JetStream answered, and refused."""

    def __init__(self, what: str, error: "Failure") -> None:
        super().__init__(f"NATS: {what}: {error.description}")
        self.code = error.err_code


class Failure(msgspec.Struct):
    err_code: int = 0
    description: str = ""


class Reply(msgspec.Struct):
    error: Failure | None = None


class Identity(msgspec.Struct, rename="camel"):
    """Kept in a stream's description."""

    incarnation: str = ""
    """Tells a stream from an earlier one of the same name, whose sequences mean nothing to it."""
    cluster_uid: str = ""


class _State(msgspec.Struct):
    messages: int
    last_seq: int


class StreamInfo(msgspec.Struct):
    config: dict[str, Any]
    state: _State
    ts: datetime | None = None
    """The server's clock as it answered. NATS 2.9 leaves it out."""

    @property
    def identity(self) -> Identity:
        try:
            return msgspec.json.decode(self.config.get("description", ""), type=Identity)
        except ValueError:
            return Identity()


class _Streams(msgspec.Struct):
    streams: list[StreamInfo] | None = None


class _Message(msgspec.Struct):
    subject: str
    seq: int
    time: datetime
    data: str = ""


class _Found(msgspec.Struct):
    message: _Message


class Stored(NamedTuple):
    subject: str
    sequence: int
    time: datetime
    data: bytes


async def call(bus: Bus, method: str, body: object, reply: type[T]) -> T:
    """One request to the JetStream API."""
    try:
        message = await bus.request(f"$JS.API.{method}", msgspec.json.encode(body))
    except NobodyThereError:
        raise UnavailableError("NATS: JetStream does not answer; is it enabled?") from None
    if error := msgspec.json.decode(message.data, type=Reply).error:
        if error.err_code == _NOT_CLUSTERED:
            raise InputError("--stream-replicas: this NATS server is not part of a cluster")
        raise JetStreamError(method, error)
    return msgspec.json.decode(message.data, type=reply)


async def streams_of(bus: Bus) -> dict[str, StreamInfo]:
    """The cluster's state streams, by kind."""
    found = await call(bus, "STREAM.LIST", {"subject": bus.subjects.within(">")}, _Streams)
    prefix = bus.subjects.stream("")
    names = ((info.config["name"], info) for info in found.streams or ())
    return {name.removeprefix(prefix): info for name, info in names if name.startswith(prefix)}


def check_cluster(name: str, bound_to: str, ours: str) -> None:
    if bound_to and bound_to != ours:
        raise InputError(
            f"--cluster-name: {name!r} belongs to another cluster, whose kube-system has UID "
            f"{bound_to}. Choose another name, or free this one with `schedbus reset`"
        )


def check_replication(server_version: str) -> None:
    if tuple(map(int, re.findall("[0-9]+", server_version)[:3])) < _FIRST_SAFE_CLUSTER:
        raise InputError(
            f"--stream-replicas: NATS {server_version} is too old for replicated streams; before "
            "2.10.23 the copies can disagree about a conditional publish"
        )


def has_batches(client: Client) -> bool:
    version = client.connected_server_version
    return (version.major or 0, version.minor or 0) >= (2, 12)


class Stream:
    """The last event of each object of one kind, and that kind's marker."""

    def __init__(self, bus: Bus, kind: str) -> None:
        self.bus = bus
        self.kind = kind
        self.name = bus.subjects.stream(kind)
        self.marker_subject = bus.subjects.marker(kind)
        self._everything = bus.subjects.within(f"{kind}.>")

    async def info(self) -> StreamInfo | None:
        return await self._unless(_NO_STREAM, "INFO", {}, StreamInfo)

    async def ensure(self, cluster_uid: str, replicas: int) -> StreamInfo:
        """Make the stream if there is none. Refuses a name that is bound to another cluster."""
        client = await self.bus.client()
        if replicas > 1:
            version = client.connected_server_version
            check_replication(f"{version.major}.{version.minor}.{version.patch}")
        for other in (await streams_of(self.bus)).values():
            check_cluster(self.bus.cluster, other.identity.cluster_uid, cluster_uid)
        wanted = {
            "name": self.name,
            "subjects": [self._everything],
            "max_msgs_per_subject": 1,
            "num_replicas": replicas,
            **({"allow_atomic": True} if has_batches(client) else {}),
        }
        identity = Identity(secrets.token_hex(8), cluster_uid)
        described = {"description": msgspec.json.encode(identity).decode()}
        info = await self.info()
        if info is None:
            # Message ids only chain publishes, so the server need not remember them for long.
            fresh = {"storage": "file", "duplicate_window": 10**9}
            return await self._call("CREATE", wanted | described | fresh, StreamInfo)
        check_cluster(self.bus.cluster, info.identity.cluster_uid, cluster_uid)
        config = info.config | wanted | ({} if info.identity.incarnation else described)
        return info if config == info.config else await self._call("UPDATE", config, StreamInfo)

    async def delete(self) -> None:
        await self._unless(_NO_STREAM, "DELETE", {}, Reply)

    async def last(self, subject: str) -> Stored | None:
        return await self._get({"last_by_subj": subject})

    async def first_from(self, sequence: int) -> Stored | None:
        return await self._get({"seq": sequence, "next_by_subj": self._everything})

    async def remove(self, sequence: int) -> None:
        """A message that a newer one has replaced is gone already, which is fine."""
        await self._unless(_NOT_DELETED, "MSG.DELETE", {"seq": sequence, "no_erase": True}, Reply)

    async def _get(self, which: object) -> Stored | None:
        if (found := await self._unless(_NO_MESSAGE, "MSG.GET", which, _Found)) is None:
            return None
        message = found.message
        return Stored(message.subject, message.seq, message.time, base64.b64decode(message.data))

    async def _call(self, method: str, body: object, reply: type[T]) -> T:
        return await call(self.bus, f"STREAM.{method}.{self.name}", body, reply)

    async def _unless(self, codes: set[int], method: str, body: object, reply: type[T]) -> T | None:
        try:
            return await self._call(method, body, reply)
        except JetStreamError as error:
            if error.code in codes:
                return None
            raise
