"""The last release, installed from the repository's history with the dependencies that it pins."""

import subprocess
import sys
import venv
from pathlib import Path

COMMIT = "cb11edb"
CHECKOUT = Path(__file__).parents[2]


def install(folder):
    """Returns its `schedbus` command."""

    def run(*command, cwd=folder):
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    archive, python = folder / "source.tar", folder / "venv/bin/python"
    run("git", "archive", f"--output={archive}", COMMIT, cwd=CHECKOUT)
    run("tar", "xf", archive)
    venv.create(folder / "venv", symlinks=True)
    pip = (sys.executable, "-m", "pip", "--python", python)
    run(*pip, "install", "--no-compile", "--constraint=constraints.txt", ".")
    return folder / "venv/bin/schedbus"
