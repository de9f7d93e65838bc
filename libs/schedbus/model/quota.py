"""A namespace's ResourceQuota."""

from msgspec import field

from schedbus.model.meta import Fields, Object
from schedbus.model.quantity import ResourceList


class ScopeRequirement(Fields):
    scope_name: str = ""
    operator: str = ""
    values: tuple[str, ...] = ()


class ScopeSelector(Fields):
    match_expressions: tuple[ScopeRequirement, ...] = ()


class QuotaSpec(Fields):
    scopes: tuple[str, ...] = ()
    scope_selector: ScopeSelector | None = None


class QuotaStatus(Fields):
    hard: ResourceList = {}
    used: ResourceList = {}


class ResourceQuota(Object):
    spec: QuotaSpec = field(default_factory=QuotaSpec)
    status: QuotaStatus = field(default_factory=QuotaStatus)
