"""ResourceQuota, by the rules of the API server's admission."""

from collections import Counter
from collections.abc import Iterator, Mapping

from schedbus.kinds import RESOURCEQUOTA
from schedbus.kinds.admission import LIMITRANGE
from schedbus.model.estimates import MAX_REPLICAS, QuotaLimit
from schedbus.model.labels import satisfies
from schedbus.model.meta import Requirement, split_key
from schedbus.model.pod import PodSpec
from schedbus.model.qos import is_native, qos_class
from schedbus.model.quantity import NANO, format_nanos, is_bytes, nanos
from schedbus.model.quota import ResourceQuota, ScopeRequirement
from schedbus.model.requests import Nanos, exact_limits, exact_requests
from schedbus.scheduling.framework import AdmissionPlugin, Demand
from schedbus.scheduling.pod_set import PodSet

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


class ResourceQuotas(AdmissionPlugin):
    kinds = (RESOURCEQUOTA, LIMITRANGE)

    def ceiling(self, demand: Demand) -> QuotaLimit | None:
        """The line that admits the fewest units."""
        store = self.cycle.objects(RESOURCEQUOTA)
        namespaces = {each.namespace for each in demand.unit}
        quotas = [quota for name in namespaces for quota in store.find("namespace", name)]
        self.cycle.budget.spend(30 * len(quotas) * len(self.cycle.pod_sets))
        coming = {each: each.replicas for each in demand.coming}
        limits: list[QuotaLimit] = []
        refusals: list[QuotaLimit] = []
        for quota in sorted(quotas, key=lambda each: each.key):
            unit, earlier = _charge(quota, demand.unit, demand), _charge(quota, coming, demand)
            once = _shared_charge(quota, demand) if demand.shared else {}
            limits += _lines(quota, unit, earlier, once)
            if mine := [e for e in demand.unit if not e.exists and _applies(quota, e)]:
                limits += () if any(each.partial for each in mine) else _uncounted(quota)
                refusals += (refusal for each in mine for refusal in _unstated(quota, each))
        tightest = min(limits, key=lambda e: (e.replicas, e.name, e.resource), default=None)
        if refusals and (tightest is None or tightest.replicas):
            if not self.cycle.require(LIMITRANGE):
                self.cycle.doubts.add(LIMIT_RANGE)
            return refusals[0]
        return tightest


def _lines(quota: ResourceQuota, unit: Nanos, coming: Nanos, once: Nanos) -> Iterator[QuotaLimit]:
    hard, used = quota.status.hard, quota.status.used
    for name in hard.keys() & used.keys():
        each, first = unit.get(name, 0), once.get(name, 0)
        if each or first:
            left = max(nanos(hard[name]) - nanos(used[name]) - coming.get(name, 0), 0)
            count = min((left - first) // each, MAX_REPLICAS) if each else MAX_REPLICAS
            count = count if left >= first else 0
            reason = f"{format_nanos(left, binary=is_bytes(name))} of {hard[name]} left"
            yield QuotaLimit(name=quota.key, resource=name, replicas=count, reason=reason)


def _uncounted(quota: ResourceQuota) -> Iterator[QuotaLimit]:
    """Admission refuses every pod meanwhile, even one that would not draw on that line."""
    for name in filter(_concerns_pods, quota.status.hard.keys() - quota.status.used.keys()):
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


def _charge(quota: ResourceQuota, pods: Mapping[PodSet, int], demand: Demand) -> Nanos:
    total: Nanos = {}
    for pod_set, count in pods.items():
        is_due = not pod_set.exists and _applies(quota, pod_set)
        usage = pod_set.derived(quota_usage) if is_due else {}
        # Scopes are about pods, so a quota that has any counts no other object.
        if quota.metadata.namespace == pod_set.namespace and not scopes_of(quota):
            usage = {**usage, **demand.charges[pod_set]}
        if pod_set.partial:
            # Karmada's estimator also holds an extended resource to a quota under its bare name.
            usage = usage | {name.removeprefix("requests."): n for name, n in usage.items()}
        for name, value in usage.items():
            total[name] = total.get(name, 0) + value * count
    return total


def _shared_charge(quota: ResourceQuota, demand: Demand) -> Nanos:
    total: Counter[str] = Counter()
    for key, charge in demand.shared.items():
        if split_key(key)[0] == quota.metadata.namespace and not scopes_of(quota):
            total.update(charge)
    return total


def _unstated(quota: ResourceQuota, pod_set: PodSet) -> Iterator[QuotaLimit]:
    spec = pod_set.spec
    if pod_set.partial or (spec.resources and (spec.resources.requests or spec.resources.limits)):
        return
    for name in sorted(_MANDATORY & quota.status.hard.keys()):
        side, _, resource = name.rpartition(".")
        if any(
            resource not in (each.resources.limits if side == "limits" else each.resources.requests)
            for each in spec.containers + spec.init_containers
        ):
            reason = f"every container must state {name}"
            yield QuotaLimit(name=quota.key, resource=name, replicas=0, reason=reason)


def _applies(quota: ResourceQuota, pod_set: PodSet) -> bool:
    return quota.metadata.namespace == pod_set.namespace and all(
        _in_scope(scope, pod_set) for scope in scopes_of(quota)
    )


def scopes_of(quota: ResourceQuota) -> list[ScopeRequirement]:
    scopes = [ScopeRequirement(name, "Exists") for name in quota.spec.scopes]
    scopes += quota.spec.scope_selector.match_expressions if quota.spec.scope_selector else ()
    return scopes


def _in_scope(scope: ScopeRequirement, pod_set: PodSet) -> bool:
    spec = pod_set.spec
    if scope.scope_name == "PriorityClass":
        labels = {"class": spec.priority_class_name} if spec.priority_class_name else {}
        return satisfies(Requirement("class", scope.operator, scope.values), labels)
    if pod_set.partial:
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
