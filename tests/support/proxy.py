"""A reverse proxy before the real API server, which records requests and injects faults."""

import asyncio
import contextlib
import json
import re
import socket
import ssl
import struct
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from http import HTTPStatus

import aiohttp
from aiohttp import web
from yarl import URL

from schedbus_sandbox.credentials import write_kubeconfig
from schedbus_sandbox.ports import LOOPBACK, Port


@dataclass
class Request:
    """A request as it arrived. `status` is what the client was answered, once it was."""

    method: str
    path: str
    query: dict
    headers: dict
    body: bytes
    time: float = field(default_factory=time.monotonic)
    status: int | None = None

    @property
    def watch(self):
        return self.query.get("watch", "").lower() in ("1", "true")

    @property
    def full_list(self):
        """Whether it asks for a list of whole objects, or a page of one."""
        return "limit" in self.query and "PartialObjectMetadata" not in self.headers["accept"]

    @property
    def probe(self):
        return "limit" in self.query and not self.full_list

    @property
    def token(self):
        return self.headers.get("authorization", "").rpartition(" ")[2]

    @property
    def json(self):
        return json.loads(self.body)


@dataclass(eq=False)
class Rule:
    """What to do to the requests that match. The first matching rule alone applies."""

    # Which requests: None matches any.
    method: str | None = None
    path: str = ""  # A regular expression, searched for in the path.
    watch: bool | None = None
    when: Callable | None = None  # Given the Request.
    times: int | None = None

    # What happens, after `delay` seconds and once `gate` is set. With no fault, it is forwarded.
    delay: float = 0
    gate: asyncio.Event | None = None
    status: int | None = None
    message: str = "refused by the test's proxy"
    page: str | None = None  # The body that goes with `status`, in place of a Status.
    retry_after: int | None = None
    reset: bool = False
    silent: bool = False  # Never answers and never closes.
    lose_reply: bool = False  # The API server acts on it, and the connection is reset.
    inject: dict | bytes | None = None  # A watch begins with this line.
    cut_after: int | None = None  # A watch passes this many lines, half of the next, and breaks.
    swallow: bool = False  # A watch passes nothing, and closes cleanly when the API server's does.

    hits: int = 0

    def matches(self, request):
        return (
            (self.times is None or self.hits < self.times)
            and self.method in (None, request.method)
            and re.search(self.path, request.path)
            and self.watch in (None, request.watch)
            and (self.when is None or self.when(request))
        )


