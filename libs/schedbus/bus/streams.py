"""State streams as a whole: making, inspecting and deleting them, and single messages in them."""

import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import Any, NamedTuple, TypeVar

import msgspec
from nats.js.api import DiscardPolicy, StorageType, StreamConfig

from schedbus.bus.connection import Bus
from schedbus.bus.jetstream import Code, JetStreamError, Reply, call, manager
from schedbus.bus.storage import Storage
from schedbus.model.errors import InputError, UnavailableError

T = TypeVar("T")

_FIRST_SAFE_CLUSTER = (2, 10, 23)
_FIRST_LEVEL_WITH_BATCHES = 2
"""The API level of NATS 2.12."""


class Identity(msgspec.Struct, rename="camel"):
    """Kept in a stream's description."""

    incarnation: str = ""
    """Tells a stream from an earlier one of the same name, whose sequences mean nothing to it."""
    cluster_uid: str = ""


class _State(msgspec.Struct):
    messages: int
    last_seq: int
    bytes: int = 0
    first_seq: int = 0
    first_ts: datetime | None = None


class StreamInfo(msgspec.Struct):
    """nats-py's own has no `ts`, and drops the options that it does not know."""

    config: dict[str, Any]
    state: _State
    created: datetime | None = None
    ts: datetime | None = None
    """The server's clock. NATS before 2.10 does not send it."""

    @property
    def identity(self) -> Identity:
        try:
            return msgspec.json.decode(self.config.get("description", ""), type=Identity)
        except ValueError:
            return Identity()


class _Streams(msgspec.Struct):
    streams: list[StreamInfo] | None = None


class Stored(NamedTuple):
    subject: str
    sequence: int
    time: datetime
    data: bytes


async def list_streams(bus: Bus, subject: str) -> dict[str, StreamInfo]:
    found = await call(bus, "STREAM.LIST", {"subject": subject}, _Streams)
    return {info.config["name"]: info for info in found.streams or ()}


async def streams_of(bus: Bus) -> dict[str, StreamInfo]:
    """The cluster's state streams, by kind."""
    prefix = bus.subjects.stream("")
    names = (await list_streams(bus, bus.subjects.within(">"))).items()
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


class NamedStream:
    def __init__(self, bus: Bus, name: str) -> None:
        self.bus = bus
        self.name = name

    async def info(self) -> StreamInfo | None:
        with _unless(Code.NO_STREAM):
            return await call(self.bus, f"STREAM.INFO.{self.name}", {}, StreamInfo)
        return None

    async def existing(self) -> StreamInfo:
        if (info := await self.info()) is None:
            raise UnavailableError(f"NATS: {self.name} is gone")
        return info

    async def delete(self) -> None:
        with _unless(Code.NO_STREAM):
            async with manager(self.bus, f"deleting {self.name}") as streams:
                await streams.delete_stream(self.name)

    async def add_consumer(self, config: Mapping[str, object], reply: type[T]) -> T:
        """A consumer has one copy, unless the account has no tier for that."""

        async def create(replicas: int) -> T:
            body = {"stream_name": self.name, "config": {**config, "num_replicas": replicas}}
            return await call(self.bus, f"CONSUMER.CREATE.{self.name}", body, reply)

        with _unless(Code.NO_TIER):
            return await create(1)
        return await create((await self.existing()).config["num_replicas"])


