"""What each of Volcano's groups and queues holds, asks for and has been promised."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from schedbus.model.pending_pod import gates_of
from schedbus.model.pod import Pod
from schedbus.model.qos import is_scheduled
from schedbus.model.quantity import Amounts, ResourceList, readable_amounts
from schedbus.model.requests import effective_request
from schedbus.model.volcano import PodGroup, group_key, role_of

# A group's `minResources` has a quota's keys too, which limit nothing here.
_NOT_RESOURCES = ("count/", "requests.", "limits.", "deviceclass/")


def counted(resources: ResourceList) -> Amounts:
    """The amounts that Volcano compares."""
    return {
        name: max(amount, 0)
        for name, amount in readable_amounts(resources).items()
        if is_scheduled(name) and not name.startswith(_NOT_RESOURCES)
    }


@dataclass
class Members:
    """The pods of one group. A Counter's `-` stops at 0, as Volcano's subtractions do."""

    allocated: Counter[str] = field(default_factory=Counter)
    waiting: Counter[str] = field(default_factory=Counter)
    gated: Counter[str] = field(default_factory=Counter)
    """The part of `waiting` that has scheduling gates."""
    placed: Counter[str] = field(default_factory=Counter)
    """By role, the pods that are allocated or have succeeded."""
    succeeded: int = 0

    def add(self, pod: Pod) -> None:
        if pod.status.phase == "Succeeded":
            self.placed[role_of(pod.metadata)] += 1
            self.succeeded += 1
        elif not (pod.finished or pod.metadata.deletion_timestamp):
            request = effective_request(pod)
            if pod.spec.node_name:
                self.placed[role_of(pod.metadata)] += 1
                self.allocated.update(request)
            else:
                self.waiting.update(request)
                self.gated.update(request if gates_of(pod) else ())

    def add_bound(self, other: "Members") -> None:
        self.allocated.update(other.allocated)
        self.placed.update(other.placed)
        self.succeeded += other.succeeded


def members_by_group(pods: Iterable[Pod]) -> dict[str, Members]:
    found: dict[str, Members] = defaultdict(Members)
    for pod in pods:
        if key := group_key(pod.metadata):
            found[key].add(pod)
    return found


@dataclass
class Account:
    """The groups of one queue, added up."""

    allocated: Counter[str] = field(default_factory=Counter)
    request: Counter[str] = field(default_factory=Counter)
    inqueue: Counter[str] = field(default_factory=Counter)
    """What admitted groups have yet to take of their minimums."""
    elastic: Counter[str] = field(default_factory=Counter)
    """What groups hold beyond their minimums."""


@dataclass(frozen=True)
class Ledger:
    total: Amounts
    used: Amounts
    """Of the total, by the pods of any scheduler."""
    members: Mapping[str, Members]
    accounts: Mapping[str, Account]
    """Only of the queues that have a group."""
    inqueue: Amounts
    """Over all queues, as `overcommit` counts it."""


def draw_up(
    groups: Iterable[PodGroup], members: Mapping[str, Members], total: Amounts, used: Amounts
) -> Ledger:
    accounts: dict[str, Account] = defaultdict(Account)
    everywhere: Counter[str] = Counter()
    nobody = Members()
    for group in groups:
        account, pods = accounts[group.queue], members.get(group.key, nobody)
        minimum, phase = Counter(counted(group.spec.min_resources)), group.status.phase
        account.allocated.update(pods.allocated)
        account.request.update(pods.allocated + pods.waiting)
        account.elastic.update(pods.allocated - minimum)
        is_whole = pods.placed.total() - pods.succeeded >= (group.spec.min_member or 0)
        if phase == "Inqueue" or (phase == "Running" and is_whole):
            owed = minimum - pods.allocated - pods.gated
            account.inqueue.update(owed)
            everywhere.update(minimum - pods.gated if phase == "Inqueue" else owed)
    return Ledger(total, used, members, dict(accounts), everywhere)
