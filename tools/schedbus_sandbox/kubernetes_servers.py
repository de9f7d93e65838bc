"""etcd and the three Kubernetes servers, set up for speed rather than for durability."""

import json
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from schedbus_sandbox.credentials import Authority, write_kubeconfig, write_private
from schedbus_sandbox.ports import LOOPBACK, Port
from schedbus_sandbox.server import Server, flags
from schedbus_sandbox.session import Session

SCHEDULER_NAMES = ("default-scheduler", "volcano")

# No node lifecycle or pod garbage collection: nodes and pods stay as they were written.
CONTROLLERS = (
    "clusterrole-aggregation",
    "deployment",
    "garbagecollector",
    "job",
    "namespace",
    "replicaset",
    "resourceclaim-controller",
    "resourcequota",
    "statefulset",
)

_CLIENT_QPS = 1000


class Etcd(Server):
    """etcd without fsync. It has an authority of its own, so no cluster user can reach it."""

    def __init__(self, folder: Path, *, args: Sequence[str] = ()) -> None:
        super().__init__("etcd", folder)
        self.authority = Authority(self.folder / "pki")
        self.identity = self.authority.issue("etcd")
        self.url = f"https://{LOOPBACK}:{self.port}"
        self._tls = self.authority.client_context(self.identity)
        self._peer_port = Port()
        peer = f"https://{LOOPBACK}:{self._peer_port.number}"
        tls = {
            "cert-file": self.identity.cert,
            "key-file": self.identity.key,
            "trusted-ca-file": self.authority.cert,
            "client-cert-auth": "true",
        }
        settings = {
            "data-dir": self.data,
            "listen-client-urls": self.url,
            "advertise-client-urls": self.url,
            "listen-peer-urls": peer,
            "initial-advertise-peer-urls": peer,
            "initial-cluster": f"default={peer}",
            "unsafe-no-fsync": "true",
            "quota-backend-bytes": 8 << 30,
            **tls,
            **{f"peer-{name}": value for name, value in tls.items()},
        }
        self.command += [*flags(settings), *args]
        # As kubeadm sets it: an old etcd moves a quiet kind's bookmarks in no other way. Unlike the
        # flag, the variable does no harm to an etcd that no longer knows it.
        self.env = {**(self.env or {}), "ETCD_EXPERIMENTAL_WATCH_PROGRESS_NOTIFY_INTERVAL": "5s"}

    def answers(self) -> bool:
        return self._is_ok(self._tls, "/health")


class ApiServer(Server):
    """kube-apiserver with RBAC. It accepts `token`, its authority's certificates and the tokens
    of service accounts; `kubeconfig` is an administrator's.
    """

    def __init__(self, folder: Path, etcd: Etcd, *, args: Sequence[str] = ()) -> None:
        super().__init__("kube-apiserver", folder)
        self.url = f"https://{LOOPBACK}:{self.port}"
        self.token = secrets.token_hex(16)
        self.authority = Authority(self.folder / "pki")
        self.identity = self.authority.issue("kube-apiserver")
        self.kubeconfig = self.write_kubeconfig(self.folder / "kubeconfig", {"token": self.token})
        self._tls = self.authority.client_context()
        signer = self.authority.issue("service-accounts")
        tokens = f"{self.token},admin,admin,system:masters\n"
        settings = {
            "etcd-servers": etcd.url,
            "etcd-cafile": etcd.authority.cert,
            "etcd-certfile": etcd.identity.cert,
            "etcd-keyfile": etcd.identity.key,
            **_serving(self, self),
            "advertise-address": LOOPBACK,
            "endpoint-reconciler-type": "none",
            "service-cluster-ip-range": "10.96.0.0/16",
            "authorization-mode": "RBAC",
            "client-ca-file": self.authority.cert,
            "token-auth-file": write_private(self.folder / "tokens.csv", tokens),
            "service-account-issuer": "https://kubernetes.default.svc",
            "service-account-key-file": signer.cert,
            "service-account-signing-key-file": signer.key,
            # These wait for controllers that we do not run: one to make each namespace's
            # service account, and one to lift the not-ready taint from each new node.
            "disable-admission-plugins": "ServiceAccount,TaintNodesByCondition",
            "delete-collection-workers": 8,
            # Otherwise open watches hold up a stop for a minute.
            "shutdown-watch-termination-grace-period": "1s",
        }
        self.command += [*flags(settings), *args]

    def answers(self) -> bool:
        paths = ("/readyz", "/api/v1/namespaces/default", "/api/v1/namespaces/kube-system")
        with self.session() as session:
            return all(session.call("GET", path)[0] == 200 for path in paths)

    def write_kubeconfig(self, path: Path, user: Mapping[str, object]) -> Path:
        """Write a kubeconfig for this server with the given user entry."""
        return write_kubeconfig(path, server=self.url, ca=self.authority.cert, user=user)

    def request(self, method: str, path: str, body: object = None) -> Any:
        """One blocking call as the administrator, for set-up where no event loop runs."""
        with self.session() as session:
            return session.request(method, path, body)

    @contextmanager
    def session(self) -> Iterator[Session]:
        """For many calls in a row: a TLS handshake costs more than most of them."""
        with closing(self._connect(self._tls)) as connection:
            yield Session(connection, self.token)


