import asyncio
import json
import os
import re
import shutil
import sys

import pytest
import yaml

from schedbus.model.errors import SchedbusError
from schedbus_sandbox.ports import LOOPBACK, Port
from schedbus_sandbox.programs import find_program
from tests.kube.kubeconfigs import CA, TOKEN, answer, inline, saved, user_info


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


@pytest.fixture
def write(plane, config, tmp_path):
    """`write(user, cluster)` makes a kubeconfig, in a folder with the files that it may name."""
    folder, authority = tmp_path / "kube", plane.apiserver.authority
    folder.mkdir()
    carol = authority.issue("carol")
    for path in (carol.cert, carol.key, authority.cert):
        shutil.copy(path, folder)
    shutil.copy(plane.apiserver.identity.cert, folder / "own.crt")
    (folder / "token").write_text(f"{plane.token}\n")
    pair = answer(clientCertificateData=carol.cert.read_text(), clientKeyData=carol.key.read_text())
    (folder / "login").write_text(f"#!{sys.executable} -S\nprint({pair!r})\n")
    (folder / "login").chmod(0o700)
    values = {each.name: inline(each) for each in folder.iterdir()}
    values |= {"token": plane.token, "url": plane.url}

    def write(user=TOKEN, cluster=CA, **how):
        config["users"][0]["user"] = user
        config["clusters"][0]["cluster"] = {"server": plane.url, **cluster}
        text = re.sub(r"<([\w.]+)>", lambda name: values[name[1]], json.dumps(config))
        return saved(folder / "config", json.loads(text), **how)

    return write


@pytest.fixture
def agree(kubectl, plane):
    """`await agree(expected, path)`: both become that user, or both fail and we name the cause."""

    async def agree(expected, path=None, context=None):
        flags = {"--kubeconfig": path, "--context": context}
        theirs = await kubectl(*(f"{flag}={text}" for flag, text in flags.items() if text))
        if isinstance(expected, re.Pattern):
            assert theirs is None
            with pytest.raises(SchedbusError, match=expected) as raised:
                await user_info(path, context)
            assert plane.token not in str(raised.value)
        else:
            assert await user_info(path, context) == theirs
            assert theirs["username"] == expected

    return agree