class Stream(NamedStream):
    """The last event of each object of one kind, and that kind's marker."""

    def __init__(self, bus: Bus, kind: str, storage: Storage | None = None) -> None:
        """`storage` matters only to `ensure`."""
        super().__init__(bus, bus.subjects.stream(kind))
        self.kind = kind
        self.marker_subject = bus.subjects.marker(kind)
        self._everything = bus.subjects.within(f"{kind}.>")
        self._storage = storage or Storage()

    async def ensure(self, cluster_uid: str, replicas: int) -> StreamInfo:
        """Make the stream if there is none. Refuses a name that is bound to another cluster."""
        client = await self.bus.client()
        # A leaf node's version says nothing about the servers that hold the streams.
        if replicas > 1 and self.bus.domain in ("", client.domain):
            version = client.connected_server_version
            check_replication(f"{version.major}.{version.minor}.{version.patch}")
        found = await streams_of(self.bus)
        for other in found.values():
            check_cluster(self.bus.cluster, other.identity.cluster_uid, cluster_uid)
        for kind in self._storage.ahead_of(self.kind):
            if kind not in found and self.kind not in found:
                await Stream(self.bus, kind, self._storage)._create(cluster_uid, replicas)
        info = await self.info() or await self._create(cluster_uid, replicas)
        check_cluster(self.bus.cluster, info.identity.cluster_uid, cluster_uid)
        config = info.config | self._wanted(replicas)
        if not info.identity.incarnation:
            config["description"] = _new_description(cluster_uid)
        if int(config.get("metadata", {}).get("_nats.level", 0)) >= _FIRST_LEVEL_WITH_BATCHES:
            config["allow_atomic"] = True
        if config == info.config:
            return info
        if 0 < config["max_bytes"] < info.state.bytes:  # NATS would drop objects to make it so.
            raise UnavailableError(
                f"NATS: {self.name} holds {info.state.bytes} bytes, which is more than "
                f"--stream-max-bytes gives {self.kind}"
            )
        return await call(self.bus, f"STREAM.UPDATE.{self.name}", config, StreamInfo)

    async def last(self, subject: str) -> Stored | None:
        return await self._get(subject=subject)

    async def remove(self, sequence: int) -> None:
        """A message that a newer one has replaced is gone already, which is fine."""
        with _unless(Code.NO_SEQUENCE, Code.NOT_DELETED):
            body = {"seq": sequence, "no_erase": True}
            await call(self.bus, f"STREAM.MSG.DELETE.{self.name}", body, Reply)

    def _wanted(self, replicas: int) -> dict[str, Any]:
        wanted = {
            "subjects": [self._everything],
            "max_msgs_per_subject": 1,
            "num_replicas": replicas,
        }
        if max_bytes := self._storage.max_bytes(self.kind):
            # A full stream must refuse a new message. By default it drops the oldest object.
            wanted |= {"max_bytes": max_bytes, "discard": DiscardPolicy.NEW}
        return wanted

    async def _create(self, cluster_uid: str, replicas: int) -> StreamInfo:
        # Through a leaf node the version is only a guess, which `ensure` corrects if it is low.
        version = (await self.bus.client()).connected_server_version
        config = StreamConfig(
            name=self.name,
            description=_new_description(cluster_uid),
            storage=StorageType.FILE,
            duplicate_window=1,  # Message ids only chain publishes, so a second is long enough.
            allow_atomic=(version.major or 0, version.minor or 0) >= (2, 12) or None,
            **self._wanted(replicas),
        )
        async with self._storage.creating:
            if info := await self.info():
                return info
            try:
                async with manager(self.bus, f"creating {self.name}") as streams:
                    await streams.add_stream(config)
            except JetStreamError:
                # If another replica was quicker, NATS may blame the name or one of its limits.
                if await self.info() is None:
                    raise
            return await self.existing()

    async def _get(self, **which: Any) -> Stored | None:
        with _unless(Code.NO_MESSAGE):
            async with manager(self.bus, f"reading {self.name}") as streams:
                found = await streams.get_msg(self.name, **which)
            fields = found.subject, found.seq, found.time, found.data or b""
            return msgspec.convert(fields, Stored)
        return None


def _new_description(cluster_uid: str) -> str:
    return msgspec.json.encode(Identity(secrets.token_hex(8), cluster_uid)).decode()


@contextmanager
def _unless(*codes: Code) -> Iterator[None]:
    """Leave the block without an error if JetStream refuses with one of these codes."""
    try:
        yield
    except JetStreamError as error:
        if error.code not in codes:
            raise
