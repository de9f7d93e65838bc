"""The Dockerfile's own steps, run on the files that it copies. No image is built."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from schedbus.runtime.version import VERSION
from tests.deploy.composing import read_config
from tests.deploy.containers import ROOT

PREFIX = "/opt/schedbus"


def stages():
    """For each FROM, its instructions as (word, rest)."""
    found = []
    for line in (ROOT / "Dockerfile").read_text().replace("\\\n", " ").splitlines():
        if line and not line.startswith("#"):
            word, rest = line.split(maxsplit=1)
            if word == "FROM":
                found.append([])
            found[-1].append((word, rest))
    return found


def test_the_image_is_pinned_and_not_root():
    base, _, final = map(dict, stages())

    assert re.match(r"python:\d+\.\d+\.\d+-slim", base["FROM"])
    assert int(final["USER"].partition(":")[0]) > 0
    assert final["COPY"] == f"--from=build {PREFIX} {PREFIX}"
    assert "RUN" not in final


@pytest.mark.long
@pytest.mark.timeout(900)  # It downloads and installs every dependency.
def test_the_install_steps_give_a_working_command(tmp_path):
    source, prefix = tmp_path / "src", tmp_path / "opt"
    source.mkdir()
    let_in = re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    env = os.environ | read_config()["services"]["watcher"]["build"]["args"]
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
    env["PIP_COMPILE"] = "false"  # Most of the time would go to modules that we never import.
    env.pop("PYTHONPATH", None)

    def run(command):
        done = subprocess.run(
            command, shell=True, cwd=source, env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    for word, rest in stages()[1]:
        if word == "COPY":
            *names, target = rest.split()
            assert set(names) <= set(let_in)
            for name in names:
                copy = shutil.copytree if (ROOT / name).is_dir() else shutil.copy
                copy(ROOT / name, source / target)
        elif word == "RUN":
            run(rest.replace(PREFIX, str(prefix)))
    shutil.rmtree(source)
    source.mkdir()

    assert "watcher" in run(f"{prefix}/bin/schedbus --help")
    assert VERSION in run(f"{prefix}/bin/schedbus --version")
    assert run(f"{prefix}/bin/watchfiles --version")
    modules = (
        "schedbus_cli.commands.watcher, schedbus_cli.commands.cache, schedbus_sandbox.compose, "
        "schedbus_cli.commands.reconciler, schedbus_cache.karmada.server, schedbus.runtime.probes"
    )
    found = run(f"{prefix}/bin/python -c 'import {modules}; print(schedbus.__file__)'")
    assert found.startswith(str(prefix))
