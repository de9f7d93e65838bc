"""The options by which `estimate` and `reserve` are told of a workload."""

import sys
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from schedbus.client import Client
from schedbus.model.errors import InputError
from schedbus.model.labels import parse_selector
from schedbus.model.meta import is_object_name
from schedbus.runtime.settings import Settings
from schedbus.workloads import Workload, read_requests, tolerating
from schedbus_cli.options import Selector, qualified
from schedbus_cli.output import plain


def _option(*names: str, metavar: str, about: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=about, show_default=False)


Many = list[str] | None
_FILE_ENDINGS = (".yaml", ".yml", ".json")


@dataclass
class WorkloadOptions:
    targets: Annotated[
        Many, typer.Argument(metavar="[KIND/NAME]...", help="As for --like.", show_default=False)
    ] = None
    files: Annotated[
        Many, _option("-f", "--filename", metavar="FILE", about="A manifest, a folder, or -.")
    ] = None
    like: Annotated[
        Many, _option(metavar="KIND/NAME", about="A pod or workload of the cluster.")
    ] = None
    request: Annotated[
        Many, _option(metavar="AMOUNTS", about="A plain pod, such as cpu=2,nvidia.com/gpu=8.")
    ] = None
    tolerate: Annotated[
        Many, _option(metavar="TAINT", about="Also tolerate KEY[=VALUE][:EFFECT], or * for all.")
    ] = None
    names: Annotated[
        Many, _option("--name", metavar="NAME", about="Of several workloads: [KIND/]NAME[:ROLE].")
    ] = None
    together: Annotated[
        bool, typer.Option("--together", help="Count whole sets of the workloads.")
    ] = False
    namespace: Annotated[
        str, _option("-n", "--namespace", metavar="NAME", about="Else the manifest's, or default.")
    ] = ""
    replicas: Annotated[
        int | None, _option(metavar="N", about="How many more pods, or whole sets, are wanted.")
    ] = None
    server_dry_run: Annotated[
        bool, typer.Option("--server-dry-run", help="Have the API server finish the pods first.")
    ] = False
    selector: Selector = ""

    async def read(self, settings: Settings, flags: dict[str, str]) -> Workload:
        if files := [each for each in self.targets or () if each.endswith(_FILE_ENDINGS)]:
            raise InputError(f"to read a file, say -f {files[0][:200]}")
        like = [*qualified(self.targets or ()), *(self.like or ())]
        if bool(self.files or like) == bool(self.request):
            raise InputError("describe the pod with -f FILE or --like KIND/NAME, or else --request")
        if self.namespace and not is_object_name(self.namespace):
            raise InputError(f"-n: {self.namespace[:80]!r} is not the name of a namespace")
        if self.request and (self.names or self.together):
            raise InputError("--name and --together are for the workloads of -f or --like")
        parse_selector(self.selector)
        if not self.namespace and (like or "kubeconfig" in flags or "context" in flags):
            _mention_context_namespace(settings)
        async with Client(settings) as client:
            if self.request:
                workload = read_requests(self.request, self.namespace)
            else:
                workload = await client.workload(
                    *self.files or (),
                    like=like,
                    names=self.names or (),
                    together=self.together,
                    namespace=self.namespace,
                )
            workload = tolerating(workload, self.tolerate or ())
            workload = workload if self.replicas is None else workload.wanting(self.replicas)
            return await client.dry_run(workload) if self.server_dry_run else workload


def _mention_context_namespace(settings: Settings) -> None:
    from schedbus.kube.credentials.kubeconfig import select  # Slow to import.

    theirs = plain(select(settings.kubeconfig, settings.context).namespace)
    if theirs not in ("", "default"):
        print(f"The context's namespace is not used; for that, add -n {theirs}.", file=sys.stderr)
