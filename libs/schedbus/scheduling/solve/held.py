"""Finds nodes for the pods that reservations stand for, so that a question can count beside them.

A Lease names no nodes. Its pods are placed anew for each question, in order and first-fit, so
they move aside whenever a pod that did not ask takes their room.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import msgspec
import numpy as np

from schedbus.kinds import PENDINGPOD
from schedbus.model.errors import InputError
from schedbus.model.labels import parse_selector
from schedbus.model.reservations import LABEL
from schedbus.scheduling.budget import Budget
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.framework import AdmissionPlugin, Profile
from schedbus.scheduling.holds import Hold, less_pods, stand_ins
from schedbus.scheduling.pod_set import Assignment, PodSet
from schedbus.scheduling.solve.admitting import admit
from schedbus.scheduling.solve.first_fit import FirstFit
from schedbus.scheduling.solve.placement import Placement
from schedbus.scheduling.solve.sets import placers
from schedbus.scheduling.state.nodes import Mask

HELD = "reservations hold room on these nodes, and their pods were placed first-fit"

_STEPS_FOR_ALL = 3_000_000
_STEPS_FOR_ONE = 1_000_000


@dataclass
class HeldRoom:
    """What one reservation takes."""

    hold: Hold
    pod_sets: Sequence[PodSet] = ()
    assignments: list[Assignment] = field(default_factory=list)
    rows: Mask | None = None
    """The nodes that had room for any of its pods. None if it could not be examined."""

    @property
    def short(self) -> int:
        return self.hold.unbound - sum(each.pods for each in self.assignments)


def place_holds(
    holds: Sequence[Hold],
    cycle: CycleState,
    profile: Profile,
    admission: Sequence[AdmissionPlugin] | None = None,
) -> list[HeldRoom]:
    """One that is unreadable or too costly must not fail the question: `ignored` names it."""
    admission = admission or [plugin(cycle) for plugin in profile.admission]
    packer, found = _Packer(cycle, profile), [HeldRoom(each) for each in holds]
    # What is not modelled about another's pods is no news about ours.
    doubts, ignored, guesses = set(cycle.doubts), set(cycle.ignored), set(cycle.guesses)
    with cycle.budget.part(_STEPS_FOR_ALL) as shared:
        for room in (each for each in found if each.hold.unbound or not each.hold.pods):
            try:
                with shared.part(_STEPS_FOR_ONE) as budget:
                    budget.spend(100 * len(room.hold.components))
                    room.pod_sets = admit(room.hold.components, admission)
                    packer.place(room, budget)
            except InputError:
                packer.start_over()
                room.pod_sets, room.assignments, room.rows = (), [], None
            if room.rows is None:
                ignored.add(f"the reservation {room.hold.key}, which could not be examined")
    for now, before in ((cycle.doubts, doubts), (cycle.ignored, ignored), (cycle.guesses, guesses)):
        now.clear()
        now |= before
    return found


def assignments_of(rooms: Sequence[HeldRoom], but: Collection[str] = ()) -> list[Assignment]:
    """Leaving out the reservations with these keys."""
    pods: Counter[tuple[PodSet, int]] = Counter()
    for room in rooms:
        for pod_set, row, count in () if room.hold.key in but else room.assignments:
            pods[pod_set, row] += count
    return [Assignment(*where, count) for where, count in pods.items()]


def uncharged(rooms: Sequence[HeldRoom], cycle: CycleState) -> list[PodSet]:
    """The held pods that quotas and queues have yet to count. One that waits has been charged."""
    found: list[PodSet] = []
    for room in (each for each in rooms if each.pod_sets):
        namespace = room.hold.lease.metadata.namespace
        waiting = cycle.state.objects(PENDINGPOD).find("namespace", namespace)
        cycle.budget.spend(len(waiting) // 4)
        own = (pod for pod in waiting if pod.metadata.labels.get(LABEL) == room.hold.lease.id)
        left = less_pods(room.hold.components, stand_ins(own).get(room.hold.key, {}))
        for pod_set, count in zip(room.pod_sets, (e.replicas or 0 for e in left), strict=True):
            if count:
                found.append(pod_set if count == pod_set.replicas else pod_set.with_replicas(count))
    return found


def charges_of_like(
    pod_set: PodSet, charges: Mapping[PodSet, Mapping[str, int]]
) -> Mapping[str, int]:
    """Held pods are placed as the first set of their shape, so the rules know only that one."""
    if not (charged := [each for each in charges if charges[each]]):
        return {}
    shape = _shape(pod_set)
    return next((charges[each] for each in charged if _shape(each) == shape), {})


def bear_on(rooms: Sequence[HeldRoom], placement: Placement, asked: Collection[PodSet]) -> bool:
    """Whether the count of these pods could differ, had the held ones gone elsewhere."""
    held = {each.pod_set for each in placement.cycle.earlier}
    moved_by = {
        by for each in asked for one in placement.constraints[each] for by in one.moved_by
    } | {by for each in held for one in placement.constraints[each] for by in one.moved_by}
    is_plain = not any(placement.cycle.selector.match_expressions) and not any(
        each.hold.selector for each in rooms
    )
    if is_plain and not moved_by and len({_shape(each, False) for each in (*held, *asked)}) == 1:
        return False  # Each held pod takes the room of exactly one of ours.
    if any(one.moved_by & held for each in asked for one in placement.constraints[each]):
        return True
    theirs = np.logical_or.reduce([each.rows for each in rooms if each.rows is not None])
    for capacity in map(placement.capacity, asked):
        curable = np.array([each.curable for each in capacity.reasons])[capacity.causes]
        if (theirs & ((capacity.counts > 0) | curable)).any():
            return True
    return False


class _Packer:
    """Many reservations are for like pods. Those share one set, so that little is prepared."""

    def __init__(self, cycle: CycleState, profile: Profile) -> None:
        self._question, self._rules = cycle, profile.rules
        self._shapes: dict[bytes, PodSet] = {}
        self._placed: list[HeldRoom] = []
        self.start_over()

    def start_over(self) -> None:
        self._placement: Placement | None = None
        self._selector = ""
        self._fits: dict[PodSet, FirstFit] = {}

    def place(self, room: HeldRoom, budget: Budget) -> None:
        wanted = [
            (self._shapes.setdefault(_shape(each), each), each.replicas)
            for each in room.pod_sets
            if each.replicas
        ]
        placement = self._placement_for([each for each, _ in wanted], room.hold.selector, budget)
        for pod_set, _ in wanted:
            if pod_set not in self._fits:
                self._fits[pod_set] = FirstFit(placement, pod_set)
        fits = [self._fits[each] for each, _ in wanted]
        if any(each.component.exclusive for each, _ in wanted):
            for placer in placers(placement, fits):
                placer.place(room.assignments)
            self.start_over()  # Groups leave their members confined.
        else:
            for fit, (_, replicas) in zip(fits, wanted, strict=True):
                fit.place_some(replicas, room.assignments)
        if fits:
            room.rows = np.logical_or.reduce([each.at_most > 0 for each in fits])
            self._placed.append(room)

    def _placement_for(self, pod_sets: list[PodSet], selector: str, budget: Budget) -> Placement:
        known = self._placement.constraints.keys() if self._placement else set()
        if self._placement and selector == self._selector and known >= set(pod_sets):
            self._placement.cycle.budget = budget
            return self._placement
        cycle = replace(self._question.afresh(self._question.state), budget=budget)
        cycle.selector, cycle.earlier = parse_selector(selector), assignments_of(self._placed)
        cycle.consider(pod_sets)
        self._placement, self._selector, self._fits = Placement(cycle, self._rules), selector, {}
        return self._placement


def _shape(pod_set: PodSet, with_labels: bool = True) -> bytes:
    """Equal for pods that the rules cannot tell apart."""
    part = pod_set.component
    labels = {key: value for key, value in pod_set.labels.items() if key != LABEL}
    groups = part.exclusive and (part.exclusive, part.name, part.replicas)
    facts = part.one_per_node and part.name, part.node_features, part.storage, part.devices, groups
    who = (pod_set.namespace, labels) if with_labels or pod_set.spec.volumes else None
    containers = [msgspec.structs.replace(each, name="") for each in pod_set.spec.containers]
    spec = msgspec.structs.replace(pod_set.spec, containers=tuple(containers))
    return msgspec.json.encode((who, spec, facts))
