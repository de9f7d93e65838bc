"""Redis and NATS, each behind a generated password."""

import json
import secrets
import socket
from collections.abc import Sequence
from pathlib import Path

from schedbus_sandbox.credentials import write_private
from schedbus_sandbox.ports import LOOPBACK
from schedbus_sandbox.server import Server


class RedisServer(Server):
    """Redis, which saves only when told to: after `SAVE`, a restart comes back to that moment.

    `config` is more lines of redis.conf, which override ours. `program` may be `valkey-server`.
    """

    def __init__(
        self,
        folder: Path,
        *,
        config: str = "",
        args: Sequence[str] = (),
        password: str | None = None,
        program: str | Path = "redis-server",
    ) -> None:
        super().__init__(program, folder)
        self.password = password or secrets.token_hex(16)
        self.url = f"redis://:{self.password}@{LOOPBACK}:{self.port}"
        self.config_file = write_private(
            self.folder / "redis.conf",
            f"bind {LOOPBACK}\n"
            f"port {self.port}\n"
            f"requirepass {self.password}\n"
            f"dir {json.dumps(str(self.data), ensure_ascii=False)}\n"
            'save ""\n'
            f"{config}\n",
        )
        self.command += [self.config_file, *args]

    def answers(self) -> bool:
        with socket.create_connection((LOOPBACK, self.port), timeout=5) as connection:
            connection.sendall(f"AUTH {self.password}\r\nPING\r\n".encode())
            with connection.makefile("rb") as replies:
                try:
                    replies.readline()
                    return not replies.readline().startswith(b"-LOADING")
                except ConnectionResetError:
                    return True  # It listens, but for TLS.


class NatsServer(Server):
    """NATS with JetStream.

    `config` is more of its configuration file, and `jetstream` more of that block. `authorization`
    replaces the block that holds the generated user; `url` then carries no credentials.
    """

    def __init__(
        self,
        folder: Path,
        *,
        config: str = "",
        jetstream: str = "",
        authorization: str | None = None,
        args: Sequence[str] = (),
        password: str | None = None,
        program: str | Path = "nats-server",
    ) -> None:
        super().__init__(program, folder)
        self.user = "schedbus"
        self.password = password or secrets.token_hex(16)
        self.url = f"nats://{LOOPBACK}:{self.port}"
        if authorization is None:
            authorization = f'authorization {{ user: {self.user}, password: "{self.password}" }}'
            self.url = f"nats://{self.user}:{self.password}@{LOOPBACK}:{self.port}"
        store = json.dumps(str(self.data), ensure_ascii=False)
        self.config_file = write_private(
            self.folder / "nats.conf",
            f"listen: {LOOPBACK}:{self.port}\n"
            f"jetstream {{\nstore_dir: {store}\n{jetstream}\n}}\n"
            f"{authorization}\n"
            f"{config}\n",
        )
        self.command += ["--config", self.config_file, *args]

    def answers(self) -> bool:
        with socket.create_connection((LOOPBACK, self.port), timeout=5) as connection:
            return connection.recv(4) == b"INFO"
