"""Builds the Dockerfile with buildah, which needs no engine. It needs root, and mmdebstrap.

No registry is asked: Debian's own Python 3.11, on the same Debian release, stands in for the base.
"""

import ast
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from tests.deploy.containers import ROOT

_SUITE = re.search(r"-slim-(\w+)", (ROOT / "Dockerfile").read_text())[1]
_PACKAGES = "python-is-python3,python3-pip,python3-venv,ca-certificates"
_ISOLATION = "--isolation=chroot"
_LIMITS = "--ulimit=nofile=1024:1024"  # buildah's default is above what a container may ask for.


def _run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, (done.stdout + done.stderr)[-3000:]
    return done.stdout.strip()


class Builder(ExitStack):
    base = f"Debian {_SUITE} from mmdebstrap"

    def __init__(self, folder):
        super().__init__()
        for program in ("buildah", "mmdebstrap"):
            assert shutil.which(program), f"install {program}: Debian has a package of that name"
        self._folder = folder
        self.buildah = [shutil.which("buildah"), f"--root={folder}/root", f"--runroot={folder}/run"]
        self.buildah.append("--storage-driver=vfs")

    def __enter__(self):
        self.callback(shutil.rmtree, self._folder)
        archive = self._folder / "base.tar"
        _run("mmdebstrap", "--variant=minbase", f"--include={_PACKAGES}", _SUITE, archive)
        container = _run(*self.buildah, "from", "scratch")
        _run(*self.buildah, "add", container, archive, "/")
        _run(*self.buildah, "config", "--env=PATH=/usr/local/bin:/usr/bin:/bin", container)
        _run(*self.buildah, "commit", "--rm", container, "stand-in")
        return self

    def build(self, target=None, **arguments):
        flags = [f"--build-arg={name}={value}" for name, value in arguments.items()]
        flags += [f"--target={target}"] if target else []
        flags += ["--from=localhost/stand-in", "--pull-never", *self._our_package_index()]
        _run(*self.buildah, "bud", _ISOLATION, _LIMITS, *flags, "--tag=built", ROOT)
        container = _run(*self.buildah, "from", _LIMITS, "--pull-never", "localhost/built")
        return Image(self.buildah, container)

    def _our_package_index(self):
        """Mounts that give the build's pip this machine's index. None stays in the image."""
        listed = _run(sys.executable, "-m", "pip", "config", "list")
        found = re.findall(r"^(?:global|:env:)\.(cert|index-url|proxy)=(.*)", listed, re.MULTILINE)
        options = {name: ast.literal_eval(text) for name, text in found}
        settings = self._folder / "pip.conf"
        settings.write_text("\n".join(["[global]", *map("=".join, options.items())]))
        files = {"/etc/pip.conf": settings} | {e: e for e in options.values() if Path(e).is_file()}
        return [f"--volume={outside}:{inside}:ro" for inside, outside in files.items()]


class Image:
    def __init__(self, buildah, container):
        self._buildah, self._container = buildah, container

    def run(self, *command):
        return _run(*self._buildah, "run", _ISOLATION, self._container, "--", *command)

    def runner(self, env, folder, user=None):
        """What goes before a command, for it to run in the image with `folder` where it is here."""
        folder.chmod(0o755)
        for token in folder.glob("*/run/token"):
            os.chown(token, 65532, 65532)  # As a kubelet would.
        flags = [f"--env={name}={value}" for name, value in env.items()]
        flags += [f"--volume={folder}:{folder}", *([f"--user={user}"] if user else [])]
        return [*self._buildah, "run", _ISOLATION, *flags, self._container, "--"]
