"""The public test pipeline on our shared servers, with services and commands as processes."""

import asyncio
import os
import re
import sys
from dataclasses import dataclass

import msgspec
import pytest

from schedbus.runtime.settings import variable
from schedbus_sandbox import testing
from schedbus_sandbox.process import Process

SCHEDBUS = [sys.executable, "-m", "schedbus_cli"]


@dataclass
class Finished:
    code: int
    out: str
    err: str
    """But for the line that names a table's cluster."""
    cluster: str | None = None

    @property
    def json(self):
        assert self.out, self.err
        return msgspec.json.decode(self.out)


class Pipeline(testing.Pipeline):
    def __init__(self, kubeconfig, nats_url, redis_url, folder, **settings):
        super().__init__(kubeconfig, nats_url, redis_url, **settings)
        self.folder = folder
        self.processes = []

    def spawn(self, service, *arguments, **settings):
        """One replica as a process, which can be killed and frozen."""
        log = self.folder / f"{service}-{len(self.processes)}.log"
        command = [*SCHEDBUS, service, *arguments]
        self.processes.append(Process(service, command, log=log, env=self.env(**settings)))
        self.processes[-1].start()
        return self.processes[-1]

    async def command(self, *arguments, stdin=b"", **settings):
        """Run `schedbus ARGUMENTS` to its end."""
        pipe = asyncio.subprocess.PIPE
        child = await asyncio.create_subprocess_exec(
            *SCHEDBUS,
            *map(str, arguments),
            env=self.env(**settings),
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
        )
        try:
            out, err = await child.communicate(stdin)
        finally:
            if child.returncode is None:
                child.kill()
        before, *named = re.split(r"^Cluster: (.*)\n", err.decode(), maxsplit=1, flags=re.MULTILINE)
        cluster, after = named or (None, "")
        return Finished(child.returncode, out.decode(), before + after, cluster)

    def env(self, **settings):
        def text(value):
            return ",".join(value) if isinstance(value, tuple | list) else str(value)

        return os.environ | {variable(k): text(v) for k, v in (self._given | settings).items()}

    async def stop(self):
        for process in self.processes:
            process.kill()
        await super().stop()


@pytest.fixture
async def pipeline(empty_plane, nats_server, redis_server, tmp_path):
    """Nothing runs until `await pipeline.start(...)`, `pipeline.run(...)` or `.spawn(...)`."""
    async with Pipeline(
        empty_plane.kubeconfig, nats_server.url, redis_server.url, tmp_path
    ) as made:
        yield made
