"""Finds the workloads among the objects of some files, and turns the chosen ones into pod sets."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from schedbus.model.errors import InputError
from schedbus.workloads.choice import choose
from schedbus.workloads.fields import listed, within
from schedbus.workloads.files import Documents, Source, read_sources
from schedbus.workloads.objects import Manifest, Objects, Reference, manifests_in
from schedbus.workloads.operators import reader_for
from schedbus.workloads.operators.builtin import is_waiting, ready_pods
from schedbus.workloads.roles import Reader
from schedbus.workloads.workload import Part, Workload


def read_workload(
    *sources: Source, names: Sequence[str] = (), together: bool = False, namespace: str = ""
) -> Workload:
    """Read the one workload in these sources, or those that `names` and `together` ask for.

    A source is a path, a file's content as bytes, or an object as a dict. A name is
    `[KIND/]NAME[:ROLE]`, and `namespace` overrides the manifests' own. Raises InputError.
    """
    return find_workload(read_sources(sources), names=names, together=together, namespace=namespace)


def find_workload(
    documents: Documents,
    *,
    names: Sequence[str] = (),
    together: bool = False,
    namespace: str = "",
    fetched: Mapping[Reference, Sequence[Any]] | None = None,
) -> Workload:
    """Only the chosen workloads have to be valid."""
    manifests = [
        each for source in documents for each in manifests_in(source, documents[source], namespace)
    ]
    objects = Objects(manifests, fetched or {})
    readers = {each: reader for each in manifests if (reader := reader_for(each))}
    with within(listed(documents) or "no manifest was given"):
        if not readers:
            kinds = dict.fromkeys(each.kind or "an object with no `kind`" for each in manifests)
            found = f"only {listed(kinds)}" if kinds else "no Kubernetes object"
            raise InputError(f"no Pod or workload with a pod template: found {found}")
        chosen = choose(
            list(readers), [names] if isinstance(names, str) else names, together=together
        )
    parts = tuple(
        part for each in chosen for part in _parts(each, readers[each], chosen[each], objects)
    )
    counts = [count for each in chosen if (count := ready_pods(each)) is not None]
    return Workload(
        parts,
        together=together or len(parts) > 1,
        ready=sum(counts) if counts else None,
        waiting=all(map(is_waiting, chosen)),
        objects=objects,
    )


def _parts(manifest: Manifest, read: Reader, wanted: set[str], objects: Objects) -> Iterator[Part]:
    with within(f"{manifest.source}: {manifest.title}"):
        for key in ("name", "namespace"):
            manifest.body["metadata"][key].text()
        roles = list(read(manifest, objects))
        if not roles:
            raise InputError("spec: has no pod template")
        if unknown := wanted - {role.name.lower() for role in roles}:
            known = listed(role.name for role in roles if role.name) or "none"
            raise InputError(f"has no role {min(unknown)}; its roles: {known}")
        for role in roles:
            if not wanted or role.name.lower() in wanted:
                name = f"{manifest.title}:{role.name}" if role.name else manifest.title
                yield Part.of(role, name, manifest.namespace)
