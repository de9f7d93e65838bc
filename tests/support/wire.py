"""Messages that NATS passes on although no client library would send them."""

import asyncio
import json
from urllib.parse import urlsplit

ODD_MESSAGES = {
    "a reply subject that is not UTF-8": (b"_INBOX.\xff\xfe", b""),
    "a vertical tab in the reply subject": (b"_INBOX.a\vb", b""),
    "a form feed in the reply subject": (b"_INBOX.a\fb\fc", b"NATS/1.0\r\n\r\n"),
    "a carriage return in the reply subject": (b"_INBOX.a\rb", b""),
    "a wide space in the reply subject": ("_INBOX.a\u2003b".encode(), b""),
    "wildcards in the reply subject": (b"_INBOX..*.>", b""),
    "a very long reply subject": (b"_INBOX." + b"x" * 4000, b""),
    "headers that end early": (b"_INBOX.a", b"NATS"),
    "a status that is not UTF-8": (b"_INBOX.a", b"NATS/1.0 \xff\xff\xff \xff\r\n\r\n"),
    "a header that is not UTF-8": (b"_INBOX.a", b"NATS/1.0\r\n\xff: \xff\r\n\r\n"),
    "a status meant for a client": (b"_INBOX.a", b"NATS/1.0 503\r\n\r\n"),
    "a timeout that is no number": (b"_INBOX.a", b"NATS/1.0\r\nSchedbus-Timeout: nan\r\n\r\n"),
}
"""Each is a reply subject and a block of headers."""


async def send_raw(url, subject, reply, headers, payload=b"{}"):
    """Returns once the server has taken the message in."""
    address = urlsplit(url)
    login = {"user": address.username, "pass": address.password, "headers": True, "verbose": False}
    sizes = [len(headers)] * bool(headers) + [len(headers + payload)]
    line = [b"HPUB" if headers else b"PUB", subject.encode(), reply, *(b"%d" % n for n in sizes)]
    reader, writer = await asyncio.open_connection(address.hostname, address.port)
    try:
        await reader.readline()
        connect = b"CONNECT " + json.dumps(login).encode()
        writer.write(b"\r\n".join((connect, b" ".join(line), headers + payload, b"PING", b"")))
        assert await reader.readline() == b"PONG\r\n"
    finally:
        writer.close()
