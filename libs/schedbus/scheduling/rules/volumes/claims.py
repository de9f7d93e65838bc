"""The claims that each next pod of a set would have, whether or not they exist yet."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from schedbus.kinds.storage import PV, PVC, STORAGECLASS
from schedbus.model.errors import InputError
from schedbus.model.meta import object_key
from schedbus.model.quantity import amounts
from schedbus.model.storage import ClaimTemplates, PersistentVolume, Storage, StorageClass
from schedbus.model.volume_validation import storage_faults
from schedbus.model.volumes import SELECTED_NODE, PersistentVolumeClaim, split_ordinal
from schedbus.scheduling.capacity import Reason
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.memo import cached_property
from schedbus.scheduling.pod_set import PodSet

RULE = "volumes"
CLAIM_KINDS = (PVC, PV, STORAGECLASS)


def claim_reason(name: str, code: str, cause: str, *, curable: bool = False) -> Reason:
    return Reason(RULE, code, f"claim {name}: {cause}", curable=curable)


@dataclass(frozen=True, eq=False)
class Claim:
    name: str
    key: str
    """Empty for a template that stands for the claims of many pods."""
    pvc: PersistentVolumeClaim
    is_new: bool
    class_name: str
    storage_class: StorageClass | None
    volumes: tuple[PersistentVolume, ...]
    """Those that are about to be created, beside the cluster's."""

    @cached_property
    def size(self) -> int:
        return amounts(self.pvc.spec.resources.requests).get("storage", 0)

    @property
    def waits_for_pod(self) -> bool:
        """Whether the scheduler picks its volume."""
        waits = self.storage_class is not None and self.storage_class.waits_for_pod
        return waits and not self.pvc.spec.volume_name

    @property
    def selected_node(self) -> str:
        """The node for which its volume is being provisioned, if the scheduler has chosen one."""
        return self.pvc.metadata.annotations.get(SELECTED_NODE, "")

    @property
    def driver(self) -> str:
        """The CSI driver that would provision its volume."""
        return self.storage_class.driver if self.storage_class else ""

    @property
    def is_exclusive(self) -> bool:
        return "ReadWriteOncePod" in self.pvc.spec.access_modes

    def reason(self, code: str, cause: str, *, curable: bool = False) -> Reason:
        return claim_reason(self.name, code, cause, curable=curable)


