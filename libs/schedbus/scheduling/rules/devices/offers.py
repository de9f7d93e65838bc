"""Which devices would serve a request, and what taking each would use up."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from schedbus.model.devices import DeviceAttribute, DeviceCapacity
from schedbus.model.node import Taint
from schedbus.model.quantity import nanos
from schedbus.scheduling.budget import Budget
from schedbus.scheduling.rules.devices.demand import Option, Tie
from schedbus.scheduling.rules.devices.pools import Account, Amounts, PoolDevice
from schedbus.scheduling.rules.devices.selectors import fact_named, look_up, verdict_of
from schedbus.scheduling.rules.devices.taints import TaintRules
from schedbus.scheduling.rules.node_selection import is_tolerated

Draws = tuple[tuple[Account, int], ...]


class Offer(NamedTuple):
    device: PoolDevice
    position: int
    """In the order of the scheduler's search."""
    draws: Draws
    """Apart from counters, which only a device's first holder draws on."""
    values: tuple[tuple[Tie, Hashable], ...]
    """For each constraint, the device's attribute, or None."""

    def all_draws(self, left: Amounts) -> Draws:
        opens = self.draws and self.device.counters and self.device.is_untouched(left)
        return self.draws + self.device.counters if opens else self.draws

    def is_available(self, left: Amounts) -> bool:
        return all(left[account] >= amount for account, amount in self.all_draws(left))


@dataclass(eq=False)
class Choice:
    """One option, among the devices of one node."""

    option: Option
    offers: list[Offer] = field(default_factory=list)
    tainted: list[Taint] = field(default_factory=list)
    """For each device that matches and is not tolerated, why."""
    failures: list[tuple[int, PoolDevice, str]] = field(default_factory=list)
    """Each device on which a selector ends in an error, with its position."""

    @property
    def matching(self) -> int:
        return len(self.offers) + len(self.tainted)

    @property
    def needed(self) -> int:
        return self.option.count or max(self.matching, 1)


def choice_of(
    option: Option, devices: Sequence[PoolDevice], rules: TaintRules, budget: Budget
) -> Choice:
    choice = Choice(option)
    budget.spend(len(devices) * (4 + 3 * len(option.selectors) + len(option.capacity)))
    for position, device in enumerate(devices):
        verdict = verdict_of(option.selectors, device.driver, device.spec, budget)
        if isinstance(verdict, str):
            choice.failures.append((position, device, verdict))
        if verdict is not True or (shares := _capacity_draws(option, device)) is None:
            continue
        taints = rules.taints_of(device, budget)
        budget.spend(len(taints) * len(option.tolerations) + 2 * len(option.ties))
        if taint := next((t for t in taints if not is_tolerated(t, option.tolerations)), None):
            choice.tainted.append(taint)
            continue
        draws = () if option.admin else ((device.account, 1), *shares)
        values = tuple((tie, _attribute(device, tie)) for tie in option.ties)
        choice.offers.append(Offer(device, position, draws, values))
    return choice


def _attribute(device: PoolDevice, tie: Tie) -> Hashable:
    found = look_up(device.driver, device.spec, tie.attribute)
    return None if found == DeviceAttribute() else found


def _capacity_draws(option: Option, device: PoolDevice) -> Draws | None:
    """None if the device could never give what is asked."""
    spec = device.spec
    if not option.capacity and not spec.allow_multiple_allocations:
        return ()
    names = {fact_named("capacity", name, device.driver): name for name in spec.capacity}
    asked = {
        names.get(fact_named("capacity", name, device.driver), ""): amount
        for name, amount in option.capacity.items()
    }
    if "" in asked:
        return None
    if not spec.allow_multiple_allocations:
        return () if all(nanos(spec.capacity[n].value) >= asked[n] for n in asked) else None
    draws = []
    for name, capacity in spec.capacity.items():
        amount = consumed(capacity, asked.get(name))
        if amount is None or amount > nanos(capacity.value):
            return None
        draws.append((device.account._replace(capacity=name), amount))
    return tuple(draws)


def consumed(capacity: DeviceCapacity, asked: int | None) -> int | None:
    """In nanos, what a share takes of one capacity. None if its policy allows no such share."""
    policy = capacity.request_policy
    if asked is None:
        return nanos(policy.default if policy and policy.default is not None else capacity.value)
    if policy and policy.valid_values:
        return min((n for n in map(nanos, policy.valid_values) if n >= asked), default=None)
    if not policy or not (valid := policy.valid_range):
        return asked
    amount = max(asked, nanos(valid.min))
    if step := nanos(valid.step or 0):
        amount += (nanos(valid.min) - amount) % step
    return None if valid.max is not None and amount > nanos(valid.max) else amount
