"""All that `top` knows, kept current over NATS alone."""

import asyncio
import time
from collections import deque
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import NoReturn, get_args

import msgspec
from msgspec.structs import replace

from schedbus.bus.connection import Handler, Undo
from schedbus.bus.subjects import WAITING_WORK
from schedbus.client import Client
from schedbus.kinds import NODE, NODEMETRIC
from schedbus.model.answers import NodeSummary
from schedbus.model.errors import UNREADABLE, SchedbusError, describe
from schedbus.model.events import Capacity, Event, EventType, Outcome
from schedbus.model.node import Node
from schedbus.model.status import Status
from schedbus.model.summaries import summarise
from schedbus.model.zones import NodeTopology
from schedbus.runtime.tasks import run_all, wait
from schedbus_cli import live
from schedbus_cli.top.banner import Link, node_state
from schedbus_cli.top.work import WorkFeed

EVENTS_KEPT = 500
GAP = ""
"""In `Feed.events`, the subject of an entry that says why some may be missing."""
_POLL_SECONDS = 1.0
_RELIST_SECONDS = 30.0
_CACHE_LAG_SECONDS = 5.0

_decode_capacity = msgspec.json.Decoder(Capacity).decode


@dataclass
class Detail:
    name: str
    node: NodeSummary | None = None
    topology: NodeTopology | str = ""
    """Or why there is none."""
    problem: str = ""


class Feed:
    """A list of the nodes, with live messages on top. Those can be lost, so it lists again."""

    def __init__(self, client: Client) -> None:
        self.cluster = client.bus.cluster
        self.nodes: dict[str, NodeSummary] = {}
        self.version = 0
        """Moves whenever `nodes` does."""
        self.events: deque[tuple[str, bytes]] = deque(maxlen=EVENTS_KEPT)
        """The newest first, and not decoded: on a busy cluster few are ever looked at."""
        self.hears_nodemetrics = False
        """Each node reports one every minute, which would drown the other events."""
        self.work = WorkFeed(client)
        self.status: Status | None = None
        self.detail: Detail | None = None
        self._client = client
        self._problem = ""
        self._live_at: float | None = None
        self._list_at: float | None = None
        """When to list again. None from a break until the next list."""
        self._connections = 0
        self._recent: dict[tuple[type, str], tuple[float, Capacity | Event[Node]]] = {}
        self._opened = asyncio.Event()

    @property
    def link(self) -> Link:
        age = None if self._live_at is None else time.monotonic() - self._live_at
        listed = self._list_at is not None
        return Link(self._client.bus.connected, self._problem, self.status, listed, age)

    def open(self, name: str | None) -> None:
        """Keep `detail` current for this node, or for none."""
        self.detail = Detail(name) if name else None
        self._opened.set()

    async def run(self) -> None:
        bus = self._client.bus
        bus.on_loss = self._note_gap
        # Never `>`: a subscriber to `query.*` would hide the fact that no cache answers.
        handlers: dict[str, Handler] = {
            f"*.{how}.>": self._hear_event for how in get_args(EventType)
        }
        handlers |= {"capacity.*": self._hear_capacity, "reconcile.>": self._hear_outcome}
        handlers[f"{WAITING_WORK}.>"] = self._log
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(bus.arrangement(self._connected))
            for subject, handler in handlers.items():
                await stack.enter_async_context(
                    bus.subscription(bus.subjects.live(subject), handler)
                )
            await run_all(self._keep_polling(), self._keep_detail(), self.work.run())

    async def _connected(self, _: object) -> Undo:
        self._connections += 1
        self._list_at = None
        self._recent.clear()
        return lambda: asyncio.sleep(0)

    def _note_gap(self, cause: str) -> None:
        self._list_at = None
        if not self.events or self.events[0][0] != GAP:
            self._log(GAP, cause.encode())

    async def _keep_polling(self) -> NoReturn:
        while True:
            try:
                await self._poll()
                self._problem = ""
            except SchedbusError as error:
                self._problem = describe(error)
                self._list_at = None
            await asyncio.sleep(_POLL_SECONDS)

    async def _poll(self) -> None:
        status = await self._client.status()
        state = node_state(status)
        if self.status is None or state != node_state(self.status):
            self._list_at = None
        self.status = status
        # Half-built totals would mislead more than old ones do.
        due = self._list_at is None or time.monotonic() > self._list_at
        if due and state in ("synced", "stale"):
            await self._list()
        if state == "synced":
            self._live_at = time.monotonic()

    async def _list(self) -> None:
        began, connection = time.monotonic(), self._connections
        listing = await self._client.nodes(allow_stale=True)
        self.nodes = {node.name: node for node in listing.items}
        self.version += 1
        # We hear of a change before the cache has it, so the list may lack the latest ones.
        limit = began - _CACHE_LAG_SECONDS
        self._recent = {key: each for key, each in self._recent.items() if each[0] > limit}
        for _, message in self._recent.values():
            self._apply(message)
        if connection == self._connections:
            # After a break it may also lack changes that we never heard of, so look again soon.
            pause = _CACHE_LAG_SECONDS if self._list_at is None else _RELIST_SECONDS
            self._list_at = began + pause

    async def _keep_detail(self) -> NoReturn:
        while True:
            if detail := self.detail:
                await self._fill(detail)
            await wait(self._opened, _POLL_SECONDS)

    async def _fill(self, detail: Detail) -> None:
        try:
            nodes = await self._client.nodes(detail.name, pods=True, allow_stale=True)
        except SchedbusError as error:
            detail.problem = describe(error)
            return
        try:
            zones = await self._client.topology(detail.name)
            detail.topology = zones.items[0]
        except SchedbusError as error:
            detail.topology = describe(error)
        detail.node, detail.problem = nodes.items[0], ""

    def _hear_event(self, subject: str, data: bytes) -> None:
        if (kind := subject.split(".", 3)[2]) == NODE.name:
            try:
                self._take(NODE.decode_event(data))
            except UNREADABLE:
                return
        if kind != NODEMETRIC.name or self.hears_nodemetrics:
            self._log(subject, data)

    def _hear_capacity(self, _: str, data: bytes) -> None:
        try:
            capacity = _decode_capacity(data)
        except UNREADABLE:
            return
        self._take(capacity)

    def _hear_outcome(self, subject: str, data: bytes) -> None:
        outcome = live.decode(subject, data)
        if isinstance(outcome, Outcome) and (outcome.actions or outcome.error):
            self._log(subject, data)

    def _log(self, subject: str, data: bytes) -> None:
        self.events.appendleft((subject, data))

    def _take(self, message: Capacity | Event[Node]) -> None:
        self._recent[type(message), message.name] = time.monotonic(), message
        if self.version:  # Before the first list, a few nodes would pass for the whole cluster.
            self._apply(message)

    def _apply(self, message: Capacity | Event[Node]) -> None:
        name = message.name
        known = self.nodes.get(name)
        if isinstance(message, Capacity):
            if known:
                self.nodes[name] = replace(
                    known, requested=message.requested, devices=message.devices
                )
        elif message.gone:
            self.nodes.pop(name, None)
        else:
            node = self.nodes[name] = summarise(message.object, None, None)
            _, totals = self._recent.get((Capacity, name), (0, known))
            if isinstance(totals, Capacity | NodeSummary):
                node.requested, node.devices = totals.requested, totals.devices
        self.version += 1
