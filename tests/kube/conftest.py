import asyncio
import json
import os

import pytest
import yaml

from schedbus_sandbox.ports import LOOPBACK, Port
from schedbus_sandbox.programs import find_program


@pytest.fixture(autouse=True)
def no_ambient_config(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("KUBECONFIG", "KUBERNETES_SERVICE_HOST", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.lower(), raising=False)


@pytest.fixture
def config(plane):
    return yaml.safe_load(plane.kubeconfig.read_text())


@pytest.fixture(scope="session")
def kubectl():
    """`await kubectl(*flags)` is who the server takes kubectl for, or None if it fails."""
    program, closed = find_program("kubectl"), Port()

    async def whoami(*flags):
        child = await asyncio.create_subprocess_exec(
            *(program, "auth", "whoami", "-o=json", *flags),
            # Where it turns when a file names no server.
            env=os.environ | {"KUBERNETES_MASTER": f"http://{LOOPBACK}:{closed.number}"},
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
        )
        out, _ = await child.communicate()
        return None if child.returncode else json.loads(out)["status"]["userInfo"]

    return whoami
