"""A throw-away Kubernetes control plane."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from schedbus_sandbox.crds import minimal_crds
from schedbus_sandbox.errors import SandboxError
from schedbus_sandbox.kubernetes_servers import ApiServer, ControllerManager, Etcd, Scheduler
from schedbus_sandbox.manifests import Manifest
from schedbus_sandbox.server import START_SECONDS

_CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


class ControlPlane:
    """etcd and kube-apiserver with `crds` installed (by default, our minimal ones).

    `scheduler` and `controller_manager` run once they are started, and end with the rest.
    """

    def __init__(
        self,
        folder: Path,
        *,
        crds: Sequence[Manifest] | None = None,
        apiserver_args: Sequence[str] = (),
    ) -> None:
        self.folder = folder
        self.crds = minimal_crds() if crds is None else crds
        self.etcd = Etcd(folder / "etcd")
        self.apiserver = ApiServer(folder / "apiserver", self.etcd, args=apiserver_args)
        self.scheduler = Scheduler(folder / "scheduler", self.apiserver)
        self.controller_manager = ControllerManager(folder / "controller-manager", self.apiserver)
        self.url = self.apiserver.url
        self.token = self.apiserver.token
        self.kubeconfig = self.apiserver.kubeconfig

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        try:
            self.etcd.start()
            self.apiserver.start()
            self.install_crds(self.crds)
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        for server in (self.controller_manager, self.scheduler, self.apiserver, self.etcd):
            server.kill()

    def install_crds(self, crds: Sequence[Manifest]) -> None:
        """Apply definitions, and return once their resources are served."""
        for crd in crds:
            path = f"{_CRDS}/{crd['metadata']['name']}?fieldManager=sandbox&force=true"
            self.apiserver.request("PATCH", path, crd)
        deadline = time.monotonic() + START_SECONDS
        for crd in crds:
            spec = crd["spec"]
            for version in (each["name"] for each in spec["versions"] if each["served"]):
                self._wait_for(
                    f"/apis/{spec['group']}/{version}/{spec['names']['plural']}", deadline
                )

    def service_account_token(self, namespace: str, name: str, *, seconds: int = 3600) -> str:
        """A token for a service account, which is created if need be."""
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{name}"
        account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}}
        self.apiserver.request("PATCH", f"{path}?fieldManager=sandbox", account)
        wanted = {"spec": {"expirationSeconds": seconds}}
        return str(self.apiserver.request("POST", f"{path}/token", wanted)["status"]["token"])

    def _wait_for(self, path: str, deadline: float) -> None:
        while True:
            try:
                self.apiserver.request("GET", path)
                return
            except SandboxError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.05)
