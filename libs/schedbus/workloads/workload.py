"""A workload that has been read, and the query that asks about it."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from msgspec import structs

from schedbus.model.errors import InputError
from schedbus.model.estimates import MAX_REPLICAS, Component, EstimateQuery
from schedbus.workloads.fields import Field
from schedbus.workloads.node_features import needed_features
from schedbus.workloads.objects import Objects
from schedbus.workloads.roles import Role
from schedbus.workloads.templates import read_template


@dataclass(frozen=True)
class Part:
    """One set of like pods."""

    component: Component
    """Its scheduling facts, which are all that a query carries."""
    role: Role = field(compare=False, repr=False)
    """Its whole template, with the operator's additions. It has env and args, so it stays here."""
    ignored: frozenset[str] = frozenset()
    server_says: str = field(default="", repr=False)
    """Why a dry run refused it, in the API server's words. They may quote its env."""

    @classmethod
    def of(cls, role: Role, name: str, namespace: str) -> Self:
        template, ignored = read_template(role.template)
        component = Component(
            name=Field(name, "metadata.name").text(),
            namespace=namespace,
            template=template,
            replicas=role.replicas,
            one_per_node=role.one_per_node,
            owner_uid=role.owner_uid,
            minimum=role.minimum,
            gang=role.gang,
            exclusive=role.exclusive,
            admitted=role.admitted,
            node_features=tuple(needed_features(role.template["spec"])),
        )
        return cls(component, role, frozenset(ignored.union(role.ignored)))

    def with_template(self, template: Field) -> Self:
        trimmed, ignored = read_template(template)
        return type(self)(
            structs.replace(self.component, template=trimmed),
            replace(self.role, template=template),
            frozenset(ignored.union(self.role.ignored)),
        )


@dataclass(frozen=True)
class Workload:
    """What an estimate is about: one workload, or several that are counted together."""

    parts: tuple[Part, ...]
    together: bool = False
    """It is counted in whole sets."""
    wanted_sets: int | None = None
    unread: tuple[str, ...] = ()
    """Pods that the files may make, and that are not among the parts."""
    ready: int | None = None
    """How many of its pods are ready, if it came out of a cluster in which it has some."""
    waiting: bool = False
    """It is a pod that was admitted and has no node yet."""
    objects: Objects = field(default_factory=Objects, compare=False, repr=False)
    """All the objects of its files, such as claims and classes."""

    @property
    def components(self) -> tuple[Component, ...]:
        return tuple(each.component for each in self.parts)

    @property
    def ignored(self) -> tuple[str, ...]:
        """What the manifests have that may bear on the count, and that a query cannot carry."""
        return tuple(
            sorted({text for each in self.parts for text in each.ignored}.union(self.unread))
        )

    def query(
        self, *, selector: str = "", limit: int = 250, allow_stale: bool = False, grow: str = ""
    ) -> EstimateQuery:
        carried = {name for each in self.components for name in each.beyond_old_caches}
        return EstimateQuery(
            components=self.components,
            together=self.together,
            wanted_sets=self.wanted_sets,
            selector=selector,
            ignored=(*self.ignored, *sorted(carried)),
            limit=limit,
            allow_stale=allow_stale,
            grow=grow,
        )

    def wanting(self, count: int) -> Self:
        """With this many pods, or whole sets, wanted in place of its own number and minimum."""
        if not 0 <= count <= MAX_REPLICAS:
            raise InputError(f"the number wanted must be between 0 and {MAX_REPLICAS}")
        whole = {"minimum": None, "gang": None} | ({} if self.together else {"replicas": count})
        parts = [replace(e, component=structs.replace(e.component, **whole)) for e in self.parts]
        sets = count if self.together else None
        return replace(self, parts=tuple(parts), wanted_sets=sets, ready=None)

    def patched(self, patch: dict[str, Any]) -> Self:
        """With a patch laid over every pod template: mappings merge, and lists grow."""
        parts = (each.with_template(each.role.template.patched(patch)) for each in self.parts)
        return replace(self, parts=tuple(parts))
