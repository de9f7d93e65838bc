"""What all the sandbox's servers share: a folder, a port, and a start that waits."""

import http.client
import os
import ssl
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

from schedbus_sandbox.errors import SandboxError
from schedbus_sandbox.ports import LOOPBACK, Port
from schedbus_sandbox.process import Process
from schedbus_sandbox.programs import find_program

START_SECONDS = 180

# In a pod, these would send the scheduler and the controller manager to the cluster around us.
# etcd refuses a variable that repeats one of its flags.
_WITHHELD = ("KUBERNETES_", "ETCD_")


class Server(Process, ABC):
    """A real server on a loopback port that it keeps across restarts.

    `folder` holds its settings and log, and `data` what it stores. While it is stopped, empty or
    replace `data` to make it forget or roll back.
    """

    def __init__(self, program: str | Path, folder: Path) -> None:
        path = program if isinstance(program, Path) else find_program(program)
        self.folder = folder.absolute()
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.data = self.folder / "data"
        self._port = Port()
        self.port = self._port.number
        env = {name: text for name, text in os.environ.items() if not name.startswith(_WITHHELD)}
        super().__init__(path.name, [path], log=self.folder / f"{path.name}.log", env=env)

    @abstractmethod
    def answers(self) -> bool:
        """Whether it serves requests. May raise `OSError` instead of returning false."""

    def launch(self) -> None:
        self.data.mkdir(mode=0o700, exist_ok=True)
        super().launch()

    def start(self) -> None:
        """Start it unless it runs, and return once it answers. A failed start leaves nothing."""
        try:
            self.launch()
            self.wait_until_ready()
        except BaseException:
            self.kill()
            raise

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while self.running:
            try:
                if self.answers():
                    return
            except (OSError, http.client.HTTPException):
                pass
            if time.monotonic() > deadline:
                raise SandboxError(
                    f"{self.name} did not answer within {START_SECONDS} s: {self.last_words()}"
                )
            time.sleep(0.05)
        raise self.ended()

    def ended(self) -> SandboxError:
        """The error to raise when it should be running, and is not."""
        if (status := self.returncode or 0) < 0:
            return SandboxError(f"{self.name} was ended by signal {-status}")
        return SandboxError(f"{self.name} ended with status {status}: {self.last_words()}")

    def _connect(self, tls: ssl.SSLContext) -> http.client.HTTPSConnection:
        return http.client.HTTPSConnection(LOOPBACK, self.port, context=tls, timeout=60)

    def _is_ok(self, tls: ssl.SSLContext, path: str) -> bool:
        with closing(self._connect(tls)) as connection:
            connection.request("GET", path)
            with connection.getresponse() as response:
                response.read()
                return response.status == 200


def flags(values: Mapping[str, object]) -> Sequence[str]:
    """Command-line flags in the `--name=value` form."""
    return [f"--{name}={value}" for name, value in values.items()]
