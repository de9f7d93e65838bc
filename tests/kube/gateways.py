"""What may stand between a kubeconfig and a cluster, each on a loopback port."""

import asyncio
import base64
import datetime
import ipaddress
import ssl
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.test_utils import RawTestServer
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from schedbus_sandbox.credentials import KeyPair
from schedbus_sandbox.ports import LOOPBACK


@asynccontextmanager
async def serving(handler, pair=None):
    """Yields the URL of an HTTP server, which has TLS if it is given a key pair."""
    server = RawTestServer(handler, host=LOOPBACK)
    await server.start_server(ssl=pair and server_context(pair))
    try:
        yield str(server.make_url(""))
    finally:
        await server.close()


def server_context(pair):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pair.cert, pair.key)
    return tls


async def echo(request):
    """Answers a SelfSubjectReview with what the request carried."""
    name = f"{request.path.partition('/apis')[0]}|{request.headers.get('Authorization', '')}"
    kind = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
    return web.json_response({**kind, "status": {"userInfo": {"username": name}}})


@asynccontextmanager
async def tunnel(handshake, port, pair=None):
    """A proxy that leads to `port`, whatever it is asked for. Yields its address and the asks."""
    asked = []

    async def pipe(reader, writer):
        try:
            while data := await reader.read(65536):
                writer.write(data)
        finally:
            writer.close()

    async def serve(reader, writer):
        asked.append(await handshake(reader, writer))
        far = await asyncio.open_connection(LOOPBACK, port)
        await asyncio.gather(pipe(reader, far[1]), pipe(far[0], writer), return_exceptions=True)

    tls = pair and server_context(pair)
    async with await asyncio.start_server(serve, LOOPBACK, 0, ssl=tls) as server:
        yield f"{LOOPBACK}:{server.sockets[0].getsockname()[1]}", asked


async def connect(reader, writer):
    head = (await reader.readuntil(b"\r\n\r\n")).decode().split()
    writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
    login = head[head.index("Proxy-Authorization:") + 2] if "Proxy-Authorization:" in head else ""
    return head[1], base64.b64decode(login).decode()


async def socks5(reader, writer):
    async def counted():
        return await reader.readexactly((await reader.readexactly(1))[0])

    await reader.readexactly(1)
    login = b""
    if 2 in await counted():
        writer.write(b"\5\2")
        await reader.readexactly(1)
        login = await counted() + b":" + await counted()
        writer.write(b"\1\0")
    else:
        writer.write(b"\5\0")
    assert await reader.readexactly(4) == b"\5\1\0\3", "the proxy is to resolve the name"
    host, port = await counted(), int.from_bytes(await reader.readexactly(2))
    writer.write(b"\5\0\0\1" + bytes(6))
    return f"{host.decode()}:{port}", login.decode()


def chain(folder):
    """Writes root.crt and intermediate.crt. Returns a server's pair, signed by the second."""
    now, issuer = datetime.datetime.now(datetime.UTC), None
    for name in ("root", "intermediate", "leaf"):
        key, subject = (
            ec.generate_private_key(ec.SECP256R1()),
            x509.Name.from_rfc4514_string(f"CN={name}"),
        )
        issuer = issuer or (subject, key)
        day = datetime.timedelta(days=1)
        address = x509.IPAddress(ipaddress.ip_address(LOOPBACK))
        certificate = (
            x509.CertificateBuilder(issuer[0], subject, key.public_key(), 1, now - day, now + day)
            .add_extension(x509.BasicConstraints(name != "leaf", None), critical=True)
            .add_extension(x509.SubjectAlternativeName([address]), critical=False)
            .sign(issuer[1], hashes.SHA256())
        )
        (folder / f"{name}.crt").write_bytes(certificate.public_bytes(serialization.Encoding.PEM))
        issuer = subject, key
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    (folder / "leaf.key").write_bytes(key.private_bytes(*form, serialization.NoEncryption()))
    return KeyPair(folder / "leaf.crt", folder / "leaf.key")
