"""The checks of one round of Volcano's scheduler: `enqueue`, and then `allocate`."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from schedbus.model.quantity import Amounts
from schedbus.model.volcano import Queue
from schedbus.model.volcano_config import PluginOption, SchedulerConfig
from schedbus.scheduling.budget import Budget
from schedbus.scheduling.memo import cached_property
from schedbus.scheduling.queues.lines import Line
from schedbus.scheduling.queues.volcano import tree
from schedbus.scheduling.queues.volcano.ledger import Account, Ledger, counted
from schedbus.scheduling.queues.volcano.proportion import Claimant, divide
from schedbus.scheduling.queues.volcano.tree import Tree, capability, guarantee

_QUEUE_PLUGINS = ("capacity", "proportion")


@dataclass(frozen=True)
class Session:
    config: SchedulerConfig
    queues: Mapping[str, Queue]
    ledger: Ledger
    budget: Budget

    def obstacle(self, name: str) -> tuple[str, str] | None:
        """Why the queue takes no pod of any size, and the remedy."""
        if (queue := self.queues.get(name)) is None:
            return "it does not exist", f"Create the queue {name[:253]}, or name another."
        if self._plugin and (state := queue.status.state) != "Open":
            return f"it is {state[:63] or 'not open yet'}", f"Open the queue {name}."
        if fault := self.tree.fault:
            return f"{fault}, which stops all queues", "Mend the hierarchy of queues."
        if name in self.tree.parents.values():
            return "it has child queues, and only those take pods", "Name one of its children."
        return None

    def enqueue_lines(self, name: str) -> list[Line]:
        """What a Pending group's `minResources` must fit in. The first tier that votes decides."""
        for tier in self.config.tiers if "enqueue" in self.config.action_names else ():
            voters = {each.name: each for each in tier.plugins if each.enable_job_enqueued}
            by_queue, overcommit = voters.keys() & _QUEUE_PLUGINS, voters.get("overcommit")
            if by_queue or overcommit:
                return [
                    *(self._limit_lines(name, enqueuing=True) if by_queue else ()),
                    *(self._overcommit_lines(overcommit) if overcommit else ()),
                ]
        return []

    def allocate_lines(self, name: str, growing: frozenset[str] = frozenset()) -> list[Line]:
        """What each pod must fit in. New pods raise the queue's request of what is `growing`."""
        if not (self._plugin and self._plugin.enabled_allocatable):
            return []
        lines = list(self._limit_lines(name, enqueuing=False))
        if self._plugin.name == "capacity":
            return lines
        deserved = (self._divide(name, growing) if growing else self._deserved).get(name, {})
        allocated, limit = self._account(name).allocated, self.tree.limits[name]
        remedy = f"Raise the weight or the guarantee of the queue {name}."
        shares = [
            Line(resource, share - allocated[resource], share, "of its share by weight", remedy)
            for resource, share in deserved.items()
            if share != limit.get(resource)
        ]
        # A guarantee raises the share even past the capability.
        return shares + [
            each for each in lines if each.resource not in {e.resource for e in shares}
        ]

    def deserved(self, name: str) -> Amounts:
        if self._plugin and self._plugin.name == "proportion":
            return self._deserved.get(name, {})
        queue, limit = self.queues[name], self.tree.limits.get(name, {})
        stated = {key: min(n, limit.get(key, n)) for key, n in counted(queue.spec.deserved).items()}
        return dict(Counter(stated) | Counter(guarantee(queue)))

    @cached_property
    def tree(self) -> Tree:
        self.budget.spend(40 * len(self.queues))
        if self._plugin is None:
            return Tree({})
        if self._plugin.name == "capacity" and self._plugin.enable_hierarchy:
            return tree.hierarchy(self.queues, self.ledger.accounts)
        return tree.flat(self.queues, self.ledger.total)

    @cached_property
    def _plugin(self) -> PluginOption | None:
        plugins = self.config.plugins
        return next((plugins[name] for name in _QUEUE_PLUGINS if name in plugins), None)

    @cached_property
    def _deserved(self) -> dict[str, Amounts]:
        return self._divide()

    def _divide(self, name: str = "", growing: frozenset[str] = frozenset()) -> dict[str, Amounts]:
        claimants = {key: self._claimant(key) for key in self.ledger.accounts}
        if growing:
            own = self._claimant(name)
            request = {**own.request, **dict.fromkeys(growing, math.inf)}
            claimants[name] = replace(own, request=request)
        return divide(self.ledger.total, claimants, self.budget)

    def _claimant(self, name: str) -> Claimant:
        queue, request = self.queues[name], self._account(name).request
        return Claimant(queue.spec.weight, request, self.tree.limits[name], guarantee(queue))

    def _account(self, name: str) -> Account:
        return self._accounts.get(name) or Account()

    @cached_property
    def _accounts(self) -> Mapping[str, Account]:
        """Each with those of its descendants."""
        if not self.tree.parents:
            return self.ledger.accounts
        sums: dict[str, Account] = defaultdict(Account)
        for leaf, account in self.ledger.accounts.items():
            for name in self.tree.path(leaf):
                self.budget.spend(5)
                sums[name].allocated.update(account.allocated)
                sums[name].inqueue.update(account.inqueue)
                sums[name].elastic.update(account.elastic)
        return sums

    def _limit_lines(self, leaf: str, *, enqueuing: bool) -> Iterator[Line]:
        for name in self.tree.path(leaf):
            account, queue = self._account(name), self.queues.get(name)
            stated = capability(queue) if queue else {}
            whose = "its" if name == leaf else f"the ancestor {name}'s"
            above = self.tree.parents.get(name)
            giver = f"the queue {above}" if above else "the cluster"
            for resource, limit in self.tree.limits[name].items():
                left = limit - account.allocated[resource]
                if stated.get(resource) == limit:
                    basis = f"of {whose} capability"
                    remedy = f"Raise the capability of the queue {name}."
                else:
                    basis = f"of what {giver} can give it"
                    remedy = "Lower the guarantees of other queues, or add room."
                if enqueuing:
                    left += account.elastic[resource] - account.inqueue[resource]
                    basis += " for new groups"
                yield Line(resource, left, limit, basis, remedy)

    def _overcommit_lines(self, plugin: PluginOption) -> Iterator[Line]:
        ledger, factor = self.ledger, plugin.overcommit_factor
        basis = f"for new groups in the cluster, at an overcommit of {factor:g}"
        for resource, total in ledger.total.items():
            ceiling = int(min(total * factor + 1e-4, 2**80))
            left = ceiling - ledger.used[resource] - ledger.inqueue.get(resource, 0)
            yield Line(resource, left, ceiling, basis, "Add nodes, or raise overcommit-factor.")
