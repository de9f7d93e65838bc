"""The objects of some files, and the references from one to another."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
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
    def identity(self) -> str:
        return f"{self.namespace}/{self.title}"

    def digest(self, part: str = "") -> str:
        """A label value that is this object's own, or that of one part of it."""
        return hashlib.sha1(f"{self.identity}:{part}".encode(), usedforsecurity=False).hexdigest()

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

    @classmethod
    def to(cls, resource: Resource, name: Field, namespace: str) -> "Reference":
        if not is_object_name(name.text()):
            raise name.error(f"must be the name of a {resource.kind}")
        return cls(resource, namespace if resource.namespaced else "", name.text())

    @property
    def key(self) -> str:
        return object_key(self.namespace, self.name)

    def __str__(self) -> str:
        return f"{self.resource.kind} {self.key}" if self.name else f"a {self.resource.kind}"


class NotFetchedError(InputError):
    """A workload refers to objects that no file has. Fetch them, and read it again."""

    def __init__(self, message: str, references: Sequence[Reference], *, optional: bool) -> None:
        super().__init__(message)
        self.references = references
        self.optional = optional
        """The workload can be read without them, if less exactly."""


@dataclass(frozen=True)
class Objects:
    manifests: Sequence[Manifest] = ()
    fetched: Mapping[Reference, Sequence[Any]] | None = None
    """What the cluster had for each reference that was looked up. None if it cannot be asked."""

    def of_kind(self, group: str, kind: str) -> list[Manifest]:
        return [each for each in self.manifests if (each.group, each.kind) == (group, kind)]

    def in_files(self, *references: Reference) -> list[Manifest]:
        found = []
        for wanted in references:
            resource = wanted.resource
            matches = [
                each
                for each in self.of_kind(resource.api_version.rpartition("/")[0], resource.kind)
                if wanted.name in ("", each.name) and wanted.namespace in ("", each.namespace)
            ]
            # With `-n`, namesakes from several namespaces all match. The one at home there leads.
            found += sorted(matches, key=lambda each: each.own_namespace != wanted.namespace)
        return found

    def in_cluster(self, *references: Reference, needed_by: Field | None = None) -> list[Manifest]:
        """Unless they are `needed_by` a field, a cluster that cannot be asked has none."""
        fetched = self.fetched or {}
        path = f"{needed_by.path}: " if needed_by is not None else ""
        lack = f"{path}needs {' or '.join(map(str, references))}, which is not in the files"
        if self.fetched is not None and (new := [e for e in references if e not in fetched]):
            raise NotFetchedError(lack, new, optional=needed_by is None)
        found = [
            Manifest("the cluster", each.resource.kind, Field(body), each.namespace)
            for each in references
            for body in fetched.get(each, ())
        ]
        if needed_by is not None and not found:
            raise InputError(lack if self.fetched is None else f"{lack} or the cluster")
        return found

    def find(self, *references: Reference, needed_by: Field | None = None) -> list[Manifest]:
        """The files come first, since they say what is about to be."""
        return self.in_files(*references) or self.in_cluster(*references, needed_by=needed_by)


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
