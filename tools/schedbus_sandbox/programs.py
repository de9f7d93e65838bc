"""Find a server program on PATH, else fetch it once into the user's cache folder."""

import fcntl
import os
import platform
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from schedbus_sandbox.errors import SandboxError
from schedbus_sandbox.process import Process

_FETCH_SECONDS = 1200
_DEBIAN_KEYS = "/usr/share/keyrings/debian-archive-keyring.gpg"


@dataclass(frozen=True)
class CondaPackage:
    """A package of conda-forge, installed with what it depends on."""

    name: str
    version: str = "*"

    def __str__(self) -> str:
        return f"conda-forge's {self.name}"

    def install(self, prefix: Path, scratch: Path) -> None:
        # In a process of its own, py-rattler's threads and memory end with the download.
        module = "schedbus_sandbox.conda"
        _run(scratch, sys.executable, "-m", module, f"{self.name} {self.version}", prefix, scratch)


@dataclass(frozen=True)
class DebianPackage:
    """A package of the machine's own distribution, or of a later Debian, unpacked without root."""

    package: str
    suite: str = ""
    """Only for a program that needs no newer libraries, as those written in Go."""

    @property
    def name(self) -> str:
        return f"{self.package}-{self.suite}" if self.suite else self.package

    def __str__(self) -> str:
        whose = f"Debian {self.suite}" if self.suite else "your distribution"
        return f"{whose}'s {self.package}"

    def install(self, prefix: Path, scratch: Path) -> None:
        (scratch / "lists/partial").mkdir(parents=True)
        (scratch / "archives/partial").mkdir(parents=True)
        settings = scratch / "apt.conf"
        # The machine's own hooks would act on its own lists, which we leave alone.
        settings.write_text(
            f'Dir::State::Lists "{scratch}/lists";\n'
            f'Dir::Cache "{scratch}";\n'
            'Acquire::Languages "none";\n'
            "#clear APT::Update::Pre-Invoke;\n"
            "#clear APT::Update::Post-Invoke;\n"
            "#clear APT::Update::Post-Invoke-Success;\n"
            f"{self._own_sources(scratch) if self.suite else ''}"
        )
        _run(scratch, "apt-get", "-qq", "-c", settings, "update")
        _run(scratch, "apt-get", "-qq", "-c", settings, "download", self.package)
        for archive in scratch.glob("*.deb"):
            _run(scratch, "dpkg", "-x", archive, prefix)

    def _own_sources(self, scratch: Path) -> str:
        """Settings that put the suite, from the machine's own mirror, in place of its sources."""
        system = platform.freedesktop_os_release()
        ask = ["apt-get", "indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)"]
        is_debian = system["ID"] == "debian"
        targets = subprocess.run(ask, capture_output=True, text=True).stdout if is_debian else ""
        mirrors = dict(line.partition(" ")[::2] for line in reversed(targets.splitlines()))
        if not (mirror := mirrors.get(system.get("VERSION_CODENAME", ""))):
            raise SandboxError("this machine has no Debian mirror")
        (scratch / "sources.list").write_text(
            f"deb [signed-by={_DEBIAN_KEYS}] {mirror} {self.suite} main\n"
        )
        return f'Dir::Etc::SourceList "{scratch}/sources.list";\nDir::Etc::SourceParts "-";\n'


Package = CondaPackage | DebianPackage

_KUBERNETES = CondaPackage("kubernetes-server", "1.34.*")

PROGRAMS: dict[str, Package] = {
    "etcd": DebianPackage("etcd-server", "trixie"),
    "kube-apiserver": _KUBERNETES,
    "kube-controller-manager": _KUBERNETES,
    "kube-scheduler": _KUBERNETES,
    "nats-server": DebianPackage("nats-server", "trixie"),
    "redis-server": CondaPackage("redis-server"),
    "docker-compose": CondaPackage("docker-compose"),
    "etcdctl": DebianPackage("etcd-client", "trixie"),
    "helm": CondaPackage("kubernetes-helm"),
    "kubectl": CondaPackage("kubernetes-client", "1.34.*"),
    "promtool": DebianPackage("prometheus"),
    "valkey-server": CondaPackage("valkey-server"),
}
OLDER: dict[str, Package] = {
    "etcd": CondaPackage("etcd"),
    "etcdctl": CondaPackage("etcd"),
    "nats-server": DebianPackage("nats-server"),
}
"""Where the first choice cannot be had. With this etcd, every consistent list is read from etcd."""


def find_program(name: str) -> Path:
    """The path of one of `PROGRAMS`. A fetch reports its progress on standard error."""
    if sys.platform != "linux":
        raise SandboxError("local servers need Linux; elsewhere, use `docker compose up`")
    if on_path := shutil.which(name):
        return Path(on_path).absolute()
    if name not in OLDER:
        return fetch_program(name, PROGRAMS[name])
    # A failure is remembered, or every start would wait for it again.
    unavailable = _prefix(PROGRAMS[name]).with_suffix(".unavailable")
    if not unavailable.exists():
        with suppress(SandboxError):
            return fetch_program(name, PROGRAMS[name])
    older = fetch_program(name, OLDER[name])
    if not unavailable.exists():
        unavailable.touch()
        _progress(f"Using {OLDER[name]}. To try a newer one, delete {_abbreviated(unavailable)}\n")
    return older


def fetch_program(name: str, package: Package) -> Path:
    prefix = _prefix(package)
    try:
        _fetch_once(package, prefix)
        folders = os.pathsep.join(str(prefix / folder) for folder in ("bin", "usr/bin", "usr/sbin"))
        if fetched := shutil.which(name, path=folders):
            return Path(fetched)
        raise SandboxError(f"{prefix} does not hold it")
    except (SandboxError, OSError) as error:
        raise SandboxError(
            f"install {name} and put it on PATH: {package} could not be fetched ({error})"
        ) from error


def _prefix(package: Package) -> Path:
    return platformdirs.user_cache_path("schedbus").absolute() / "programs" / package.name


def _fetch_once(package: Package, prefix: Path) -> None:
    # Conda prefixes cannot be moved into place, so a mark tells a whole one from an interrupted.
    complete = prefix / ".complete"
    if complete.exists():
        return
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with prefix.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if complete.exists():
            return
        scratch = prefix.with_suffix(".download")
        for folder in (prefix, scratch):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
        _progress(f"Fetching {package} into {_abbreviated(prefix.parents[1])} ")
        began = time.monotonic()
        try:
            package.install(prefix, scratch)
            complete.touch()
            _progress(f" {time.monotonic() - began:.0f} s")
        finally:
            _progress("\n")
            shutil.rmtree(scratch, ignore_errors=True)


def _run(scratch: Path, *command: str | Path) -> None:
    deadline = time.monotonic() + _FETCH_SECONDS
    with Process("fetch", command, log=scratch / "fetch.log") as step:
        while (status := step.wait(1)) is None:
            if time.monotonic() > deadline:
                raise SandboxError(f"not done after {_FETCH_SECONDS} s")
            _progress(".")
    if status != 0:
        raise SandboxError(step.last_words())


def _abbreviated(path: Path) -> Path:
    home = Path.home()
    return "~" / path.relative_to(home) if path.is_relative_to(home) else path


def _progress(text: str) -> None:
    print(text, end="", file=sys.stderr, flush=True)
