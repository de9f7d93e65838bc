"""Reads a workload, and fetches from the API server what its files do not have.

The bus has neither the templates of workloads nor the objects that they refer to.
"""

from collections.abc import Sequence
from typing import Any

from schedbus.model import resources
from schedbus.model.errors import InputError, UnavailableError, describe
from schedbus.model.meta import is_object_name
from schedbus.model.resources import Resource
from schedbus.workloads.files import Source, read_sources
from schedbus.workloads.objects import NotFetchedError, Reference
from schedbus.workloads.reading import find_workload
from schedbus.workloads.workload import Workload

_SHORT_NAMES = {
    resources.PODS: "po",
    resources.DEPLOYMENTS: "deploy",
    resources.REPLICASETS: "rs",
    resources.STATEFULSETS: "sts",
    resources.DAEMONSETS: "ds",
    resources.JOBS: "job",
    Resource("batch/v1", "CronJob", "cronjobs"): "cj",
    resources.BROADCASTJOBS: "bcj",
}


async def look_up_workload(
    sources: Sequence[Source],
    *,
    like: Sequence[str] = (),
    names: Sequence[str] = (),
    together: bool = False,
    namespace: str = "",
    kubeconfig: str | None = None,
    context: str | None = None,
) -> Workload:
    """The kubeconfig is opened only for `like`, or for a reference that leads out of the files."""
    documents = read_sources(sources)
    live = {_locate(each, namespace or "default"): each for each in like}
    for reference, found in (await _fetch(list(live), kubeconfig, context)).items():
        if not found:
            home, text = reference.namespace, live[reference]
            raise InputError(f"--like: namespace {home} has no {text}; see -n")
        documents[f"--like {live[reference]}"] = found
    fetched: dict[Reference, list[Any]] = {}
    while True:  # Each turn fetches a reference that none before it did.
        try:
            return find_workload(
                documents, names=names, together=together, namespace=namespace, fetched=fetched
            )
        except NotFetchedError as missing:
            try:
                fetched |= await _fetch(missing.references, kubeconfig, context)
            except (InputError, UnavailableError) as error:
                if missing.optional:  # The answer will name what it could not see.
                    fetched |= {each: [] for each in missing.references}
                    continue
                kind = InputError if isinstance(error, InputError) else UnavailableError
                raise kind(f"{missing}, and asking the cluster failed: {describe(error)}") from None


async def _fetch(
    references: Sequence[Reference], kubeconfig: str | None, context: str | None
) -> dict[Reference, list[Any]]:
    if not references:
        return {}
    from schedbus.kube import Api, ApiError  # aiohttp takes longer to import than an estimate does.

    found: dict[Reference, list[Any]] = {each: [] for each in references}
    async with Api(kubeconfig, context) as api:
        for each in references:
            try:
                if not each.name:
                    found[each] = await api.list(each.resource, each.namespace)
                elif one := await api.get(each.resource, each.key):
                    found[each] = [one]
            except ApiError as error:
                if not await api.is_not_found(error, each.resource):
                    raise
    return found


def _locate(text: str, namespace: str) -> Reference:
    """Takes kubectl's spellings: `deploy/web`, `deployments/web` and `deployment.apps/web`."""
    kind, _, name = text.partition("/")
    if not is_object_name(name):
        raise InputError(f"--like: {text!r} is not like pod/NAME or deployment/NAME")
    kind, _, group = kind.lower().partition(".")
    for resource, short in _SHORT_NAMES.items():
        in_group = group in ("", resource.api_version.rpartition("/")[0])
        if in_group and kind in (short, resource.plural, resource.kind.lower()):
            return Reference(resource, namespace, name)
    kinds = ", ".join(resource.kind.lower() for resource in _SHORT_NAMES)
    raise InputError(
        f"--like takes {kinds}; for another kind, pipe `kubectl get {text} -o yaml` to `-f -`"
    )
