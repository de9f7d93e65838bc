"""How commands find a `demo` or an `up` that runs on this machine."""

import fcntl
import json
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs


@contextmanager
def record(
    *, cluster_name: str, nats_url: str, redis_url: str, **kubernetes: str | None
) -> Iterator[None]:
    """Offer these settings, and any `kubeconfig` and `context`, until the block or process ends."""
    settings = {"cluster_name": cluster_name, "nats_url": nats_url, "redis_url": redis_url}
    settings |= {name: value for name, value in kubernetes.items() if value}
    _folder().mkdir(parents=True, exist_ok=True)
    # Private to the user, since the URLs hold passwords. The lock shows that we are alive.
    with tempfile.NamedTemporaryFile("w", dir=_folder(), suffix=".json") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        json.dump(settings, file)
        file.flush()
        yield


def defaults(given: Mapping[str, object]) -> dict[str, str]:
    """The settings of the newest sandbox that fits, unless the user named servers of their own."""
    if "nats_url" in given or "redis_url" in given:
        return {}
    running = [settings for _, settings in sorted(_running(), key=lambda each: -each[0])]
    named = [each for each in running if each["cluster_name"] == given.get("cluster_name")]
    found = next(iter(named or running), {})
    if "kubeconfig" in given or os.environ.get("KUBECONFIG"):
        return {name: text for name, text in found.items() if name not in ("kubeconfig", "context")}
    return found


def _running() -> Iterator[tuple[float, dict[str, str]]]:
    for path in _folder().glob("*.json"):
        with suppress(OSError, ValueError), path.open() as file:
            settings = json.load(file)
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                yield path.stat().st_mtime, settings
            else:
                path.unlink()  # Its process was killed.


def _folder() -> Path:
    return platformdirs.user_state_path("schedbus") / "running"