class Watch:
    """A watch in progress, which a test can disturb."""

    def __init__(self, request, response, transport):
        self.request = request
        self._response = response
        self._transport = transport
        self._silent = self._swallowing = False

    async def inject(self, line):
        """Send a line of our own: an event as a dict, or raw bytes."""
        raw = line if isinstance(line, bytes) else json.dumps(line).encode()
        await self._response.write(raw.rstrip(b"\n") + b"\n")

    async def cut(self, fragment=b'{"type":"MODIFIED","object":{"meta'):
        """Break the connection in the middle of a line."""
        await self._response.write(fragment)
        self._transport.close()

    def reset(self):
        _reset(self._transport)

    def silence(self):
        """Pass nothing more, and never close."""
        self._silent = True

    def swallow(self):
        """Pass nothing more, and close on time."""
        self._swallowing = True

    async def relay(self, content, cut_after):
        passed, rest = 0, b""
        async for chunk in content.iter_any():
            *lines, rest = (rest + chunk).split(b"\n")
            for line in lines:
                if self._silent or self._swallowing:
                    break
                if passed == cut_after:
                    return await self.cut(line[: len(line) // 2])
                await self._response.write(line + b"\n")
                passed += 1
        if self._silent:
            await asyncio.Future()
        return None


class Proxy:
    """Use as `async with Proxy(plane, folder) as proxy`, and point a client at `kubeconfig`.

    Bearer tokens pass through to the API server. Once `tokens` is a set, the proxy judges them
    itself: one in the set acts as the administrator, and any other gets a 401.
    """

    def __init__(self, plane, folder):
        self.requests = []
        self.rules = []
        self.watches = []
        self.tokens = None
        self._apiserver = plane.apiserver
        self._port = Port()
        self.url = f"https://{LOOPBACK}:{self._port.number}"
        self.kubeconfig = self.write_kubeconfig(folder / "proxy.kubeconfig", {"token": plane.token})

    def write_kubeconfig(self, path, user):
        return write_kubeconfig(path, server=self.url, ca=self._apiserver.authority.cert, user=user)

    def add(self, method=None, path="", **rule):
        """Add a `Rule` and return it. To lift it, remove it from `rules`."""
        self.rules.append(Rule(method, path, **rule))
        return self.rules[-1]

    def seen(self, method=None, path="", *, watch=None):
        """The recorded requests that match."""
        return list(filter(Rule(method, path, watch).matches, self.requests))

    @property
    def writes(self):
        return [request for request in self.requests if request.method != "GET"]

    def open_watches(self, path=""):
        return [watch for watch in self.watches if re.search(path, watch.request.path)]

    async def __aenter__(self):
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=self._apiserver.authority.client_context(), limit=0),
            timeout=aiohttp.ClientTimeout(),
        )
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(self._apiserver.identity.cert, self._apiserver.identity.key)
        server = web.Server(self._handle, handler_cancellation=True, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, LOOPBACK, self._port.number, ssl_context=tls).start()
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()
        await self._session.close()

    async def _handle(self, raw):
        headers = {name.lower(): value for name, value in raw.headers.items()}
        request = Request(raw.method, raw.path, dict(raw.query), headers, await raw.content.read())
        self.requests.append(request)
        if self.tokens is not None and request.token not in self.tokens:
            return _refuse(request, Rule(status=401, message="Unauthorized"))
        rule = next((rule for rule in self.rules if rule.matches(request)), Rule())
        rule.hits += 1
        await asyncio.sleep(rule.delay)
        if rule.gate:
            await rule.gate.wait()
        if rule.silent:
            await asyncio.Future()
        if rule.status:
            return _refuse(request, rule)
        if not rule.reset:
            # An API server that is away, or a client that left, ends as a broken connection.
            with contextlib.suppress(aiohttp.ClientError, ConnectionError):
                if (response := await self._forward(raw, request, rule)) is not None:
                    return response
        _reset(raw.transport)
        raise asyncio.CancelledError

    async def _forward(self, raw, request, rule):
        passed = ("accept", "authorization", "content-type", "user-agent")
        headers = {name: value for name, value in request.headers.items() if name in passed}
        if self.tokens is not None:
            headers["authorization"] = f"Bearer {self._apiserver.token}"
        url = URL(self._apiserver.url + raw.raw_path, encoded=True)
        async with self._session.request(
            request.method, url, headers=headers, data=request.body or None
        ) as answer:
            if rule.lose_reply:
                await answer.read()
                return None
            request.status = answer.status
            kept = {
                h: answer.headers[h] for h in ("Content-Type", "Retry-After") if h in answer.headers
            }
            if not request.watch or answer.status != 200:
                return web.Response(status=answer.status, headers=kept, body=await answer.read())
            response = web.StreamResponse(headers=kept)
            await response.prepare(raw)
            watch = Watch(request, response, raw.transport)
            self.watches.append(watch)
            try:
                if rule.swallow:
                    watch.swallow()
                if rule.inject is not None:
                    await watch.inject(rule.inject)
                await watch.relay(answer.content, rule.cut_after)
            finally:
                self.watches.remove(watch)
            return response


def failure(code, message):
    """A Status as the API server writes it, for a reply or for a watch's ERROR event."""
    special = {410: "Expired", 422: "Invalid", 500: "InternalError", 504: "Timeout"}
    return {
        "apiVersion": "v1",
        "kind": "Status",
        "metadata": {},
        "status": "Failure",
        "code": code,
        "reason": special.get(code, HTTPStatus(code).phrase.replace(" ", "")),
        "message": message,
    }


def _refuse(request, rule):
    request.status = rule.status
    headers = {} if rule.retry_after is None else {"Retry-After": str(rule.retry_after)}
    if rule.page is not None:
        return web.Response(text=rule.page, status=rule.status, headers=headers)
    return web.json_response(
        failure(rule.status, rule.message), status=rule.status, headers=headers
    )


def _reset(transport):
    if transport is not None and not transport.is_closing():
        no_linger = struct.pack("ii", 1, 0)
        transport.get_extra_info("socket").setsockopt(
            socket.SOL_SOCKET, socket.SO_LINGER, no_linger
        )
        transport.abort()
