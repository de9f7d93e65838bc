"""Blocking calls to an API server, on one connection."""

import http.client
import json
from dataclasses import dataclass, field
from typing import Any

from schedbus_sandbox.errors import SandboxError


class RefusedError(SandboxError):
    def __init__(self, call: str, status: int, answer: bytes) -> None:
        super().__init__(f"{call} answered {status}: {answer.decode().strip()}")
        self.status = status


@dataclass(frozen=True)
class Session:
    connection: http.client.HTTPSConnection
    token: str = field(repr=False)

    def request(self, method: str, path: str, body: object = None) -> Any:
        status, answer = self.call(method, path, body)
        if status >= 300:
            raise RefusedError(f"{method} {path}", status, answer)
        return json.loads(answer)

    def call(self, method: str, path: str, body: object = None) -> tuple[int, bytes]:
        """A PATCH is a server-side apply."""
        media = "application/apply-patch+yaml" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": media}
        data = None if body is None else json.dumps(body).encode()
        self.connection.request(method, path, data, headers)
        response = self.connection.getresponse()
        return response.status, response.read()
