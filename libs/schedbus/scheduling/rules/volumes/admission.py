"""The claims that new pods bring must themselves be admitted."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import islice

from schedbus.kinds import RESOURCEQUOTA
from schedbus.kinds.admission import LIMITRANGE
from schedbus.model.admission import LimitRangeItem
from schedbus.model.estimates import MAX_REPLICAS, QuotaLimit
from schedbus.model.labels import satisfies
from schedbus.model.meta import Requirement
from schedbus.model.quantity import NANO, format_nanos, is_bytes, nanos
from schedbus.model.quota import ResourceQuota
from schedbus.scheduling.admission.quota import scopes_of
from schedbus.scheduling.framework import AdmissionPlugin, Demand
from schedbus.scheduling.pod_set import PodSet
from schedbus.scheduling.rules.volumes.claims import CLAIM_KINDS, Claim, PodClaims, claims_by_set

_OF_CLASS = ".storageclass.storage.k8s.io/"
_LINES = ("persistentvolumeclaims", "count/persistentvolumeclaims", "requests.storage")


def claim_usage(claim: Claim) -> dict[str, int]:
    """What a new claim is charged, in nanos."""
    usage = {"persistentvolumeclaims": NANO, "requests.storage": claim.size * NANO}
    if claim.class_name:
        usage |= {f"{claim.class_name}{_OF_CLASS}{line}": value for line, value in usage.items()}
    return usage | {"count/persistentvolumeclaims": NANO}


class ClaimLimits(AdmissionPlugin):
    """A LimitRange's bounds on the size of a claim."""

    needs_volumes = True
    kinds = (*CLAIM_KINDS, LIMITRANGE)

    def admit(self, pod_set: PodSet) -> PodSet:
        for place, name, complaint in self._refusals(pod_set):
            return pod_set if place else pod_set.refused("LimitRange", name, complaint)
        return pod_set

    def ceiling(self, demand: Demand) -> QuotaLimit | None:
        """For a StatefulSet whose first pods have their claims, and for a pod that is stored."""
        limits = [
            QuotaLimit(name=name, resource="LimitRange", replicas=place // size, reason=complaint)
            for pod_set, size in demand.unit.items()
            for place, name, complaint in islice(self._refusals(pod_set), 1)
        ]
        return min(limits, key=lambda each: each.replicas, default=None)

    def _refusals(self, pod_set: PodSet) -> Iterator[tuple[int, str, str]]:
        """The place of a pod whose claim is refused, by which LimitRange and why, in order."""
        if not (claims := PodClaims(self.cycle, pod_set)):
            return
        ranges = self.cycle.objects(LIMITRANGE).find("namespace", pod_set.namespace)
        items = [
            (each.key, item)
            for each in sorted(ranges, key=lambda each: each.key)
            for item in each.spec.limits
            if item.type == "PersistentVolumeClaim"
        ]
        for place in range(len(claims.named) + 1) if items else ():
            for claim in claims.own(place) + ([] if place else claims.shared):
                self.cycle.budget.spend(5 * len(items))
                for name, item in items if claim.is_new else ():
                    if complaint := _out_of_bounds(claim, item):
                        yield place, name, complaint


def _out_of_bounds(claim: Claim, item: LimitRangeItem) -> str:
    asked = claim.pvc.spec.resources.requests["storage"]
    least, most = item.min.get("storage", asked), item.max.get("storage", asked)
    if nanos(asked) < nanos(least):
        return f"claim {claim.name} asks for {asked}, and the minimum is {least}"
    if nanos(asked) > nanos(most):
        return f"claim {claim.name} asks for {asked}, and the maximum is {most}"
    return ""


class ClaimQuotas(AdmissionPlugin):
    """Pods are not all charged alike: a shared claim is made once, and one that exists is free."""

    needs_volumes = True
    kinds = (*CLAIM_KINDS, RESOURCEQUOTA)

    def ceiling(self, demand: Demand) -> QuotaLimit | None:
        claims = claims_by_set(self.cycle, [*demand.coming, *demand.unit])
        limits = [
            limit
            for namespace in {each.namespace for each in demand.unit if each in claims}
            for quota in self.cycle.objects(RESOURCEQUOTA).find("namespace", namespace)
            for limit in self._limits(quota, claims, demand)
        ]
        return min(limits, key=lambda e: (e.replicas, e.name, e.resource), default=None)

    def _limits(
        self, quota: ResourceQuota, claims: Mapping[PodSet, PodClaims], demand: Demand
    ) -> Iterator[QuotaLimit]:
        hard, used = quota.status.hard, quota.status.used
        local = {s: each for s, each in claims.items() if s.namespace == quota.metadata.namespace}
        steps = sum(len(each.every()) for each in local.values())

        def charge(line: str, units: int) -> int:
            self.cycle.budget.spend(5 * steps)
            pods = {each: each.replicas for each in demand.coming}
            pods |= {each: size * units for each, size in demand.unit.items()}
            made = _new_claims(local, pods).items()
            return sum(n * claim_usage(c).get(line, 0) for c, n in made if _in_scope(quota, c))

        for line in hard:
            if line.rpartition(_OF_CLASS)[2] not in _LINES:
                continue
            if line in used:
                left = max(nanos(hard[line]) - nanos(used[line]), 0)
                reason = f"{format_nanos(left, binary=is_bytes(line))} of {hard[line]} left"
                cost = partial(charge, line)
            else:  # Admission refuses every claim meanwhile.
                left, reason = 0, "its usage has not been counted yet"
                cost = partial(charge, _LINES[0])
            count = bisect_right(range(1, MAX_REPLICAS + 1), max(left, cost(0)), key=cost)
            if count < MAX_REPLICAS:
                yield QuotaLimit(name=quota.key, resource=line, replicas=count, reason=reason)


def _new_claims(claims: Mapping[PodSet, PodClaims], pods: Mapping[PodSet, int]) -> Counter[Claim]:
    """The claims that would be made for this many pods of each set."""
    made: Counter[Claim] = Counter()
    shared: dict[str, Claim] = {}
    for pod_set, each in claims.items():
        count = pods[pod_set]
        named = [own for place, own in each.named.items() if place < count]
        made.update(dict.fromkeys(each.fresh, count - len(named)))
        made.update(claim for own in named for claim in own if claim.is_new)
        shared |= {claim.key: claim for claim in each.shared if claim.is_new and count}
    made.update(shared.values())
    return made


def _in_scope(quota: ResourceQuota, claim: Claim) -> bool:
    """One scope is about claims. A quota with any other counts only pods."""
    name = claim.pvc.spec.volume_attributes_class_name
    return all(
        scope.scope_name == "VolumeAttributesClass"
        and satisfies(Requirement("", scope.operator, scope.values), {"": name} if name else {})
        for scope in scopes_of(quota)
    )
