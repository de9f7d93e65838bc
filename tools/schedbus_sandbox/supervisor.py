"""Servers and tasks that live and end together."""

import asyncio
import tempfile
from collections.abc import Coroutine
from contextlib import AbstractAsyncContextManager, AbstractContextManager, AsyncExitStack
from pathlib import Path
from typing import Any, NoReturn, Self, TypeVar

from schedbus.runtime.tasks import stop
from schedbus_sandbox.errors import SandboxError
from schedbus_sandbox.server import Server

T = TypeVar("T")


class Supervisor:
    """Use with `async with`. On the way out its tasks end, then all else, and its `folder` goes."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._stack = AsyncExitStack()
        self._tasks: list[asyncio.Task[object]] = []
        self._servers: list[Server] = []

    async def __aenter__(self) -> Self:
        self.folder = Path(self.hold(tempfile.TemporaryDirectory(prefix=f"schedbus-{self._name}-")))
        return self

    async def __aexit__(self, *_: object) -> None:
        async with self._stack:
            await stop(*self._tasks)

    def hold(self, context: AbstractContextManager[T]) -> T:
        return self._stack.enter_context(context)

    async def enter(self, context: AbstractAsyncContextManager[T]) -> T:
        return await self._stack.enter_async_context(context)

    async def start(self, *servers: Server) -> None:
        """Start servers side by side, and return once all of them answer."""
        for server in servers:
            self._servers.append(server)
            self._stack.callback(server.kill)
            server.launch()
        for server in servers:
            # If we are cancelled, the thread ends as soon as the server is killed.
            await asyncio.to_thread(server.wait_until_ready)

    def run(self, name: str, work: Coroutine[Any, Any, object]) -> None:
        """Run something that is meant to go on until the end."""
        self._tasks.append(asyncio.create_task(work, name=name))

    async def watch(self) -> NoReturn:
        """Raise as soon as a server or a task has ended."""
        while True:
            for server in self._servers:
                if not server.running:
                    raise server.ended()
            for task in self._tasks:
                if task.done():
                    task.result()
                    raise SandboxError(f"the {task.get_name()} ended")
            await asyncio.sleep(0.2)
