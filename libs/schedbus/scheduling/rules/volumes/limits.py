"""A CSI driver can attach only so many volumes to a node."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from schedbus.kinds.storage import CSIDRIVER, CSINODE, PV, PVC, STORAGECLASS, VOLUMEATTACHMENT
from schedbus.model.estimates import MAX_REPLICAS
from schedbus.model.storage import PersistentVolume, handle_digest
from schedbus.model.volumes import Volume
from schedbus.scheduling.capacity import NodeCapacity, Reason
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.framework import Rule
from schedbus.scheduling.pod_set import PodSet
from schedbus.scheduling.rules.volumes.claims import CLAIM_KINDS, RULE, Claim, PodClaims
from schedbus.scheduling.rules.volumes.supply import candidates
from schedbus.scheduling.rules.volumes.topology import node_drivers
from schedbus.scheduling.state.nodes import Ints

Disk = tuple[str, str]
"""A driver, and what tells one of its volumes from the others."""


@dataclass
class Need:
    """What one pod asks of one driver."""

    shared: set[str] = field(default_factory=set)
    own: int = 0


@dataclass
class Slots:
    """One driver on one node."""

    free: int
    """Not counting `mounted` and `attached`."""
    mounted: set[str] = field(default_factory=set)
    """The volumes of the node's pods."""
    attached: set[str] = field(default_factory=set)

    def room(self, need: Need) -> int:
        lacking = need.shared - self.mounted
        if not (lacking or need.own):
            return MAX_REPLICAS
        left = self.free - len(self.mounted | self.attached) - len(lacking)
        if left < need.own:
            return 0
        # A volume that is attached and has no pod counts twice, until the first pod has it.
        left += len(lacking & self.attached)
        return left // need.own if need.own else MAX_REPLICAS


