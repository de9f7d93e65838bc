"""Where one claim could get its volume, before any new pod has taken anything."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import reduce
from operator import and_
from typing import NamedTuple

from schedbus.kinds.storage import CSIDRIVER, CSINODE, CSISTORAGECAPACITY, PV
from schedbus.model.labels import selects
from schedbus.model.quantity import NANO, Quantity, amounts, format_amount, nanos
from schedbus.model.storage import PersistentVolume, StorageClass
from schedbus.scheduling.capacity import Reason
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.rules.volumes.claims import Claim
from schedbus.scheduling.rules.volumes.topology import NodeSet, Topology, node_drivers, rows_in


class Offer(NamedTuple):
    size: int
    name: str
    reach: NodeSet
    """The nodes that can use the volume once it is bound."""


@dataclass(frozen=True, eq=False)
class Pool:
    """The free volumes that suit a claim and have one node affinity, smallest first."""

    nodes: NodeSet
    offers: list[Offer]


class Allowance(NamedTuple):
    """A CSIStorageCapacity that passes the claim."""

    key: str
    size: int | None


@dataclass
class Supply:
    """Either `settled` or the rest."""

    settled: list[tuple[NodeSet, Reason]] = field(default_factory=list)
    """Where the claim's volume is already decided: the nodes that pass each check."""
    pools: dict[int, tuple[Pool, ...]] = field(default_factory=dict)
    """By row."""
    provisionable: NodeSet = 0
    allowances: dict[int, tuple[Allowance, ...]] | None = None
    """By row. None if the driver does not publish its capacity."""
    segments: dict[int, NodeSet] = field(default_factory=dict)
    """By row, the nodes that would reach a volume made for it, where its driver tells."""
    refusal: Reason | None = None
    """For a node with no free volume, on which none can be provisioned."""

    @property
    def runs_out(self) -> bool:
        return bool(self.pools or self.allowances)

    @property
    def certain(self) -> NodeSet:
        """The nodes on which the claim is met whatever other pods take."""
        if self.settled:
            return reduce(and_, (nodes for nodes, _ in self.settled))
        return self.provisionable if self.allowances is None else 0


def find_supply(cycle: CycleState, topology: Topology, claim: Claim) -> Supply:
    pvc = claim.pvc
    if pvc.metadata.deletion_timestamp:
        return _nowhere(claim.reason("claim-deleted", "is being deleted"))
    if pvc.status.phase == "Lost":
        return _nowhere(claim.reason("claim-lost", "has lost its volume"))
    if pvc.is_bound:
        if volume := cycle.objects(PV).get(pvc.spec.volume_name):
            return _settled(topology, claim, volume)
        cause = f"its volume {pvc.spec.volume_name} does not exist"
        return _nowhere(claim.reason("volume-missing", cause))
    if not (claim.is_new or claim.waits_for_pod):
        return _nowhere(claim.reason("claim-unbound", f"is not bound{_class_trouble(claim)}"))
    selected = claim.selected_node
    volumes = [] if selected else candidates(cycle, claim)
    if claim.key and volumes and (volumes[0].spec.claim_ref or pvc.spec.volume_name):
        return _settled(topology, claim, volumes[0])
    supply = Supply(pools=_pools(cycle, topology, volumes), refusal=_refusal(claim))
    if (storage_class := claim.storage_class) and _can_provision(claim):
        _add_provisioning(cycle, topology, claim, storage_class, supply)
    if selected:
        row = cycle.index.rows.get(selected)
        supply.provisionable &= 0 if row is None else 1 << row
        supply.refusal = claim.reason("selected-node", f"is being provisioned for {selected}")
    return supply


def candidates(cycle: CycleState, claim: Claim) -> list[PersistentVolume]:
    """The volumes that an unbound claim could be bound to. One reserved for it is the only one."""
    stored, named = cycle.objects(PV), claim.pvc.spec.volume_name
    found = [*stored.find("claim", claim.key), *claim.volumes]
    if not named:
        found += stored.find("unclaimed", claim.class_name)
    elif named in stored:
        found.append(stored[named])
    cycle.budget.spend(5 * len(found))
    suitable = [each for each in found if named in ("", each.key) and _suits(each, claim)]
    return [each for each in suitable if each.spec.claim_ref][:1] or suitable


