"""What a rule is. `registry` has the ordered list of them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from schedbus.kinds import NODE, PENDINGPOD, POD, Kind
from schedbus.kinds.reservations import RESERVATION
from schedbus.kinds.waiting import CONTROLLER_KINDS
from schedbus.model.estimates import MAX_REPLICAS, QuotaLimit
from schedbus.model.meta import Object
from schedbus.model.pod import Pod
from schedbus.model.queues import QueueLimit, QueueShare
from schedbus.model.waiting import Cause
from schedbus.scheduling.capacity import NodeCapacity, Reason
from schedbus.scheduling.cycle import CycleState
from schedbus.scheduling.memo import cached_property
from schedbus.scheduling.pod_set import Assignment, PodSet
from schedbus.scheduling.state.cluster import ClusterState
from schedbus.scheduling.state.nodes import Groups, Ints, Mask
from schedbus.scheduling.state.table import Table
from schedbus.scheduling.work import Work

MORE_MAY_FIT = "its queue has other flavors with room, which are not counted"
"""A doubt that can only mean a higher count, and so leaves a verdict sure."""


class Constraint(ABC):
    """Ties the nodes that one pod set may use to where other new pods go.

    The first four members are enough for a right count. The others let the solver find it in one
    step, and know that no order of placement could change it.
    """

    reason: Reason
    moved_by: Set[PodSet] = frozenset()
    """The pod sets whose new pods can change what it allows."""

    @abstractmethod
    def allowed(self) -> Mask:
        """The rows that may take one more pod now."""

    @abstractmethod
    def allows(self, row: int) -> bool: ...

    @abstractmethod
    def add(self, row: int, count: int) -> None:
        """Note new pods of a set in `moved_by`."""

    reopens: bool = False
    """Whether a row that it refuses may be allowed once more pods have been placed."""
    domains: Groups | None = None
    """The groups of nodes over which it counts pods."""

    def ceilings(self) -> Ints | None:
        """By domain, how many more pods it takes, if nothing outside that domain bears on it."""
        return None

    def first_choices(self) -> Groups | None:
        """Groups of nodes, if it does no more than make all pods follow the first into one."""
        return None

    def fill(self, counts: Ints) -> Ints | None:
        """Where pods end up if rows have this much room, provided that any order gives as many."""
        return None

    def in_a_row(self, rows: Ints) -> int:
        """How many of these, from the first, it would allow a pod each in turn. 0 is safe."""
        return 0

    def add_each(self, rows: Ints) -> None:
        """Note one new pod on each of these different rows."""
        for row in rows.tolist():
            self.add(row, 1)

    def shared_state(self) -> bytes:
        """What it has from running pods, so far as one node's pods can bear on another node.

        The scheduler evicts on one node at a time, so it may never get the gain of changing this.
        """
        return self.allowed().tobytes()


class Plugin:
    """Made anew for each question, so it may keep what it has prepared."""

    kinds: ClassVar[tuple[Kind[Any], ...]] = ()
    """What it may read beside pods and nodes. The cache mirrors these."""
    tables: ClassVar[tuple[type[Table], ...]] = ()
    """What the state keeps up to date for it, as pods, nodes and objects come and go."""
    needs_volumes: ClassVar[bool] = False
    """If so, it is not even made for a question in which no pod has a claim or a disk."""

    def __init__(self, cycle: CycleState) -> None:
        self.cycle = cycle


class Rule(Plugin):
    """One of the scheduler's filters, for all nodes at once. A row is a node's place in the index.

    A rule that looks at one node at a time has `limit`. If new pods use up what it counts, it also
    has `room` and `add`. A rule that looks across nodes has `constraints`.
    """

    cause: ClassVar[str] = "nodes"
    """What `why` calls it when this rule keeps work waiting: one of RULE_CAUSES."""
    counts_pods: ClassVar[bool] = False
    """Whether it has `room` or `add`. If not, solvers spare themselves those calls."""

    def applies_to(self, pod_set: PodSet) -> bool:
        """If not, no other method is called with this pod set."""
        return True

    def limit(self, pod_set: PodSet, capacity: NodeCapacity) -> None:
        """Lower each row to the pods that it has room for, after those that were added."""

    def room(self, pod_set: PodSet, row: int, wanted: int) -> int:
        """What is left, up to `wanted`, on a row that `limit` found room on."""
        return wanted

    def add(self, pod_set: PodSet, row: int, count: int) -> None:
        """Note new pods."""

    def __init_subclass__(cls) -> None:
        cls.counts_pods = cls.add is not Rule.add or cls.room is not Rule.room

    def repeats(self, assignments: Sequence[Assignment], most: int) -> int:
        """How often, up to `most`, these would surely fit again. It only saves time: 0 is safe."""
        return 0

    def room_beside(self, pod_set: PodSet, rivals: Mapping[PodSet, Ints]) -> Ints | None:
        """By row, room that is sure to be left beside so many pods of others. None if all is.

        Unless it says better, a rule that counts new pods is taken to lose a whole row to any one.
        """
        if type(self).add is Rule.add:
            return None
        return np.where(sum(rivals.values()), 0, MAX_REPLICAS)

    def outlasts(self, pod_set: PodSet, rows: Mask, pods: Mapping[PodSet, int]) -> bool:
        """Whether one of these rows would keep room, wherever those pods go. False is safe."""
        return False

    def keeps_own_count(self, pod_set: PodSet) -> bool:
        """Whether these pods take something that a bound pod alone would not show in the state."""
        return False

    @classmethod
    def node_objects(
        cls, state: ClusterState, node: str, copy: str
    ) -> Iterable[tuple[Kind[Any], Object]]:
        """What a new node would have of the rule's kinds, if it were a copy of this one."""
        return ()

    def constraints(self, pod_set: PodSet) -> list[Constraint]:
        return []

    def review(self, pod_set: PodSet, pods: Ints) -> None:
        """Add the doubts and warnings that depend on the result: the new pods of each row."""

    def charges(self, pod_set: PodSet) -> Mapping[str, int]:
        """By quota line, in nanos, what the objects that are made for each pod are charged."""
        return {}

    def shared_charges(self, pod_set: PodSet) -> Mapping[str, Mapping[str, int]]:
        """The same for the objects that are made once for all who name them, by their keys."""
        return {}