class PodClaims:
    """Empty for pods that have no claim, and where the kinds that claims need are not watched."""

    def __init__(self, cycle: CycleState, pod_set: PodSet) -> None:
        self.shared: list[Claim] = []
        """The same for every pod."""
        self.missing: list[str] = []
        self.fresh: list[Claim] = []
        """Made anew for each pod."""
        self.named: dict[int, list[Claim]] = {}
        """Instead of `fresh`, by place among the next pods, where a StatefulSet's pod finds a
        claim or a volume waiting for it."""
        self._cycle, self._namespace = cycle, pod_set.namespace
        self._files = pod_set.component.storage or Storage()
        if not (pod_set.spec.volumes or self._files.stateful_set):
            return
        if fault := next(storage_faults(pod_set.spec.volumes, self._files), None):
            raise InputError(f"{pod_set.name}: {fault}")
        has_claims = any(each.is_claim for each in pod_set.spec.volumes)
        if (has_claims or self._files.stateful_set) and cycle.require(*CLAIM_KINDS):
            self._read(pod_set)

    def __bool__(self) -> bool:
        return bool(self.shared or self.missing or self.fresh)

    def own(self, place: int) -> list[Claim]:
        return self.named.get(place, self.fresh)

    def every(self) -> list[Claim]:
        named = (claim for claims in self.named.values() for claim in claims)
        return list(dict.fromkeys([*self.shared, *self.fresh, *named]))

    def _read(self, pod_set: PodSet) -> None:
        names, pod = [], pod_set.component.template.metadata.name
        for volume in pod_set.spec.volumes:
            if volume.ephemeral and pod_set.exists and self._find(own := volume.claim_name(pod)):
                names.append(own)
            elif volume.ephemeral:
                template = volume.ephemeral.volume_claim_template
                self.fresh.append(self._claim(volume.claim_name("<pod>"), template, named=False))
            elif volume.persistent_volume_claim:
                names.append(volume.persistent_volume_claim.claim_name)
        for name in dict.fromkeys(names):
            if claim := self._find(name):
                self.shared.append(claim)
            else:
                self.missing.append(name)
        if self._files.stateful_set:
            self._read_templates(self._files.stateful_set)

    def _read_templates(self, owner: ClaimTemplates) -> None:
        waiting: dict[int, dict[Claim, Claim]] = {}
        for template in owner.templates:
            stem = f"{template.metadata.name}-{owner.set_name}"
            fresh = self._claim(f"{stem}-<ordinal>", template, named=False)
            self.fresh.append(fresh)
            for ordinal in _ordinals(self._names_in_use(stem), stem, owner.first_ordinal):
                name = f"{stem}-{ordinal}"
                claim = self._find(name) or self._claim(name, template)
                waiting.setdefault(ordinal, {})[fresh] = claim
        if waiting:
            pods = self._cycle.state.pods().find("namespace", self._namespace)
            names = (pod.metadata.name for _, pod in self._cycle.running(pods))
            running = _ordinals(names, owner.set_name, owner.first_ordinal)
            self._cycle.claim_users += len(running)
            for ordinal in waiting.keys() - running:
                place = ordinal - owner.first_ordinal - bisect_left(running, ordinal)
                self.named[place] = [waiting[ordinal].get(each, each) for each in self.fresh]

    def _names_in_use(self, stem: str) -> Iterator[str]:
        """Of the claims that exist, and of those that a volume is reserved for."""
        key = object_key(self._namespace, stem)
        claims = [*self._cycle.objects(PVC).find("stem", key), *self._files.claims]
        volumes = [*self._cycle.objects(PV).find("stem", key), *self._volumes]
        self._cycle.budget.spend(10 * (len(claims) + len(volumes)))
        yield from (each.metadata.name for each in claims)
        for volume in volumes:
            if (claim := volume.spec.claim_ref) and claim.namespace == self._namespace:
                yield claim.name

    def _find(self, name: str) -> Claim | None:
        if stored := self._cycle.objects(PVC).get(object_key(self._namespace, name)):
            return self._claim(name, stored, is_new=False)
        planned = self._planned.get(name)
        return self._claim(name, planned) if planned else None

    def _claim(
        self, name: str, pvc: PersistentVolumeClaim, *, is_new: bool = True, named: bool = True
    ) -> Claim:
        self._cycle.budget.spend(10)
        class_name = pvc.class_name
        if class_name is None:
            class_name = self._default_class if is_new else ""
        key = object_key(self._namespace, name) if named else ""
        storage_class = self._classes.get(class_name)
        return Claim(name, key, pvc, is_new, class_name, storage_class, self._volumes)

    @cached_property
    def _planned(self) -> dict[str, PersistentVolumeClaim]:
        return {each.metadata.name: each for each in self._files.claims}

    @cached_property
    def _volumes(self) -> tuple[PersistentVolume, ...]:
        stored = self._cycle.objects(PV)
        return tuple(each for each in self._files.volumes if each.metadata.name not in stored)

    @cached_property
    def _classes(self) -> dict[str, StorageClass]:
        classes = [*self._cycle.objects(STORAGECLASS).values(), *self._files.classes]
        return {each.metadata.name: each for each in classes}

    @cached_property
    def _default_class(self) -> str:
        """The newest, and of those the first by name. One that the cluster lacks is newest."""
        stored = self._cycle.objects(STORAGECLASS)

        def age(name: str) -> float:
            created = stored[name].metadata.creation_timestamp if name in stored else None
            return -created.timestamp() if created else float("-inf")

        defaults = sorted(name for name, each in self._classes.items() if each.is_default)
        return min(defaults, key=age, default="")


def claims_by_set(cycle: CycleState, pod_sets: Iterable[PodSet]) -> dict[PodSet, PodClaims]:
    """Only the sets that have claims."""
    return {each: claims for each in pod_sets if (claims := PodClaims(cycle, each))}


def _ordinals(names: Iterable[str], stem: str, first: int) -> list[int]:
    parts = filter(None, map(split_ordinal, names))
    return sorted({ordinal for start, ordinal in parts if start == stem and ordinal >= first})