def _suits(volume: PersistentVolume, claim: Claim) -> bool:
    have, want = volume.spec, claim.pvc.spec
    if (
        volume.metadata.deletion_timestamp
        or volume.class_name != claim.class_name
        or _size(volume) < claim.size
        or (have.volume_mode or "Filesystem") != (want.volume_mode or "Filesystem")
        or have.volume_attributes_class_name != want.volume_attributes_class_name
        or not set(want.access_modes) <= set(have.access_modes)
    ):
        return False
    if have.claim_ref:
        return have.claim_ref.key == claim.key and have.claim_ref.uid in (
            "",
            claim.pvc.metadata.uid,
        )
    # A volume from the workload's files has no phase yet.
    is_free = volume.status.phase in ("Available", "")
    chosen = want.selector is None or selects(want.selector, volume.metadata.labels)
    return is_free and (chosen or bool(want.volume_name))


def _size(volume: PersistentVolume) -> int:
    return amounts(volume.spec.capacity).get("storage", 0)


def _nowhere(reason: Reason) -> Supply:
    return Supply(settled=[(0, reason)])


def _settled(topology: Topology, claim: Claim, volume: PersistentVolume) -> Supply:
    affinity = claim.reason("volume-affinity", f"its volume {volume.key} is for other nodes")
    zone = claim.reason("volume-zone", f"its volume {volume.key} is in another zone")
    return Supply(settled=[(topology.affinity(volume), affinity), (topology.zones(volume), zone)])


def _pools(
    cycle: CycleState, topology: Topology, volumes: Iterable[PersistentVolume]
) -> dict[int, tuple[Pool, ...]]:
    offers: defaultdict[NodeSet, list[Offer]] = defaultdict(list)
    for volume in volumes:
        cycle.budget.spend(10)
        nodes = topology.affinity(volume)
        offers[nodes].append(Offer(_size(volume), volume.key, nodes & topology.zones(volume)))
    by_row: dict[int, tuple[Pool, ...]] = {}
    for nodes, found in offers.items():
        pool = Pool(nodes, sorted(found))
        cycle.budget.spend(nodes.bit_count())
        for row in rows_in(nodes):
            by_row[row] = (*by_row.get(row, ()), pool)
    return by_row


def _can_provision(claim: Claim) -> bool:
    storage_class = claim.storage_class
    return bool(storage_class and storage_class.provisions) and not claim.pvc.spec.volume_name


def _add_provisioning(
    cycle: CycleState, topology: Topology, claim: Claim, storage_class: StorageClass, supply: Supply
) -> None:
    supply.provisionable = topology.allowed(storage_class)
    if claim.key and cycle.require(CSINODE):
        for row, each in node_drivers(cycle, claim.driver).items():
            keys = each.topology_keys
            cycle.budget.spend(2)
            supply.segments[row] = topology.segment(row, keys) if keys else topology.everywhere
    driver = cycle.objects(CSIDRIVER).get(storage_class.provisioner)
    tracked = claim.waits_for_pod and driver and driver.spec.storage_capacity
    if not (tracked and cycle.require(CSISTORAGECAPACITY)):
        return
    supply.allowances = {}
    for capacity in cycle.objects(CSISTORAGECAPACITY).find("class", claim.class_name):
        size, largest = _bytes(capacity.capacity), _bytes(capacity.maximum_volume_size)
        nodes = topology.selected(capacity.node_topology)
        cycle.budget.spend(5 + nodes.bit_count())
        if claim.size <= ((size or 0) if largest is None else largest):
            for row in rows_in(nodes):
                others = supply.allowances.get(row, ())
                supply.allowances[row] = (*others, Allowance(capacity.key, size))


def _bytes(quantity: Quantity | None) -> int | None:
    return None if quantity is None else -(-nanos(quantity) // NANO)


def _refusal(claim: Claim) -> Reason:
    if _can_provision(claim):
        return claim.reason("topology", f"class {claim.class_name} does not allow this topology")
    if named := claim.pvc.spec.volume_name:
        return claim.reason("no-volume", f"the volume {named} is missing, taken or unsuitable")
    size = format_amount("storage", claim.size)
    return claim.reason("no-volume", f"no free volume of {size} suits it{_class_trouble(claim)}")


def _class_trouble(claim: Claim) -> str:
    if claim.storage_class or claim.pvc.spec.volume_name:
        return ""
    name = claim.class_name
    return f", and there is no class {name}" if name else ", and it has no class"