@dataclass(frozen=True)
class Demand:
    """What a question asks of a quota."""

    unit: Mapping[PodSet, int]
    """The pods of each set that count as one."""
    coming: Sequence[PodSet]
    """Sets whose replicas are charged first."""
    charges: Mapping[PodSet, Mapping[str, int]]
    """What the rules charge for each pod."""
    shared: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """What they charge once, by the key of an object that the pods share."""


class AdmissionPlugin(Plugin):
    """A step between a template and the scheduler."""

    def admit(self, pod_set: PodSet) -> PodSet:
        """The pods as this step leaves them, or refused. A stored pod does not come here."""
        return pod_set

    def ceiling(self, demand: Demand) -> QuotaLimit | None:
        """How many units it lets in, if it has a limit."""
        return None


class QueuePlugin(AdmissionPlugin):
    """A system of gangs and queues. It reads its kinds only for the pods that are its own."""

    def assign(self, workload: Sequence[PodSet]) -> Sequence[PodSet]:
        """The admitted pods of one workload, as their queue would hand them to the scheduler."""
        return workload

    def schedules(self, pod_set: PodSet) -> bool:
        """Whether its own scheduler places these pods, so that kube-scheduler evicts for none."""
        return False

    def queue_limit(self, demand: Demand) -> QueueLimit | None:
        """How many units their queue lets run, if they have one."""
        return None

    def queue_admits(self, demand: Demand, pod_set: PodSet, after: Mapping[PodSet, int]) -> int:
        """How many pods of one of the demand's sets may start, beside those of the others."""
        return MAX_REPLICAS

    def queue_of(self, pod: Pod) -> str:
        """The queue that a pod counts against, bound or not. Empty if it has none here."""
        return ""

    def waiting(self, pods: Sequence[Pod], namespace: str = "") -> Iterable[Work]:
        """Its groups that wait, in one namespace or all, each with its own of these pods."""
        return ()

    def causes(self, work: Work) -> Iterable[Cause]:
        """What holds back one of the groups that `waiting` gave, before any node is looked at."""
        return ()

    def shares(self) -> Iterable[QueueShare]:
        return ()


@dataclass(frozen=True)
class Profile:
    """Admission plugins in the order in which they act, and rules in the order of their reasons."""

    admission: Sequence[type[AdmissionPlugin]]
    rules: Sequence[type[Rule]]

    @cached_property
    def kinds(self) -> list[Kind[Any]]:
        declared = [kind for plugin in self._plugins for kind in plugin.kinds]
        return list(
            dict.fromkeys([POD, NODE, PENDINGPOD, RESERVATION, *CONTROLLER_KINDS, *declared])
        )

    @cached_property
    def without_volumes(self) -> "Profile":
        admission = [each for each in self.admission if not each.needs_volumes]
        return Profile(admission, [each for each in self.rules if not each.needs_volumes])

    def new_state(self, *, lazy_pods: bool = False) -> ClusterState:
        tables = [table for plugin in self._plugins for table in plugin.tables]
        return ClusterState(self.kinds, tables, lazy_pods=lazy_pods)

    @property
    def _plugins(self) -> list[type[Plugin]]:
        return [*self.admission, *self.rules]
