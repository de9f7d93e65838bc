"""Fetches the manifests that `-f` and `--like` name."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from schedbus.model import resources
from schedbus.model.errors import InputError
from schedbus.model.meta import is_object_name, object_key
from schedbus.model.resources import Resource
from schedbus.runtime.settings import Settings
from schedbus_cli.manifests import MAX_BYTES

_SUFFIXES = (".yaml", ".yml", ".json")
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


def read_files(names: Sequence[str]) -> dict[str, bytes]:
    """Reads one byte past the size limit and no further, so that an endless pipe ends too."""
    files = {}
    for name in dict.fromkeys(names):
        try:
            if name == "-":
                files["stdin"] = sys.stdin.buffer.read(MAX_BYTES + 1)
                continue
            for path in _paths(name):
                with path.open("rb") as file:
                    files[str(path)] = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise InputError(f"{error.filename or name}: {error.strerror}") from None
    return files


def _paths(name: str) -> Iterator[Path]:
    if not name or "://" in name:
        raise InputError(f"-f: {name!r} is not a path; to read from a pipe, use `-f -`")
    if not (path := Path(name)).is_dir():
        yield path
    elif found := sorted(
        p for p in path.iterdir() if p.suffix.lower() in _SUFFIXES and p.is_file()
    ):
        yield from found
    else:
        raise InputError(f"{name}: the folder has no .yaml, .yml or .json file")


async def fetch_objects(
    settings: Settings, references: Sequence[str], namespace: str
) -> dict[str, bytes]:
    """From the API server, since the bus has neither volumes nor the templates of workloads."""
    from schedbus.kube import Api  # aiohttp takes longer to import than an estimate does to run.

    wanted = {reference: _locate(reference) for reference in references}
    files = {}
    async with Api(settings.kubeconfig, settings.context) as api:
        for reference, (resource, name) in wanted.items():
            found = await api.get(resource, object_key(namespace, name))
            if found is None:
                raise InputError(f"--like: namespace {namespace} has no {reference}; see -n")
            files[f"--like {reference}"] = msgspec.json.encode(found)
    return files


def _locate(reference: str) -> tuple[Resource, str]:
    """Takes kubectl's spellings: `deploy/web`, `deployments/web` and `deployment.apps/web`."""
    kind, _, name = reference.partition("/")
    if not is_object_name(name):
        raise InputError(f"--like: {reference!r} is not like pod/NAME or deployment/NAME")
    kind, _, group = kind.lower().partition(".")
    for resource, short in _SHORT_NAMES.items():
        in_group = group in ("", resource.api_version.rpartition("/")[0])
        if in_group and kind in (short, resource.plural, resource.kind.lower()):
            return resource, name
    kinds = ", ".join(resource.kind.lower() for resource in _SHORT_NAMES)
    raise InputError(
        f"--like takes {kinds}; for another kind, pipe `kubectl get {reference} -o yaml` to `-f -`"
    )
