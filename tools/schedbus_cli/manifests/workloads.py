"""Finds the workloads among a file's objects, and turns the chosen ones into components."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from msgspec.structs import replace

from schedbus.model.errors import InputError
from schedbus.model.estimates import Component
from schedbus_cli.manifests.documents import read_documents
from schedbus_cli.manifests.fields import Field
from schedbus_cli.manifests.kinds import Reader, Role, is_waiting, reader_for, ready_pods
from schedbus_cli.manifests.templates import read_template

_MAX_LISTED = 10


@dataclass(frozen=True)
class Subject:
    """What an estimate is about."""

    components: tuple[Component, ...]
    ignored: tuple[str, ...] = ()
    ready: int | None = None
    """How many of its pods are ready, if it came out of a cluster in which it has some."""
    waiting: bool = False
    """It is a pod that was admitted and has no node yet."""


@dataclass(frozen=True)
class _Workload:
    source: str
    kind: str
    manifest: Field
    reader: Reader

    @property
    def name(self) -> str:
        names = (self.manifest.peek("metadata", key) for key in ("name", "generateName"))
        return str(next(filter(None, names), "unnamed"))[:253]

    @property
    def title(self) -> str:
        return f"{self.kind.lower()}/{self.name}"


def read_manifests(
    files: Mapping[str, bytes],
    *,
    names: Sequence[str] = (),
    together: bool = False,
    namespace: str = "",
) -> Subject:
    """Read the one workload in these files, or those that `names` and `together` ask for.

    Only the chosen workloads have to be valid. `namespace` overrides their own.
    """
    workloads, others = [], []
    for source, data in files.items():
        with _within(source):
            documents = read_documents(data)
        for kind, manifest in _objects(documents):
            if reader := reader_for(kind, manifest):
                workloads.append(_Workload(source, kind, manifest, reader))
            else:
                others.append(kind or "an object with no `kind`")
    with _within(_listed(files)):
        if not workloads:
            found = f"only {_listed(dict.fromkeys(others))}" if others else "no Kubernetes object"
            raise InputError(f"no Pod or workload with a pod template: found {found}")
        chosen = _choose(workloads, names, namespace)
        if len(chosen) > 1 and not together:
            raise InputError(
                f"{len(chosen)} workloads ({_listed(each.title for each, _ in chosen)}): "
                f"{_way_to_choose([each for each, _ in chosen])}, or count sets with --together"
            )
    return _subject(chosen, namespace)


def _objects(documents: Iterable[object], implied: str = "") -> Iterator[tuple[str, Field]]:
    """Each object with its kind, out of any lists. The items of a PodList do not state theirs."""
    for document in documents:
        if isinstance(document, list):
            yield from _objects(document)
        elif isinstance(document, dict) and document:
            kind = str(document.get("kind") or implied)[:63]
            if kind.endswith("List") and isinstance(document.get("items"), list):
                version = {"apiVersion": document.get("apiVersion")} if kind != "List" else {}
                items = (version | each for each in document["items"] if isinstance(each, dict))
                yield from _objects(items, kind.removesuffix("List"))
            else:
                yield kind, Field(document)


def _choose(
    workloads: Sequence[_Workload], names: Sequence[str], namespace: str
) -> list[tuple[_Workload, set[str]]]:
    """The named workloads in file order, each with its named roles. No roles means all."""
    roles: dict[int, set[str]] = {}
    for name in names:
        matches = {i: role for i, each in enumerate(workloads) for role in _matches(each, name)}
        if not matches:
            titles = _listed(each.title for each in workloads)
            raise InputError(f"no workload is named {name}: found {titles}")
        # `kubectl get -A` may list one name in several namespaces.
        local = [i for i in matches if _namespace(workloads[i]) == namespace]
        for i in local or matches:
            roles.setdefault(i, set()).add(matches[i])
    return [
        (each, set() if "" in roles.get(i, {""}) else roles[i])
        for i, each in enumerate(workloads)
        if i in roles or not names
    ]


def _matches(workload: _Workload, wanted: str) -> Iterator[str]:
    """If `[KIND/]NAME[:ROLE]` means this workload, the role."""
    name, _, role = wanted.lower().partition(":")
    if name in (workload.name.lower(), workload.title.lower()):
        yield role


def _namespace(workload: _Workload) -> object:
    return workload.manifest.peek("metadata", "namespace")


def _way_to_choose(workloads: Sequence[_Workload]) -> str:
    if len({each.title for each in workloads}) > 1:
        return "choose one with --name KIND/NAME"
    if len({str(_namespace(each)) for each in workloads}) > 1:
        return "choose one with --name and -n"
    return "keep one"


def _subject(chosen: Sequence[tuple[_Workload, set[str]]], namespace: str) -> Subject:
    components, ignored = [], set()
    for workload, wanted in chosen:
        with _within(f"{workload.source}: {workload.title}"):
            metadata = workload.manifest["metadata"]
            home = namespace or metadata["namespace"].text() or "default"
            for role in _roles(workload, wanted):
                name = Field(workload.title, "metadata.name").text()
                component, left_out = _component(role, name, home)
                components.append(component)
                ignored |= left_out
    counts = [count for each, _ in chosen if (count := ready_pods(each.manifest)) is not None]
    return Subject(
        tuple(components),
        tuple(sorted(ignored)),
        ready=sum(counts) if counts else None,
        waiting=all(each.kind == "Pod" and is_waiting(each.manifest) for each, _ in chosen),
    )


def _roles(workload: _Workload, wanted: set[str]) -> list[Role]:
    roles = list(workload.reader(workload.manifest))
    if not roles:
        raise InputError("spec: has no pod template")
    if unknown := wanted - {role.name.lower() for role in roles}:
        known = _listed(role.name for role in roles if role.name) or "none"
        raise InputError(f"has no role {min(unknown)}; its roles: {known}")
    return [role for role in roles if not wanted or role.name.lower() in wanted]


def _component(role: Role, title: str, namespace: str) -> tuple[Component, set[str]]:
    template, ignored = read_template(role.template)
    spec = template.spec
    template = replace(
        template,
        metadata=replace(template.metadata, labels=role.labels | template.metadata.labels),
        spec=replace(
            spec,
            node_name="" if role.unbind else spec.node_name,
            tolerations=spec.tolerations + role.tolerations,
            scheduler_name=spec.scheduler_name or role.scheduler_name,
            priority_class_name=spec.priority_class_name or role.priority_class_name,
        ),
    )
    component = Component(
        name=f"{title}:{role.name}" if role.name else title,
        namespace=namespace,
        template=template,
        replicas=role.replicas,
        one_per_node=role.one_per_node,
    )
    return component, ignored | set(role.ignored)


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def _listed(names: Iterable[str]) -> str:
    every = list(names)
    more = f" and {len(every) - _MAX_LISTED} more" if len(every) > _MAX_LISTED else ""
    return ", ".join(every[:_MAX_LISTED]) + more
