"""Which cluster and user the kubeconfig files, or the pod around us, choose."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from schedbus.kube.credentials.schema import Cluster, Context, Entry, User, convert, naming, parse
from schedbus.model.errors import InputError

T = TypeVar("T")

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


@dataclass(frozen=True)
class Origin:
    """Where an entry is written. Its relative paths start at that file's folder."""

    file: Path
    section: str
    name: str

    def __str__(self) -> str:
        if not self.name:
            return "in-cluster config"
        return f"kubeconfig {self.file}: {self.section} {self.name!r}"

    def locate(self, path: str) -> Path:
        return self.file.absolute().parent / path


@dataclass(frozen=True)
class Selection:
    cluster: Cluster
    cluster_origin: Origin
    user: User
    user_origin: Origin
    context: str | None = None
    namespace: str = ""


class _Named(Entry, frozen=True):
    """An entry is checked only if it is chosen, so that a broken one spoils no other."""

    name: str = ""
    cluster: Any = None
    context: Any = None
    user: Any = None


class _File(Entry, frozen=True):
    current_context: str = ""
    clusters: tuple[_Named, ...] = ()
    contexts: tuple[_Named, ...] = ()
    users: tuple[_Named, ...] = ()


_Entries = Mapping[tuple[str, str], tuple[Origin, object]]
"""By section and name."""


def select(kubeconfig: str | None, context: str | None) -> Selection:
    named = kubeconfig or os.environ.get("KUBECONFIG")
    listed = (named or "~/.kube/config").split(os.pathsep)
    paths = [path for each in listed if each and (path := Path(each).expanduser()).exists()]
    if named and not paths:
        raise InputError(f"kubeconfig {named}: no such file")
    current, entries = _merge(paths)
    if not (entries or kubeconfig or context) and os.environ.get("KUBERNETES_SERVICE_HOST"):
        return _in_cluster()
    if not paths:
        hint = f"to find the context {context!r} in" if context else "or run in a cluster"
        raise InputError(f"no kubeconfig: set KUBECONFIG or --kubeconfig, {hint}")
    context = context or current
    if ("context", context) not in entries:
        problem = f"no context named {context!r}" if context else "no current-context"
        known = ", ".join(name for section, name in entries if section == "context") or "none"
        files = os.pathsep.join(map(str, paths))
        raise InputError(f"kubeconfig {files}: {problem}; choose with --context from: {known}")
    return _follow(context, entries)


def _merge(paths: Sequence[Path]) -> tuple[str, _Entries]:
    """The first file to set the current context, or to hold an entry of some name, wins."""
    current = ""
    entries: dict[tuple[str, str], tuple[Origin, object]] = {}
    for path in dict.fromkeys(paths):
        with naming(f"kubeconfig {path}"):
            document = parse(path.read_bytes()) or {}
            if not isinstance(document, dict) or document.get("kind") not in ("Config", "", None):
                raise InputError("not a kubeconfig")
            file = convert(document, _File)
            current = current or file.current_context
            for section in ("cluster", "context", "user"):
                seen = set()
                for each in getattr(file, f"{section}s"):
                    if each.name in seen:
                        raise InputError(f"two {section}s are named {each.name!r}")
                    seen.add(each.name)
                    entry = Origin(path, section, each.name), getattr(each, section) or {}
                    entries.setdefault((section, each.name), entry)
    return current, entries


def _follow(name: str, entries: _Entries) -> Selection:
    def entry(section: str, named: str, shape: type[T]) -> tuple[T, Origin]:
        if (section, named) not in entries:
            raise InputError(f"{entries['context', name][0]}: no {section} named {named!r}")
        origin, fields = entries[section, named]
        with naming(str(origin)):
            return convert(fields, shape), origin

    context, origin = entry("context", name, Context)
    cluster, cluster_origin = entry("cluster", context.cluster, Cluster)
    anonymous = not context.user or (
        cluster.server.startswith("http://") and ("user", context.user) not in entries
    )
    user = (User(), origin) if anonymous else entry("user", context.user, User)
    return Selection(cluster, cluster_origin, *user, name, context.namespace)


def _in_cluster() -> Selection:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ.get("KUBERNETES_SERVICE_PORT")
    if not port:
        raise InputError("in-cluster config: KUBERNETES_SERVICE_PORT is not set")
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    origin = Origin(SERVICE_ACCOUNT / "token", "", "")
    cluster = Cluster(server=server, certificate_authority="ca.crt")
    return Selection(cluster, origin, User(token_file="token"), origin)
