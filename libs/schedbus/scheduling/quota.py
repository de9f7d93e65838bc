"""ResourceQuota, by the rules of the API server's admission."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from schedbus.model.estimates import MAX_REPLICAS, QuotaLimit
from schedbus.model.labels import satisfies
from schedbus.model.meta import Requirement
from schedbus.model.pod import PodSpec
from schedbus.model.qos import is_native, qos_class
from schedbus.model.quantity import NANO, format_nanos, is_bytes, nanos
from schedbus.model.quota import ResourceQuota, ScopeRequirement
from schedbus.model.requests import Nanos, exact_limits, exact_requests
from schedbus.scheduling.shape import Shape

LIMIT_RANGE = "a quota refuses the pod as written, but a LimitRange may fill in what it lacks"

_COMPUTE = ("cpu", "memory", "ephemeral-storage")
# A quota on one of these refuses a pod unless each of its containers states it.
_MANDATORY = frozenset(
    f"{prefix}{name}" for prefix in ("", "requests.", "limits.") for name in ("cpu", "memory")
)


def quota_usage(spec: PodSpec) -> Nanos:
    """What one unfinished pod is charged, under every name that a quota may use for it."""
    usage = {"pods": NANO, "count/pods": NANO}
    for name, value in exact_requests(spec).items():
        if name in _COMPUTE or name.startswith("hugepages-"):
            usage[name] = usage[f"requests.{name}"] = value
        elif not is_native(name):
            usage[f"requests.{name}"] = value
    limits = exact_limits(spec)
    return usage | {f"limits.{name}": limits[name] for name in _COMPUTE if name in limits}


def tightest_quota(
    quotas: Iterable[ResourceQuota], unit: Mapping[Shape, int], coming: Sequence[Shape] = ()
) -> tuple[QuotaLimit | None, set[str]]:
    """The line that admits the fewest units, and why that may be wrong.

    `unit` has the pods of each shape that count as one. The replicas of `coming` are charged first.
    """
    limits: list[QuotaLimit] = []
    refusals: list[QuotaLimit] = []
    for quota in quotas:
        if mine := {shape: size for shape, size in unit.items() if _applies(quota, shape)}:
            others = {shape: shape.replicas for shape in coming if _applies(quota, shape)}
            limits += _lines(quota, mine, _charge(others))
            refusals += (each for shape in mine for each in _unstated(quota, shape))
    tightest = min(limits, key=lambda each: (each.replicas, each.name, each.resource), default=None)
    if refusals and (tightest is None or tightest.replicas):
        return refusals[0], {LIMIT_RANGE}
    return tightest, set()


def _lines(quota: ResourceQuota, unit: Mapping[Shape, int], coming: Nanos) -> Iterator[QuotaLimit]:
    hard, used = quota.status.hard, quota.status.used
    for name, each in _charge(unit).items():
        if each and name in hard and name in used:
            left = max(nanos(hard[name]) - nanos(used[name]) - coming.get(name, 0), 0)
            count = min(left // each, MAX_REPLICAS)
            reason = f"{format_nanos(left, binary=is_bytes(name))} of {hard[name]} left"
            yield QuotaLimit(name=quota.key, resource=name, replicas=count, reason=reason)
    if not any(shape.partial for shape in unit):
        # Admission refuses every pod meanwhile, even one that would not draw on that line.
        for name in filter(_concerns_pods, hard.keys() - used.keys()):
            reason = "its usage has not been counted yet"
            yield QuotaLimit(name=quota.key, resource=name, replicas=0, reason=reason)


def _concerns_pods(line: str) -> bool:
    side, _, resource = line.partition(".")
    return (
        line in ("pods", "count/pods", *_COMPUTE)
        or line.startswith(("hugepages-", "requests.hugepages-"))
        or (side in ("requests", "limits") and resource in _COMPUTE)
        or (side == "requests" and not is_native(resource))
    )


def _charge(pods: Mapping[Shape, int]) -> Nanos:
    total: Counter[str] = Counter()
    for shape, count in pods.items():
        usage = quota_usage(shape.spec)
        if shape.partial:
            # Karmada's estimator also holds an extended resource to a quota under its bare name.
            usage |= {name.removeprefix("requests."): value for name, value in usage.items()}
        total.update({name: value * count for name, value in usage.items()})
    return total


def _unstated(quota: ResourceQuota, shape: Shape) -> Iterator[QuotaLimit]:
    spec = shape.spec
    if shape.partial or (spec.resources and (spec.resources.requests or spec.resources.limits)):
        return
    for name in sorted(_MANDATORY & quota.status.hard.keys()):
        side, _, resource = name.rpartition(".")
        if any(
            resource not in (each.resources.limits if side == "limits" else each.resources.requests)
            for each in spec.containers + spec.init_containers
        ):
            reason = f"every container must state {name}"
            yield QuotaLimit(name=quota.key, resource=name, replicas=0, reason=reason)


def _applies(quota: ResourceQuota, shape: Shape) -> bool:
    if quota.metadata.namespace != shape.namespace:
        return False
    scopes = [ScopeRequirement(name, "Exists") for name in quota.spec.scopes]
    scopes += quota.spec.scope_selector.match_expressions if quota.spec.scope_selector else ()
    return all(_in_scope(scope, shape) for scope in scopes)


def _in_scope(scope: ScopeRequirement, shape: Shape) -> bool:
    spec = shape.spec
    if scope.scope_name == "PriorityClass":
        labels = {"class": spec.priority_class_name} if spec.priority_class_name else {}
        return satisfies(Requirement("class", scope.operator, scope.values), labels)
    if shape.partial:
        return False
    match scope.scope_name:
        case "Terminating" | "NotTerminating":
            return (spec.active_deadline_seconds is not None) == (scope.scope_name == "Terminating")
        case "BestEffort" | "NotBestEffort":
            return (qos_class(spec) == "BestEffort") == (scope.scope_name == "BestEffort")
        case "CrossNamespacePodAffinity":
            terms = spec.pod_affinity + spec.anti_affinity
            return any(term.namespaces or term.namespace_selector for term in terms)
    return False
