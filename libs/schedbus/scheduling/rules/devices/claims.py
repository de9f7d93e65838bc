"""Follows a pod's references to the claims that it has, or would be given."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from schedbus.kinds.admission import NAMESPACE
from schedbus.kinds.devices import DEVICECLASS, RESOURCECLAIM, RESOURCECLAIMTEMPLATE
from schedbus.model.device_validation import device_faults
from schedbus.model.devices import (
    MAX_CONSUMERS,
    MAX_DEVICES,
    POD_CLAIM_NAME,
    DeviceClaim,
    DeviceObjects,
    DeviceRequest,
    ExactRequest,
    ResourceClaim,
    ResourceClaimSpec,
)
from schedbus.model.errors import InputError
from schedbus.model.meta import object_key
from schedbus.model.pod import NodeSelector
from schedbus.scheduling.budget import weight
from schedbus.scheduling.capacity import Reason
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.pod_set import PodSet
from schedbus.scheduling.rules.devices.demand import (
    Claim,
    claim_of,
    class_names,
    facts_read_by,
    quota_charge,
)
from schedbus.scheduling.rules.devices.evictions import Evictions
from schedbus.scheduling.rules.devices.extended import classes_for
from schedbus.scheduling.rules.devices.selectors import NotModelledError

RULE = "devices"
ADMIN_LABEL = "resource.kubernetes.io/admin-access"

UNUSED = "a shared claim has devices and no pods, so the scheduler may give it others"

_MAX_DEPTH = 600
"""The search recurses twice for each request, and once for each device."""


@dataclass
class PodClaims:
    """All that one pod of a set needs."""

    waiting: list[Claim] = field(default_factory=list)
    """Those that have no devices yet."""
    extended: dict[str, Claim] = field(default_factory=dict)
    """By resource, the claim that stands for it on a node which does not list it."""
    confined: dict[str, NodeSelector] = field(default_factory=dict)
    """By the name of a shared claim, the nodes that its devices are on."""
    openings: dict[str, int] = field(default_factory=dict)
    """By the key of a shared claim, how many more pods it takes."""
    charge: Counter[str] = field(default_factory=Counter)
    charge_once: dict[str, Counter[str]] = field(default_factory=dict)
    """By key, for the shared claims that have yet to be created."""
    extended_charge: Counter[str] = field(default_factory=Counter)
    refusal: Reason | None = None


class ClaimReader:
    def __init__(self, cycle: CycleState, pod_set: PodSet, evictions: Evictions) -> None:
        """Raises InputError for claims that the API server would refuse."""
        self._cycle, self._pod_set, self._found = cycle, pod_set, PodClaims()
        self._brought = pod_set.component.devices or DeviceObjects()
        if fault := next(device_faults(pod_set.spec, self._brought), None):
            raise InputError(f"{pod_set.name}: {fault}")
        self._classes = classes_for(cycle, pod_set)
        self._evictions, self._depth = evictions, 0

    def read(self, backed: Mapping[str, str]) -> PodClaims:
        """`backed` has the class of each extended resource that has one."""
        for each in self._pod_set.spec.resource_claims:
            if each.resource_claim_name:
                self._shared(each.name, each.resource_claim_name)
            else:
                self._own(each.name, each.resource_claim_template_name)
        for resource, class_name in backed.items():
            asked = ExactRequest(class_name, count=self._pod_set.request[resource])
            spec = ResourceClaimSpec(DeviceClaim((DeviceRequest(resource, asked),)))
            self._found.extended_charge |= quota_charge(spec)
            for claim in self._claim(resource, spec):
                self._found.extended[resource] = claim
        return self._found

    def _own(self, name: str, template: str) -> None:
        if (spec := self._brought.templates.get(template)) is None:
            if not self._cycle.require(RESOURCECLAIMTEMPLATE):
                return
            stored = self._cycle.objects(RESOURCECLAIMTEMPLATE).get(self._key(template))
            if (spec := stored.spec.spec if stored else self._already_made(name)) is None:
                self._refuse("claim-missing", f"ResourceClaimTemplate {template} does not exist")
                return
        self._check_admin_access(spec)
        if not (self._pod_set.exists and self._already_made(name)):
            self._found.charge += quota_charge(spec)
        self._found.waiting += self._claim(name, spec)

    def _already_made(self, name: str) -> ResourceClaimSpec | None:
        """A stored pod has its claim, and needs the template no more."""
        uid = self._pod_set.component.template.metadata.uid
        owned = self._cycle.objects(RESOURCECLAIM).find("owner", uid) if uid else ()
        made = (each for each in owned if each.metadata.annotations.get(POD_CLAIM_NAME) == name)
        return next((each.spec for each in made), None)

    def _shared(self, name: str, claim_name: str) -> None:
        """A claim's spec cannot be changed, so the cluster's counts before a manifest's."""
        key = self._key(claim_name)
        if key in self._found.openings or not self._cycle.require(RESOURCECLAIM):
            return
        claim = self._cycle.objects(RESOURCECLAIM).get(key)
        if claim is None and claim_name in self._brought.claims:
            claim = ResourceClaim(spec=self._brought.claims[claim_name])
            self._check_admin_access(claim.spec)
            self._found.charge_once[key] = quota_charge(claim.spec)
        if claim is None:
            self._refuse("claim-missing", f"ResourceClaim {claim_name} does not exist")
        elif claim.metadata.deletion_timestamp:
            self._refuse("claim-deleted", f"ResourceClaim {claim_name} is being deleted")
        else:
            self._found.openings[key] = max(MAX_CONSUMERS - self._evictions.consumers(claim), 0)
            if (allocation := self._evictions.allocation(claim)) is None:
                self._found.waiting += self._claim(name, claim.spec, key)
            elif allocation.node_selector:
                self._found.confined[claim_name] = allocation.node_selector
                if not claim.status.reserved_for:
                    self._cycle.doubts.add(UNUSED)

    def _claim(self, name: str, spec: ResourceClaimSpec, shared_as: str = "") -> list[Claim]:
        """Empty if it asks for nothing, or we cannot say what."""
        if not spec.devices.requests or not self._cycle.require(DEVICECLASS):
            return []
        self._cycle.budget.spend(10 * weight(spec))
        if missing := [each for each in class_names(spec) if each not in self._classes]:
            self._refuse("class-missing", f"DeviceClass {missing[0]} does not exist")
            return []
        claim = claim_of(name, spec, self._classes, shared_as)
        counts = (max(each.count or MAX_DEVICES for each in one) for one in claim.requests)
        self._depth += 2 * len(claim.requests) + min(sum(counts), MAX_DEVICES)
        try:
            if self._depth > _MAX_DEPTH:
                raise NotModelledError("a pod's claims beyond its first few hundred devices")
            facts_read_by([claim], self._cycle.budget)
        except NotModelledError as error:
            self._cycle.ignored.add(f"DRA claims: {error}")
            return []
        return [claim]

    def _check_admin_access(self, spec: ResourceClaimSpec) -> None:
        if any(each.exactly and each.exactly.admin_access for each in spec.devices.requests):
            namespace = self._cycle.objects(NAMESPACE).get(self._pod_set.namespace)
            if namespace is None:
                self._cycle.ignored.add("whether the namespace allows admin access to devices")
            elif namespace.metadata.labels.get(ADMIN_LABEL) != "true":
                self._refuse(
                    "admin-access", f"admin access needs the namespace label {ADMIN_LABEL}"
                )

    def _key(self, name: str) -> str:
        return object_key(self._pod_set.namespace, name)

    def _refuse(self, code: str, text: str) -> None:
        self._found.refusal = self._found.refusal or Reason(RULE, code, text)
