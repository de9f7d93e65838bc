"""The objects of some files, and the references from one to another."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from schedbus.model.errors import InputError
from schedbus.model.meta import is_object_name, object_key
from schedbus.model.resources import Resource
from schedbus.workloads.fields import Field


@dataclass(frozen=True, eq=False)
class Manifest:
    """One object. Its properties never fail, however odd it is."""

    source: str
    kind: str
    body: Field
    asked_namespace: str = ""
    """Overrides its own."""

    @property
    def api_version(self) -> str:
        return str(self.body.peek("apiVersion") or "")[:320]

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def name(self) -> str:
        names = (self.body.peek("metadata", key) for key in ("name", "generateName"))
        return str(next(filter(None, names), "unnamed"))[:253]

    @property
    def own_namespace(self) -> str:
        return str(self.body.peek("metadata", "namespace") or "")

    @property
    def namespace(self) -> str:
        return self.asked_namespace or self.own_namespace or "default"

    @property
    def title(self) -> str:
        return f"{self.kind.lower()}/{self.name}"

    @property
    def is_stored(self) -> bool:
        """Whether it came out of an API server."""
        stamps = ("uid", "resourceVersion", "creationTimestamp")
        return bool(self.body.peek("status", "phase")) or any(
            self.body.peek("metadata", each) for each in stamps
        )


@dataclass(frozen=True)
class Reference:
    resource: Resource
    namespace: str
    name: str
    """Empty for all the objects of the kind."""

    @property
    def key(self) -> str:
        return object_key(self.namespace, self.name)

    def __str__(self) -> str:
        return f"{self.resource.kind} {self.key}" if self.name else f"a {self.resource.kind}"


class MissingObjectError(InputError):
    """A workload refers to an object that no file has. A caller may fetch it and read again."""

    def __init__(self, message: str, references: Sequence[Reference]) -> None:
        super().__init__(message)
        self.references = references


@dataclass(frozen=True)
class Objects:
    manifests: Sequence[Manifest] = ()
    fetched: Mapping[Reference, Sequence[Any]] = field(default_factory=dict)
    """What the cluster had for each reference that has been looked up there."""

    def of_kind(self, group: str, kind: str) -> list[Manifest]:
        return [each for each in self.manifests if (each.group, each.kind) == (group, kind)]

    def find(self, reference: Reference) -> list[Manifest]:
        """From the files if they have it, since they say what is about to be; else the cluster."""
        resource = reference.resource
        found = [
            each
            for each in self.of_kind(resource.api_version.rpartition("/")[0], resource.kind)
            if reference.name in ("", each.name) and reference.namespace in ("", each.namespace)
        ]
        # With `-n`, namesakes from several namespaces all match. The one that lives there leads.
        found.sort(key=lambda each: each.own_namespace != reference.namespace)
        return found or [
            Manifest("the cluster", resource.kind, Field(each), reference.namespace)
            for each in self.fetched.get(reference, ())
        ]

    def follow(self, pointer: Field, resource: Resource, namespace: str = "") -> Manifest:
        """The object whose name is in this field."""
        if not is_object_name(pointer.text()):
            raise pointer.error(f"must be the name of a {resource.kind}")
        return self.require(pointer, Reference(resource, namespace, pointer.text()))[0]

    def require(self, pointer: Field, *references: Reference) -> list[Manifest]:
        """The objects of these references, in their order. There must be at least one."""
        if found := [manifest for each in references for manifest in self.find(each)]:
            return found
        wanted = f"{pointer.path}: needs {' or '.join(map(str, references))}"
        if unasked := [each for each in references if each not in self.fetched]:
            raise MissingObjectError(f"{wanted}, which is not in the files", unasked)
        raise InputError(f"{wanted}, which is in neither the files nor the cluster")


def manifests_in(source: str, documents: Iterable[object], namespace: str) -> Iterator[Manifest]:
    for kind, document in _unlisted(documents):
        yield Manifest(source, kind, Field(document), namespace)


def _unlisted(documents: Iterable[object], implied: str = "") -> Iterator[tuple[str, object]]:
    """Each object with its kind, out of any lists. The items of a PodList do not state theirs."""
    for document in documents:
        if isinstance(document, list):
            yield from _unlisted(document)
        elif isinstance(document, dict) and document:
            kind = str(document.get("kind") or implied)[:63]
            if kind.endswith("List") and isinstance(document.get("items"), list):
                version = {"apiVersion": document.get("apiVersion")} if kind != "List" else {}
                items = (version | each for each in document["items"] if isinstance(each, dict))
                yield from _unlisted(items, kind.removesuffix("List"))
            else:
                yield kind, document
