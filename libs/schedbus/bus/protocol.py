"""nats-py's client, mended where a server's limits or another user's message would break it.

NATS passes on a subject and headers as they were sent, so anyone who may ask a query chooses
bytes that we must read.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from nats.aio.client import Client
from nats.errors import MaxPayloadError, ProtocolError
from nats.protocol.parser import AWAITING_CONTROL_LINE, Parser

_MESSAGE_LINE = re.compile(rb"H?MSG [^\n]* ([0-9]+)\r\n")
"""The last number is the size of what follows, whatever the subjects before it hold."""

Outgoing = tuple[str, bytes] | tuple[str, bytes, str, dict[str, str]]
"""A subject and a payload, and perhaps a reply subject and headers."""


class SturdyClient(Client):
    """Drops a message that it cannot read, and knows its account's `max_payload`."""

    def __init__(self) -> None:
        super().__init__()
        self._ps = _SkippingParser(self)

    @property
    def domain(self) -> str:
        """The JetStream domain of the server that we are connected to."""
        return str(self._server_info.get("domain", ""))

    async def publish_many(self, messages: Sequence[Outgoing]) -> None:
        """As `publish` for each, in a quarter of the time. Headers are sent unchecked."""
        if messages:
            await self._send_command(b"".join([self._framed(*each) for each in messages[:-1]]))
            await self.publish(*messages[-1])  # It checks the connection, and has all written.

    def write_now(self) -> None:
        """Send what has been published, without waiting for the turn of nats-py's own task."""
        if self._pending and self._transport and self.is_connected:
            with suppress(RuntimeError):  # The socket has just closed, as the reader will find.
                self._transport.writelines(self._pending)
            self._pending, self._pending_data_size = [], 0

    def _framed(
        self, subject: str, payload: bytes, reply: str = "", headers: dict[str, str] | None = None
    ) -> bytes:
        if (size := len(payload)) > self._max_payload:
            raise MaxPayloadError
        if not headers:
            return b"PUB %b %b %d\r\n%b\r\n" % (subject.encode(), reply.encode(), size, payload)
        lines = "".join([f"{name}: {value}\r\n" for name, value in headers.items()])
        head = f"NATS/1.0\r\n{lines}\r\n".encode()
        start = f"HPUB {subject} {reply} {len(head)} {len(head) + size}\r\n".encode()
        return b"".join((start, head, payload, b"\r\n"))

    async def _process_op_err(self, e: Exception) -> None:
        # Closing would write these to the dead socket. uvloop raises, and the rest is left undone.
        self._pending, self._pending_data_size = [], 0
        await super()._process_op_err(e)

    async def _process_info(self, info: dict[str, Any], initial_connection: bool = False) -> None:
        # The first INFO has the server's limit. The account's comes in another, after the login.
        if info.get("max_payload", 0) > 0:
            self._max_payload = info["max_payload"]
        await super()._process_info(info, initial_connection)

    async def _process_msg(
        self, sid: int, subject: bytes, reply: bytes, data: bytes, headers: bytes
    ) -> None:
        if reply and reply.startswith(b"$JS.ACK."):
            headers = b""  # A stored message's are its writer's business, and slow to parse.
        # Text that is not UTF-8, or headers that end before they begin.
        with suppress(UnicodeDecodeError, IndexError):
            await super()._process_msg(sid, subject, reply, data, headers)


class _SkippingParser(Parser):
    """nats-py splits a message's first line at characters that NATS allows within a subject."""

    async def parse(self, data: bytes = b"") -> None:
        while True:
            try:
                await super().parse(data)
            except ProtocolError:
                if not self._skip_message():
                    raise
            except Exception as error:
                # Any other error would end the read loop, and leave the client "connected".
                raise ProtocolError from error
            else:
                if not self._skip_message():
                    return
            data = b""

    def _skip_message(self) -> bool:
        """If the parser is stuck at a message, readdress it to a subscription that nobody has."""
        line = self.state == AWAITING_CONTROL_LINE and _MESSAGE_LINE.match(self.buf)
        if line:
            self.buf[: line.end()] = b"MSG _ 0 %d\r\n" % int(line[1])
        return bool(line)
