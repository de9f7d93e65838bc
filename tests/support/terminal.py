"""A command on a pseudo-terminal of 80x24."""

import asyncio
import os
import pty
from contextlib import asynccontextmanager, suppress


class Terminal:
    def __init__(self, descriptor, child):
        self.child = child
        self.output = bytearray()
        self._descriptor = descriptor
        self._news = asyncio.Event()

    def read(self):
        self.output += os.read(self._descriptor, 2**16)
        self._news.set()

    async def type(self, keys, until=""):
        """Returns once `until` has been written, after the keys."""
        since = len(self.output)
        os.write(self._descriptor, keys.encode())
        await self.writes(until, since)

    async def writes(self, text, since=0):
        try:
            async with asyncio.timeout(120):
                while text.encode() not in self.output[since:]:
                    self._news.clear()
                    await self._news.wait()
        except TimeoutError:
            raise AssertionError(f"no {text!r} in {bytes(self.output[-2000:])}") from None


@asynccontextmanager
async def terminal(*command, env):
    ours, theirs = pty.openpty()
    env = env | {"TERM": "xterm", "COLUMNS": "80", "LINES": "24"}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    opened = Terminal(ours, await asyncio.create_subprocess_exec(*command, env=env, **streams))
    asyncio.get_running_loop().add_reader(ours, opened.read)
    try:
        yield opened
    finally:
        asyncio.get_running_loop().remove_reader(ours)
        with suppress(ProcessLookupError):
            opened.child.kill()
        await opened.child.wait()
        os.close(ours)
        os.close(theirs)