class Scheduler(Server):
    """kube-scheduler, with a profile for each of `names`. It answers once its caches are synced.

    `config` overrides top-level fields of its KubeSchedulerConfiguration.
    """

    def __init__(
        self,
        folder: Path,
        apiserver: ApiServer,
        *,
        names: Sequence[str] = SCHEDULER_NAMES,
        config: Mapping[str, object] | None = None,
        args: Sequence[str] = (),
    ) -> None:
        super().__init__("kube-scheduler", folder)
        self.url = f"https://{LOOPBACK}:{self.port}"
        self._tls = apiserver.authority.client_context()
        configuration = {**scheduler_configuration(apiserver.kubeconfig, names), **(config or {})}
        file = write_private(self.folder / "scheduler.json", json.dumps(configuration))
        self.command += [*flags({"config": file, **_serving(self, apiserver)}), *args]

    def answers(self) -> bool:
        return self._is_ok(self._tls, "/readyz")


class ControllerManager(Server):
    """kube-controller-manager, running `controllers` alone."""

    def __init__(
        self,
        folder: Path,
        apiserver: ApiServer,
        *,
        controllers: Sequence[str] = CONTROLLERS,
        args: Sequence[str] = (),
    ) -> None:
        super().__init__("kube-controller-manager", folder)
        self.url = f"https://{LOOPBACK}:{self.port}"
        self._tls = apiserver.authority.client_context()
        settings = {
            "kubeconfig": apiserver.kubeconfig,
            "controllers": ",".join(controllers),
            "leader-elect": "false",
            "kube-api-qps": _CLIENT_QPS,
            "kube-api-burst": _CLIENT_QPS,
            **_serving(self, apiserver),
        }
        self.command += [*flags(settings), *args]

    def answers(self) -> bool:
        return self._is_ok(self._tls, "/healthz")


def scheduler_configuration(
    kubeconfig: Path, names: Sequence[str] = SCHEDULER_NAMES
) -> dict[str, object]:
    connection = {"kubeconfig": str(kubeconfig), "qps": _CLIENT_QPS, "burst": _CLIENT_QPS}
    return {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": connection,
        "leaderElection": {"leaderElect": False},
        "profiles": [{"schedulerName": name} for name in names],
    }


def _serving(server: Server, apiserver: ApiServer) -> dict[str, object]:
    return {
        "bind-address": LOOPBACK,
        "secure-port": server.port,
        "tls-cert-file": apiserver.identity.cert,
        "tls-private-key-file": apiserver.identity.key,
    }
