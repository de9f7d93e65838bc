"""Puts a server further away, for far less CPU than a proxy that reads its HTTP."""

import asyncio
import contextlib

from schedbus_sandbox.ports import LOOPBACK, Port


@contextlib.asynccontextmanager
async def relay(server_port, delay):
    """Gives a loopback port. What is sent to it reaches the server `delay` seconds later."""

    async def serve(client_reader, client_writer):
        reader, writer = await asyncio.open_connection(LOOPBACK, server_port)
        await asyncio.gather(_pipe(client_reader, writer, delay), _pipe(reader, client_writer, 0))

    port = Port()
    async with await asyncio.start_server(serve, LOOPBACK, port.number):
        yield port.number


async def _pipe(reader, writer, delay):
    loop, pending = asyncio.get_running_loop(), asyncio.Queue()

    async def receive():
        with contextlib.suppress(ConnectionError):
            while data := await reader.read(2**16):
                pending.put_nowait((loop.time() + delay, data))
        pending.put_nowait(None)

    async def send():
        while item := await pending.get():
            await asyncio.sleep(item[0] - loop.time())
            if not writer.is_closing():
                writer.write(item[1])
        writer.close()

    await asyncio.gather(receive(), send())
