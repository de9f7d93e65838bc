"""Tests in this folder mirror the source's layout, and need no server."""

import pytest

from schedbus_sandbox.server import Server

# Every fixture that gives a server, or a client of one, rests on one of these.
_SERVERS = {"plane", "nats_server", "redis_server", "schedbus_plane", "_schedbus_urls"}


@pytest.fixture(autouse=True)
def no_server(request, monkeypatch):
    def refuse(what):
        pytest.fail(f"a test that needs {what} belongs outside tests/unit")

    if used := _SERVERS.intersection(request.fixturenames):
        refuse(", ".join(sorted(used)))
    monkeypatch.setattr(Server, "launch", lambda server: refuse(server.name))
