"""Finds the workloads among the objects of some files, and turns the chosen ones into pod sets."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from schedbus.model.errors import InputError
from schedbus.workloads.choice import choose
from schedbus.workloads.devices import devices_for
from schedbus.workloads.fields import listed, within
from schedbus.workloads.files import Documents, Source, read_sources
from schedbus.workloads.objects import Manifest, Objects, Reference, manifests_in
from schedbus.workloads.operators import may_make_pods, reader_for
from schedbus.workloads.operators.argo import template_lenders
from schedbus.workloads.operators.builtin import is_waiting, ready_pods
from schedbus.workloads.queues import in_queues
from schedbus.workloads.roles import Reader, Role
from schedbus.workloads.storage import storage_for
from schedbus.workloads.workload import Part, Workload

_MAX_REMARKS = 20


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
    objects, names = Objects(manifests, fetched), [names] if isinstance(names, str) else names
    lenders = {
        each for each in template_lenders(objects) if each.title not in map(str.lower, names)
    }
    readers = {e: reader for e in manifests if e not in lenders and (reader := reader_for(e))}
    unknown = [each for each in manifests if reader_for(each) is None and may_make_pods(each)]
    with within(listed(documents) or "no manifest was given"):
        if not readers:
            kinds = dict.fromkeys(map(_kind, manifests))
            found = f"only {listed(kinds)}" if kinds else "no Kubernetes object"
            raise InputError(f"no Pod or workload with a pod template: found {found}")
        # One that we cannot read can still be named, and is then refused.
        candidates = [*readers, *(each for each in unknown if _is_only_match(each, readers, names))]
        chosen = choose(candidates, names, together=together)
    parts: list[Part] = []
    unread = [] if names else [f"any pods of {each.title}, an unknown kind" for each in unknown]
    for manifest, wanted in chosen.items():
        with within(f"{manifest.source}: {manifest.title}"):
            if manifest not in readers:
                raise InputError(f"schedbus cannot read the pods of {_kind(manifest)}")
            for role in _roles(manifest, readers[manifest], wanted, objects):
                name = f"{manifest.title}:{role.name}" if role.name else manifest.title
                if role.other_step:
                    unread.append(f"{name}, which runs at another time")
                else:
                    parts.append(_part(manifest, role, name, objects))
    counts = [count for each in chosen if (count := ready_pods(each)) is not None]
    together = together or len(parts) > 1 or any(each.role.exclusive for each in parts)
    return Workload(
        tuple(parts),
        together=together,
        wanted_sets=1 if together else None,
        unread=_at_most_a_few(unread),
        ready=sum(counts) if counts else None,
        waiting=all(map(is_waiting, chosen)),
        objects=objects,
    )


def _roles(manifest: Manifest, read: Reader, wanted: set[str], objects: Objects) -> list[Role]:
    for key in ("name", "generateName", "namespace"):
        manifest.body["metadata"][key].text()
    roles = [in_queues(manifest, role, objects) for role in read(manifest, objects)]
    if not roles:
        raise InputError("spec: has no pod template")
    if unknown := wanted - {role.name.lower() for role in roles}:
        known = listed(role.name for role in roles if role.name) or "none"
        raise InputError(f"has no role {min(unknown)}; its roles: {known}")
    if not wanted:
        return roles
    # Some roles alone are not the gang, so they need all their pods.
    named = (role for role in roles if role.name.lower() in wanted)
    return [replace(role, minimum=None, gang=None, other_step=False) for role in named]


def _part(manifest: Manifest, role: Role, name: str, objects: Objects) -> Part:
    part = Part.of(role, name, manifest.namespace)
    spec = part.component.template.spec
    part.component.storage = storage_for(spec, role.claim_templates, manifest.namespace, objects)
    part.component.devices = devices_for(spec, manifest.namespace, objects)
    return part


def _is_only_match(unknown: Manifest, readable: Iterable[Manifest], names: Sequence[str]) -> bool:
    wanted = {name.lower().partition(":")[0] for name in names}
    by_name = unknown.name in wanted and all(each.name != unknown.name for each in readable)
    return by_name or unknown.title in wanted


def _kind(manifest: Manifest) -> str:
    if not manifest.kind:
        return "an object with no `kind`"
    return f"{manifest.kind} of {manifest.api_version}" if manifest.group else manifest.kind


def _at_most_a_few(remarks: Sequence[str]) -> tuple[str, ...]:
    more = len(remarks) - _MAX_REMARKS
    texts = (each.encode(errors="replace").decode() for each in remarks[:_MAX_REMARKS])
    return (*texts, *([f"the pods of {more} more objects"] if more > 0 else ()))