class NodeVolumeLimits(Rule):
    needs_volumes = True
    cause = RULE
    kinds = (*CLAIM_KINDS, CSIDRIVER, CSINODE, VOLUMEATTACHMENT)

    def __init__(self, cycle: CycleState) -> None:
        super().__init__(cycle)
        self._claims: dict[PodSet, PodClaims] = {}
        self._needs: dict[PodSet, dict[str, Need]] = {}
        for pod_set in cycle.pod_sets:
            if pod_set.component.has_volumes and (needs := self._needs_of(pod_set)):
                self._needs[pod_set] = needs
        drivers = {driver for needs in self._needs.values() for driver in needs}
        self._installed = {driver: node_drivers(cycle, driver) for driver in drivers}
        self._slots = {
            driver: {
                row: Slots(each.allocatable.count)
                for row, each in nodes.items()
                if each.allocatable and each.allocatable.count is not None
            }
            for driver, nodes in self._installed.items()
        }
        if any(self._slots.values()):
            self._count_in_use()

    def applies_to(self, pod_set: PodSet) -> bool:
        return pod_set in self._needs

    def limit(self, pod_set: PodSet, capacity: NodeCapacity) -> None:
        for driver, need in sorted(self._needs[pod_set].items()):
            spec = self.cycle.objects(CSIDRIVER).get(driver)
            if spec and spec.spec.prevent_pod_scheduling_if_missing:
                installed = np.zeros(len(capacity.counts), np.bool_)
                installed[list(self._installed[driver])] = True
                capacity.keep(installed, Reason(RULE, "no-driver", f"no CSI driver {driver}"))
            slots, counts = self._slots[driver], np.full_like(capacity.counts, MAX_REPLICAS)
            self.cycle.budget.spend(len(slots) * (2 + len(need.shared) // 10))
            counts[list(slots)] = [each.room(need) for each in slots.values()]
            refusal, limit = f"too many volumes of {driver}", f"volumes of {driver}"
            capacity.limit(counts, Reason(RULE, "attach-limit", refusal, limit, curable=True))
            if slots and self._varies(pod_set, driver):
                self.cycle.doubts.add(f"the pods differ in how many volumes {driver} attaches")

    def room(self, pod_set: PodSet, row: int, wanted: int) -> int:
        return min([wanted, *(slots.room(need) for slots, need in self._on(pod_set, row))])

    def add(self, pod_set: PodSet, row: int, count: int) -> None:
        for slots, need in self._on(pod_set, row):
            slots.free -= need.own * count
            slots.mounted |= need.shared

    def review(self, pod_set: PodSet, pods: Ints) -> None:
        for driver in self._needs[pod_set]:
            installed = self._installed[driver]
            if installed and np.delete(pods, list(installed)).any():
                self.cycle.warnings.add(
                    f"some of the nodes lack the CSI driver {driver}, which the scheduler does not "
                    "check: pods there will not start"
                )

    def _on(self, pod_set: PodSet, row: int) -> list[tuple[Slots, Need]]:
        needs = self._needs[pod_set].items()
        self.cycle.budget.spend(3 * len(needs))
        return [(self._slots[name][row], need) for name, need in needs if row in self._slots[name]]

    def _needs_of(self, pod_set: PodSet) -> dict[str, Need]:
        claims = self._claims[pod_set] = PodClaims(self.cycle, pod_set)
        needs: defaultdict[str, Need] = defaultdict(Need)
        for driver, handle in [*_inline(pod_set.spec.volumes), *self._disks(claims.shared)]:
            needs[driver].shared.add(handle)
        for own in (claims.fresh, *claims.named.values()):
            for driver, count in Counter(driver for driver, _ in self._disks(own)).items():
                needs[driver].own = max(needs[driver].own, count)
        return dict(needs) if needs and self.cycle.require(CSINODE, *CLAIM_KINDS) else {}

    def _varies(self, pod_set: PodSet, driver: str) -> bool:
        """Whether a pod may end up with another number of the driver's volumes than we count."""
        claims, own = self._claims[pod_set], self._needs[pod_set][driver].own
        attached = {each for slots in self._slots[driver].values() for each in slots.attached}
        for each in (claims.fresh, *claims.named.values()):
            handles = [handle for name, handle in self._disks(each) if name == driver]
            if len(handles) != own or not attached.isdisjoint(handles):
                return True
        # An unbound claim counts for its provisioner, and may then get another driver's volume.
        return any(
            (claim.driver == driver) != ((_disk_of(volume) or ("",))[0] == driver)
            for claim in claims.every()
            if not claim.pvc.is_bound
            for volume in candidates(self.cycle, claim)
        )

    def _disks(self, claims: Sequence[Claim]) -> list[Disk]:
        found = (self._disk(each.key, each.pvc.spec.volume_name, each.driver) for each in claims)
        return list(filter(None, found))

    def _disk(self, claim_key: str, volume_name: str, provisioner: str) -> Disk | None:
        if volume := self.cycle.state.objects(PV).get(volume_name):
            return _disk_of(volume)
        return (provisioner, claim_key) if provisioner else None

    def _count_in_use(self) -> None:
        cycle = self.cycle
        pods = cycle.state.pods()
        users = {pod.key: pod for use in ("claim", "disk") for pod in pods.find("volume", use)}
        for row, pod in [*cycle.running(users.values(), 10), *cycle.nominated]:
            disks = list(_inline(pod.spec.volumes))
            for key in pod.claim_keys:
                if claim := cycle.state.objects(PVC).get(key):
                    storage_class = cycle.state.objects(STORAGECLASS).get(claim.class_name or "")
                    driver = storage_class.driver if storage_class else ""
                    disks += filter(None, [self._disk(key, claim.spec.volume_name, driver)])
            for driver, handle in disks:
                if slots := self._slots.get(driver, {}).get(row):
                    slots.mounted.add(handle)
        for driver, by_row in self._slots.items():
            for attachment in cycle.objects(VOLUMEATTACHMENT).find("attacher", driver):
                cycle.budget.spend(3)
                slots = by_row.get(cycle.index.rows.get(attachment.spec.node_name, -1))
                stored = cycle.state.objects(PV).get(attachment.spec.source.persistent_volume_name)
                if slots and stored and stored.spec.csi:
                    slots.attached.add(handle_digest(stored.spec.csi.volume_handle))


def _inline(volumes: Iterable[Volume]) -> Iterable[Disk]:
    disks = filter(None, (each.in_tree_disk for each in volumes))
    return ((driver, handle_digest(handle)) for driver, handle in disks)


def _disk_of(volume: PersistentVolume) -> Disk | None:
    csi = volume.spec.csi
    disk = (csi.driver, csi.volume_handle) if csi else volume.spec.in_tree_disk
    return disk and (disk[0], handle_digest(disk[1]))
